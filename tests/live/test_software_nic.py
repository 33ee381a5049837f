"""`run`, `apply` and `status` between real Linux hosts."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from scapy.layers.inet import UDP, fragment
from scapy.layers.l2 import Dot1AD, Dot1Q
from scapy.sendrecv import sniff

from testbed.box import Box, wait_until
from testbed.network import POOLS, Network
from tests.live.hosts import connect, endpoint, exchange, transfer, udp_pair
from tests.support import pcap
from tests.support.needs import need, need_tools
from tests.support.site import ETHER, ip


def test_tcp_crosses_under_another_address(site, network, family):
    box = Box(network.wire, site.config)
    client, server = connect(network.client, network.server, family)
    transfer(client, server, 10_000_000)
    transfer(server, client, 10_000_001)
    real, seen = endpoint(client.getsockname()), endpoint(server.getpeername())
    assert seen != real
    assert site.run("reveal", seen, "--at", "now").stdout == f"{real}\n"
    status = box.status()
    assert [port["driver"] for port in status["ports"]] == ["net_af_xdp"] * 2
    assert (status["exposed"], status["dropped"]) == (0, {})
    assert "per-flow" in site.run("status").stdout


@pytest.mark.parametrize(("mtu", "driver"), [(1500, "af_xdp"), (3000, "af_xdp"), (9100, "pcap")])
def test_tags_fragments_and_full_frames_pass_at_the_links_mtu(site, mtu, driver):
    with Network(mtu=mtu) as network:
        box = Box(network.wire, site.config)
        assert box.status()["ports"][0]["driver"] == f"net_{driver}"
        assert ("cannot carry an MTU" in box.log) == (driver == "pcap")
        if driver == "pcap":
            # TPACKET_V2 hands over each frame at once. V3 waits for a timer.
            rings = network.wire.run("ss", "--packet", "--all", "--extended")
            assert set(re.findall(r"ver:(\d)", rings)) == {"1"}
        transfer(*connect(network.client, network.server, 4), 500_000)
        foreign = ip(4, "192.0.2.99", "192.0.2.98") / UDP(sport=1, dport=2)
        frames = [
            *(ETHER / piece for piece in fragment(foreign / bytes(2 * mtu), (mtu - 20) & ~7)),
            ETHER / Dot1AD(vlan=200, prio=3) / Dot1Q(vlan=100) / foreign / bytes(40),
        ]
        sender = network.client.packet_socket("uplink")
        with network.server.entered():
            arrived = sniff(
                iface="uplink",
                lfilter=lambda frame: frame.src == ETHER.src,
                started_callback=lambda: [sender.send(bytes(frame)) for frame in frames],
                count=len(frames),
                timeout=5,
            )
        assert list(map(bytes, arrived)) == list(map(bytes, frames))


def test_where_af_xdp_fails_it_says_so_and_falls_back(site):
    with Network(mtu=9000) as network:
        # The kernel refuses XDP on a veth whose peer could send more than a page.
        network.wire.ip("link set inside mtu 1500", "link set outside mtu 1500")
        box = Box(network.wire, site.config)
        assert "inside: af_xdp did not start" in box.log
        exchange(*udp_pair(network, 4))


def test_each_queue_has_a_worker(site):
    need(len(os.sched_getaffinity(0)) > 1, "two cores")
    with Network(queues=2) as network:
        box = Box(network.wire, site.config)
        seen = {exchange(*udp_pair(network, 6)) for _ in range(12)}
        status = box.status()
    assert (status["workers"], status["ports"][0]["queues"], len(seen)) == (2, 2, 12)


AT_ONCE = "[pins]\nlearn_ms = 0\n"


def test_apply_loses_no_packet(site, network):
    box = Box(network.wire, site.config)
    pair, seen = udp_pair(network, 4), set()

    def apply_often():
        for number in range(8):
            engine = ["t-table", "vector", "round-table"][number % 3]
            site.configure(
                {"prefix": POOLS[4], "engine": engine}, f"10.{number}.0.0/16", top=AT_ONCE
            )
            site.run("apply")

    with ThreadPoolExecutor() as threads:
        applying, exchanges = threads.submit(apply_often), 0
        while not applying.done():
            seen.add(exchange(*pair))
            exchanges += 1
        applying.result()
    status = box.status()
    assert (status["generation"], status["translated"], len(seen)) == (9, 2 * exchanges, 1)

    site.configure(POOLS[4], cipher="ff1", top=AT_ONCE).run("apply")
    assert exchange(*pair) not in seen


def test_a_bad_apply_leaves_the_device_as_it_was(site, network):
    box = Box(network.wire, site.config)
    site.config.write_text("[[pool]]\nprefix = 7")
    assert "pool[0].prefix" in site.run("apply", status=2).stderr
    assert box.status()["generation"] == 1
    exchange(*udp_pair(network, 4))


def test_keys_rotate_by_the_clock(site, network):
    Box(network.wire, site.configure(keys={"rotate": "1s", "rotation": "hard-cut"}).config)
    client, server = udp_pair(network, 6)
    seen = set()

    def three_seen():
        client.send(b"hello")
        seen.add(server.recvfrom(9)[1])
        return len(seen) == 3

    wait_until(three_seen, "the keys had changed twice")


def test_an_idle_worker_sleeps(site, network):
    box = Box(network.wire, site.config)
    exchange(*udp_pair(network, 4))
    states = []
    for _ in range(50):
        time.sleep(0.01)
        tasks = Path(f"/proc/{box.nic_process_id()}/task").glob("*/stat")
        states += [task.read_text().rpartition(") ")[2][0] for task in tasks]
    assert states.count("R") < 15


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_cleanly_and_puts_the_offloads_back(site, network, number):
    need_tools("ethtool")

    def settings():
        ends = (network.client, "uplink"), (network.wire, "inside")
        return [host.run("ethtool", "-k", name) for host, name in ends]

    before = settings()
    box = Box(network.wire, site.config)
    assert settings() != before
    box.process.send_signal(number)
    assert box.process.wait(20) == 0
    assert settings() == before
    assert "xdp" not in network.wire.run("ip", "link")
    assert "no device is running" in site.run("status", status=1).stderr


@pytest.mark.parametrize("victim", ["supervisor", "nic"])
def test_when_either_process_dies_nothing_passes(site, network, victim):
    box = Box(network.wire, site.config)
    client, server = udp_pair(network, 4)
    exchange(client, server)
    nic = box.nic_process_id()
    os.kill(nic if victim == "nic" else box.process.pid, signal.SIGKILL)
    assert box.process.wait(20) == (1 if victim == "nic" else -signal.SIGKILL)
    wait_until(lambda: not Path(f"/proc/{nic}/exe").exists(), "the NIC had ended")
    server.settimeout(0.3)
    with pytest.raises(TimeoutError):
        exchange(client, server)
    Box(network.wire, site.config)
    exchange(*udp_pair(network, 4))


def test_device_strings(site, network):
    frames = [bytes(ETHER / ip(4) / UDP(sport=40000 + n, dport=53)) for n in range(200)]
    capture = pcap.write([pcap.Record(frame, int(time.time())) for frame in frames])
    source, target = site.directory / "in.pcap", site.directory / "out.pcap"
    source.write_bytes(capture)
    box = Box(
        network.wire,
        site.config,
        inside=f"net_pcap0,rx_pcap={source}",
        outside=f"net_pcap1,tx_pcap={target}",
    )
    wait_until(lambda: box.status()["read"] == len(frames), "the capture was read")
    assert box.stop() == 0
    expected = pcap.read(site.rewrite_capture(capture))
    assert [r.data for r in pcap.read(target.read_bytes())] == [r.data for r in expected]


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ("eth9", "not an interface (lo, inside, outside)"),
        ("outside", "must be different ports"),
        ("lo", "not an Ethernet"),
        ("ffff:ff:1f.7", "no PCI device"),
        ("net_nonsense0", "cannot open the device"),
    ],
)
def test_a_wrong_port_is_named(site, network, inside, message):
    with pytest.raises(RuntimeError) as raised:
        Box(network.wire, site.config, inside=inside)
    assert message in str(raised.value)
    assert "Traceback" not in str(raised.value)


def test_a_bridged_port_is_refused(site, network):
    network.wire.ip("link add around type bridge", "link set inside master around")
    with pytest.raises(RuntimeError, match="part of a bridge"):
        Box(network.wire, site.config)
