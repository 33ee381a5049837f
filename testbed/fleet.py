"""A small fleet in namespaces: three boxes on asymmetric paths, and an etcd of three members.

    client -- inside (west, east or north) outside -- server
                       office: etcd, the operator and the look-up desk

Each way, the address in the pool chooses the site, or the next one whose link is up. The server
sees another address than the client has, so two flows in three return by another site.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ipaddress import IPv4Network, ip_address
from pathlib import Path
from subprocess import CompletedProcess, run

from testbed.box import WIREVEIL, Box, wait_until, wireveil
from testbed.etcd import Cluster
from testbed.namespace import Argument, Namespace, cable
from testbed.network import POOLS, SERVER

SITES = ("west", "east", "north")
POOL = IPv4Network(POOLS[4])
_SHARES = list(POOL.subnets(2))
_OFFICE = "198.18.0"  # RFC 2544's, for tests
# The members share it, since etcd checks a peer's source address against its certificate.
_ETCD = f"{_OFFICE}.1"
_ADDRESSES = {site: f"{_OFFICE}.{n}" for n, site in enumerate(SITES, 11)}

FIRST_VERSION = f"""\
[keys]
rotate = "36500d"

[pins]
learn_ms = 1000

[[list]]
name = "opted-out"
prefixes = []

[[pool]]
prefix = "{POOL}"
exempt = ["@opted-out"]
cipher = "ff3-1"
"""


def usual_site(address: str) -> str:
    """The one that a packet crosses if it comes from this address, or goes to it."""
    share = next(n for n, share in enumerate(_SHARES) if ip_address(address) in share)
    return SITES[share % len(SITES)]


class Fleet(ExitStack):
    """In `folder` are the office's wireveil.toml, fleet.toml to push, and each site's folder."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.version = folder, folder / "fleet.toml"
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def _start(self) -> None:
        self.client, self.server, self.office = (
            self.enter_context(Namespace(role)) for role in ("client", "server", "office")
        )
        self.hosts = {site: self.enter_context(Namespace(site)) for site in SITES}
        self._connect_office()
        self._connect_paths()
        holders = [f"--etcd=etcd{n}={_ETCD}" for n in (1, 2, 3)]
        holders += [f"--site={site}" for site in SITES]
        pki = self.folder / "pki"
        wireveil("certs", "--folder", pki, "--operator=operator", "--lookup=desk", *holders)
        places = [(self.office, _ETCD)] * 3
        self.etcd = self.enter_context(Cluster(self.folder / "etcd", pki=pki, hosts=places))
        self._configure()
        self.ask("fleet", "push", self.version).check_returncode()
        with ThreadPoolExecutor() as threads:
            self.boxes = dict(zip(SITES, threads.map(self._start_box, SITES), strict=True))
        for box in self.boxes.values():
            self.callback(box.process.terminate)  # So that they stop together, and before etcd.
        self.wait_until_settled()

    def _start_box(self, site: str) -> Box:
        return Box(self.hosts[site], self.folder / site / "wireveil.toml", "--name", site)

    def _connect_office(self) -> None:
        self.office.ip("link add name lan up type bridge", f"address add {_ETCD}/24 dev lan")
        for site, host in self.hosts.items():
            host.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
            cable(self.office, site, host, "office")
            self.office.ip(f"link set dev {site} master lan")
            host.ip(f"address add {_ADDRESSES[site]}/24 dev office")

    def _connect_paths(self) -> None:
        for host in (self.client, self.server):
            settings = {"rp_filter": 0, "arp_announce": 2, "ignore_routes_with_linkdown": 1}
            host.sysctl(
                {
                    f"net.ipv4.conf.{scope}.{name}": value
                    for scope in ("all", "default")
                    for name, value in settings.items()
                }
            )
        self.server.ip(f"address add {SERVER[4]} dev lo")
        self.client.ip(f"route add local {POOL} dev lo")
        self.client.ip(*(f"rule add from {share} table {n + 1}" for n, share in enumerate(_SHARES)))
        for number, (site, host) in enumerate(self.hosts.items()):
            near, far = f"192.0.2.{4 * number + 1}", f"192.0.2.{4 * number + 2}"
            cable(self.client, site, host, "inside")
            cable(self.server, site, host, "outside")
            self.client.ip(f"address add {near}/30 dev {site}")
            self.server.ip(f"address add {far}/30 dev {site}")
            for n, share in enumerate(_SHARES):
                metric = (number - n) % len(SITES)
                self.client.ip(f"route add default via {far} table {n + 1} metric {metric}")
                self.server.ip(f"route add {share} via {near} metric {metric}")

    def _configure(self) -> None:
        endpoints = json.dumps([str(endpoint) for endpoint in self.etcd.endpoints])
        fleet = f"[fleet]\nendpoints = {endpoints}\n"
        wireveil("init", "-c", self.folder / "wireveil.toml", str(POOL))  # For its seed.
        (self.folder / "wireveil.toml").write_text(
            f'{fleet}certificate = "pki/operator.pem"\nlookup = "pki/desk.pem"\n'
        )
        self.version.write_text(FIRST_VERSION)
        for site, address in _ADDRESSES.items():
            (self.folder / site).mkdir()
            peers = ", ".join(f'{name} = "{at}"' for name, at in _ADDRESSES.items() if name != site)
            own = f'certificate = "../pki/{site}.pem"\nlisten = "{address}"\n'
            (self.folder / site / "wireveil.toml").write_text(
                '[keys]\nseed_file = "../wireveil.seed"\n\n[pins]\nflows = 16384\n\n'
                f'{fleet}site = "{site}"\n{own}drain = "in-doubt"\n\n'
                f"[peers]\n{own}sites = {{ {peers} }}\n"
            )

    def ask(self, *arguments: Argument, text: str | None = None) -> CompletedProcess[str]:
        """Runs `wireveil` in the office, with `text` for its input."""
        command = [str(word) for word in ("ip", "netns", "exec", self.office.name, WIREVEIL)]
        command += map(str, arguments)
        return run(command, cwd=self.folder, input=text, capture_output=True, text=True, timeout=90)

    def cut_off(self, site: str) -> None:
        """From etcd, the desk and the other sites. Its subscribers' links stay."""
        self.office.ip(f"link set dev {site} down")

    def reconnect(self, site: str) -> None:
        self.office.ip(f"link set dev {site} up")

    def is_carrying(self, site: str) -> bool:
        """Whether both routers have their link to it."""
        links = (host.run("ip", "link", "show", "dev", site) for host in (self.client, self.server))
        return all("state UP" in link for link in links)

    def wait_until_settled(self) -> None:
        wait_until(lambda: all(map(self.is_carrying, SITES)), "every site carried traffic", 60)
        wait_until(lambda: not self.ask("fleet", "status").returncode, "the sites agreed", 60)
