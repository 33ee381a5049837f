"""`make demo`: what a server sees, beside who really asked (Figure 6 of the LISPP paper)."""

import re
import socket
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from shutil import which
from typing import NamedTuple

from rich.console import Console
from rich.table import Table

from testbed.box import Box, wait_until, wireveil
from testbed.namespace import Namespace, can_make_namespaces
from testbed.network import CLIENT, POOLS, SERVER, Network
from wireveil.common.endpoint import Endpoint
from wireveil.device.nic.process import PROGRAM

REQUESTS = [
    (service, family, 40000 + 100 * family + number)
    for family in (4, 6)
    for service, numbers in (("DNS", range(4)), ("HTTP", range(4, 8)))
    for number in numbers
]


class Sighting(NamedTuple):
    service: str
    asker: str
    seen: str


def _endpoint(address: str, port: int | str) -> str:
    return str(Endpoint.parse(address.removeprefix("::ffff:"))._replace(port=int(port)))


class _WhoAreYou(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(_endpoint(*self.client_address[:2]).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def serve_web(server: Namespace) -> None:
    """Tells each visitor the endpoint that it came from."""
    web = HTTPServer(("", 0), _WhoAreYou, bind_and_activate=False)
    web.socket = server.socket(socket.AF_INET6, socket.SOCK_STREAM)
    web.socket.bind(("::", 80))
    web.socket.listen()
    threading.Thread(target=web.serve_forever, daemon=True).start()
    server.callback(web.shutdown)


def _serve(network: Network, dns_log: Path) -> None:
    serve_web(network.server)
    with dns_log.open("w") as log:
        options = "--no-daemon --conf-file --no-resolv --no-hosts --log-queries=extra"
        network.server.start(
            "dnsmasq", *options.split(), f"--address=/test/{SERVER[4]}", stderr=log
        )
    wait_until(lambda: "started" in dns_log.read_text(), "dnsmasq started")


def _ask(network: Network, dns_log: Path, service: str, family: int, port: int) -> str:
    """Makes one request, and returns the endpoint that the server says it came from."""
    if service == "HTTP":
        url = f"http://{_endpoint(SERVER[family], 80)}/"
        return network.client.run(
            "curl", "-sSfg", "-m5", "--noproxy", "*", "--local-port", port, url
        )
    name = f"q{port}.test"
    source = f"{CLIENT[family]}#{port}"
    answer = network.client.run("dig", "+short", "-b", source, f"@{SERVER[family]}", name)
    query = re.search(rf"(\S+)/(\d+) query\[A\] {name}", dns_log.read_text())
    if answer.strip() != SERVER[4] or not query:
        raise RuntimeError(f"no answer for {name}: {answer}")
    return _endpoint(query[1], query[2])


def on_a_live_wire(config: Path, console: Console) -> list[Sighting]:
    dns_log = config.with_name("dns.log")
    with Network(routers=True) as network:
        box = Box(network.wire, config)
        _serve(network, dns_log)
        sightings = [
            Sighting(
                service,
                _endpoint(CLIENT[family], port),
                _ask(network, dns_log, service, family, port),
            )
            for service, family, port in REQUESTS
        ]
        status = box.status()
    engines = " and ".join(pool["engine"] for pool in status["pools"])
    console.print(
        f"dig and curl, through the software NIC ({status['ports'][0]['driver']}; {engines} "
        f"engines).\n{status['translated']} packets were translated, and {status['exposed']} left "
        "with a real address."
    )
    return sightings


def on_a_capture(config: Path, console: Console) -> list[Sighting]:
    from scapy.layers.inet import IP, TCP, UDP
    from scapy.layers.inet6 import IPv6
    from scapy.layers.l2 import Ether
    from scapy.utils import rdpcap, wrpcap

    inside, outside = config.with_name("inside.pcap"), config.with_name("outside.pcap")
    packets = [
        Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        / (IP if family == 4 else IPv6)(src=CLIENT[family], dst=SERVER[family])
        / (UDP(sport=port, dport=53) if service == "DNS" else TCP(sport=port, dport=80))
        for service, family, port in REQUESTS
    ]
    wrpcap(str(inside), packets)
    wireveil("rewrite", "-c", config, "--direction", "out", inside, outside)
    console.print("Here is the same data plane on a capture, through `wireveil rewrite`.")
    return [
        Sighting(service, _endpoint(CLIENT[family], port), _endpoint(seen.payload.src, seen.sport))
        for (service, family, port), seen in zip(REQUESTS, rdpcap(str(outside)), strict=True)
    ]


def _obstacle() -> str | None:
    if not can_make_namespaces():
        return "This user may not make network namespaces; root can see it live."
    if not PROGRAM.exists():
        return "This wireveil was built without DPDK, so it cannot run live."
    missing = [tool for tool in ("dnsmasq", "dig", "curl") if not which(tool)]
    return f"The live demo needs {', '.join(missing)}." if missing else None


def main() -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    table = Table("request", "who asked", "what the server saw", "revealed as", box=None)
    with tempfile.TemporaryDirectory() as directory:
        config = Path(directory, "wireveil.toml")
        wireveil("init", "-c", config, *POOLS.values())
        # One epoch for the whole demo, even at midnight.
        config.write_text(config.read_text().replace('"24h"', '"36500d"'))
        if obstacle := _obstacle():
            console.print(obstacle)
        for service, asker, seen in (on_a_capture if obstacle else on_a_live_wire)(config, console):
            protocol = "udp" if service == "DNS" else "tcp"
            revealed = wireveil("reveal", "-c", config, "--at", "now", "--proto", protocol, seen)
            if revealed.strip() != asker or seen == asker:
                raise SystemExit(f"{asker} was seen as {seen}, and revealed as {revealed}")
            table.add_row(service, asker, seen, revealed.strip())
    console.print()
    Console(markup=False, emoji=False, width=max(console.width, 120)).print(table)


if __name__ == "__main__":
    main()
