"""What subscribers do besides plain TCP, between Linux hosts behind routers."""

import re
import socket
import struct
from ipaddress import ip_address

import pytest
from scapy.layers.inet import UDP

from testbed.box import Box, wait_until
from testbed.network import CLIENT, POOLS, SERVER, Network
from tests.live.hosts import FAMILIES, connect, exchange, transfer, udp_pair
from tests.support.flows import GATEWAY, ROUTER, flow, pieces
from tests.support.needs import need_tools

EXEMPT_PORT = 8443


@pytest.fixture(params=[[], ["ip-id", "flow-label", "tcp-timestamps"]], ids=["plain", "unlink"])
def routed(request, site):
    with Network(routers=True) as network:
        site.configure(
            {"prefix": POOLS[4], "exempt": [f"{CLIENT[4]}:{EXEMPT_PORT}/tcp"]},
            {"prefix": POOLS[6], "exempt": [f"[{CLIENT[6]}]:{EXEMPT_PORT}/tcp"]},
            unlink=request.param,
        )
        network.box = Box(network.wire, site.config)
        yield network


def test_ping_and_traceroute(routed, family):
    need_tools("ping", "traceroute")
    for size in (56, 3000):
        said = routed.client.run("ping", "-c2", "-i0.1", "-w20", "-s", size, SERVER[family])
        assert sorted(re.findall(r"icmp_seq=(\d+) ttl", said))[:2] == ["1", "2"]
    for method in ("--udp", "--icmp", "--tcp"):
        hops = routed.client.run("traceroute", method, "-n", "-q1", "-N1", "-m4", SERVER[family])
        assert re.findall(r"^ \d +(\S+)", hops, re.M) == [
            GATEWAY[family],
            ROUTER[family],
            SERVER[family],
        ]
    assert routed.box.status()["exposed"] == 0


@pytest.mark.parametrize("narrow", ["router", "gateway"])
def test_path_mtu_discovery(routed, family, narrow):
    """Only the router knows that its last link is narrow, so its errors must get through."""
    router = getattr(routed, narrow)
    host = SERVER[family] if narrow == "router" else CLIENT[family]
    router.ip(f"route add {host} dev access mtu lock 1300")
    # It would cut a merged frame to fit, and send no error.
    for end in (routed.client, routed.server):
        end.ip("link set access gso_max_segs 1")
    client, server = connect(routed.client, routed.server, family)
    sender, receiver = (client, server) if narrow == "router" else (server, client)
    transfer(sender, receiver, 3_000_000)
    level, name = (socket.IPPROTO_IP, 14) if family == 4 else (socket.IPPROTO_IPV6, 24)
    assert sender.getsockopt(level, name) == 1300
    assert routed.box.status()["dropped"] == {}


def test_large_datagrams_closed_ports_and_an_exempt_server(routed, family):
    client, server = udp_pair(routed, family)
    exchange(client, server, bytes(range(250)) * 12)

    outside = routed.router.packet_socket("uplink")
    client.send(b"hello")
    server.connect(server.recvfrom(9)[1])
    client.close()
    server.send(b"late")
    with pytest.raises(ConnectionRefusedError):
        server.recv(9)
    # The request, the late answer, and the error that quotes it.
    frames = [outside.recv(2000) for _ in range(3)]
    assert family == 4 or not any(ip_address(CLIENT[6]).packed in frame for frame in frames)

    server.close()
    for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
        knocking = routed.client.socket(FAMILIES[family], kind)
        with pytest.raises(ConnectionRefusedError):
            knock(knocking, SERVER[family])
    assert routed.box.status()["exposed"] == 0

    transfer(*connect(routed.server, routed.client, family, CLIENT[family], EXEMPT_PORT), 100_000)
    assert routed.box.status()["exposed"] > 0


def knock(client, address):
    client.connect((address, 9))
    client.send(b"anyone?")
    client.recv(9)


def test_early_fragments_are_held_and_the_counters_add_up(site, network, family):
    box = Box(network.wire, site.config)
    _, server = udp_pair(network, family)
    content = struct.pack(">750I", *range(750))
    address = network.server.run("cat", "/sys/class/net/uplink/address").strip().replace(":", "")
    packet = flow(family, UDP, (CLIENT[family], 40000), "out", server.getsockname()[1]) / content
    first, *later = (bytes.fromhex(address) + frame[6:] for frame in pieces(packet))
    sender = network.client.packet_socket("uplink")
    for frame in [*later, first, pieces(packet, 8)[1]]:
        sender.send(frame)
    assert server.recv(4000) == content

    seen = []
    wait_until(lambda: seen.append(box.status()) or seen[-1]["dropped"], "the stray had expired")
    assert (seen[-1]["dropped"], seen[-1]["held"]) == ({"fragment-miss": 1}, 0)
    assert seen[-1]["read"] <= sum(port["received"] for port in box.status()["ports"])
    assert seen[-1]["translated"] == 3
