"""Two pairs of ports in one process, as on the members of a bundle."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from scapy.contrib.bfd import BFD
from scapy.contrib.lacp import LACP, SlowProtocol
from scapy.layers.inet import UDP, fragment
from scapy.layers.inet6 import IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import Ether

from testbed.box import Box, wait_until
from testbed.namespace import cable
from testbed.network import POOLS, SERVER, Network
from tests.live.hosts import connect, endpoint, exchange, frames_at, transfer, udp_pair
from tests.support.needs import need, need_tools
from tests.support.site import ETHER, ip
from wireveil.device.nic.ports import prepare_port, sharing_buffers

MEMBERS = ("uplink", "second")


@pytest.fixture
def network():
    """The server answers in IPv4 by the second pair."""
    need(len(os.sched_getaffinity(0)) > 1, "two cores")
    need_tools("ethtool")
    with Network(queues=2) as network:
        for host, side, address in ((network.client, "in2", 17), (network.server, "out2", 18)):
            cable(host, "second", network.wire, side, queues=2)
            # So the two members' queues do not hash alike, as with two makes of NIC.
            host.run("ethtool", "-L", "second", "tx", 1)
            host.ip(f"address add 192.0.2.{address}/28 dev second")
            host.sysctl({f"net.ipv4.conf.{name}.rp_filter": 0 for name in ("all", *MEMBERS)})
        network.server.ip(f"route add {POOLS[4]} via 192.0.2.17 src {SERVER[4]}")
        yield network


def check_a_flow_that_returns_by_the_other_pair(site, network, box):
    client, server = connect(network.client, network.server, 4)
    transfer(client, server, 300_000)
    transfer(server, client, 300_000)
    real, seen = endpoint(client.getsockname()), endpoint(server.getpeername())
    assert seen != real
    assert site.run("reveal", seen, "--at", "now").stdout == f"{real}\n"
    rows = {row["side"]: row for row in box.status()["ports"]}
    assert [(side, row["port"], row["pair"]) for side, row in rows.items()] == [
        ("inside", "inside", 1),
        ("outside", "outside", 1),
        ("inside 2", "in2", 2),
        ("outside 2", "out2", 2),
    ]
    assert min(rows["outside"]["sent"], rows["inside 2"]["sent"]) > 200
    assert max(rows["inside"]["sent"], rows["outside 2"]["sent"]) < 50


def check_that_the_pairs_share_pins(site, network):
    pair = udp_pair(network, 4)
    seen = {exchange(*pair)}
    site.configure(cipher="ff1", top="[pins]\nlearn_ms = 1000\n")
    with ThreadPoolExecutor() as threads:
        applying = threads.submit(site.run, "apply")
        while not applying.done():
            seen.add(exchange(*pair))
        applying.result()
    assert seen == {exchange(*pair)}


def check_that_each_members_own_frames_stay_on_it(network):
    """LACP (IEEE 802.1AX) and micro-BFD (RFC 7130)."""

    def frames(number):
        lacp = Ether(src=ETHER.src, dst="01:80:c2:00:00:02") / SlowProtocol()
        bfd = Ether(src=ETHER.src, dst="01:00:5e:90:00:01") / ip(4, "192.0.2.1", "192.0.2.2")
        return [
            bytes(lacp / LACP(actor_port_number=number)),
            bytes(bfd / UDP(sport=49152, dport=6784) / BFD(my_discriminator=number)),
        ]

    for near, far in ((network.client, network.server), (network.server, network.client)):
        receivers = [frames_at(far, member) for member in MEMBERS]
        for number, member in enumerate(MEMBERS):
            for frame in frames(number):
                near.packet_socket(member, 0).send(frame)
        for number, receive in enumerate(receivers):
            assert sorted(receive(2)) == sorted(frames(number))


def check_fragments_that_take_different_members(site, network, box):
    datagrams = []
    for number in range(16):
        udp = UDP(sport=40000 + number, dport=53) / bytes(1600)
        datagrams += [
            fragment(ip(4, f"198.51.100.{20 + number}", id=number) / udp, 1000),
            fragment6(ip(6, f"2001:db8:1:{number}::9") / IPv6ExtHdrFragment(id=number) / udp, 1280),
        ]
    senders = [network.client.packet_socket(member, 0) for member in MEMBERS]
    receivers = [frames_at(network.server, member) for member in MEMBERS]
    # The later fragments wait on one member, and the first on the other releases them.
    for early, late in ((0, 1), (1, 0)):
        some = datagrams[16 * early :][:16]
        for _, later in some:
            senders[early].send(bytes(ETHER / later))
        wait_until(lambda: box.status()["held"] == 16, "the later fragments were held")
        for first, _ in some:
            senders[late].send(bytes(ETHER / first))
        firsts, laters = ({frame[14:] for frame in receivers[n](16)} for n in (late, early))
        for pieces in (firsts, laters):
            assert len(pieces) == 16
        assert set(map(source_of, firsts)) == set(map(source_of, laters))
        assert not set(map(source_of, firsts)) >= {source_of(bytes(first)) for first, _ in some}
        assert {len(piece) for piece in laters} == {len(later) for _, later in some}


def source_of(packet):
    return packet[12:16] if packet[0] >> 4 == 4 else packet[8:24]


def test_a_bundles_members_share_one_box(site, network):
    # The options come after the box's own, so these are the second pair.
    box = Box(network.wire, site.config, "--inside", "in2", "--outside", "out2")
    assert box.status()["workers"] == 2
    check_a_flow_that_returns_by_the_other_pair(site, network, box)
    check_that_each_members_own_frames_stay_on_it(network)
    check_fragments_that_take_different_members(site, network, box)
    check_that_the_pairs_share_pins(site, network)
    status = box.status()
    assert (status["exposed"], status["dropped"], status["held"]) == (0, {}, 0)
    assert status["pins"]["pinned"] >= 1


def test_a_jumbo_pair_does_not_get_af_xdps_small_buffers(network):
    def drivers(*jumbo):
        network.wire.ip(*(f"link set {name} mtu 9100" for name in jumbo))
        with network.wire.entered(), ExitStack() as undo:
            names = "inside", "outside", "in2", "out2"
            ports = [prepare_port(name, n, 1500, undo) for n, name in enumerate(names)]
        return [port.choices[0].device[4:8] for port in sharing_buffers(ports, [(0, 1), (2, 3)])]

    assert drivers("out2") == ["af_x", "af_x", "af_x", "pcap"]
    assert drivers("in2") == ["pcap"] * 4
