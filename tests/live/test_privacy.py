"""`wireveil privacy` on the traffic of real Linux hosts."""

import socket
import struct
from contextlib import ExitStack, suppress
from itertools import product

from scapy.layers.inet import TCP
from scapy.layers.l2 import Ether

from testbed.namespace import Namespace, cable
from testbed.network import POOLS
from tests.lispp.test_privacy import ACROSS, UNLINK, WITHIN, gaps, rows
from tests.live.hosts import FAMILIES
from tests.support import pcap

SITES = {4: ["203.0.113.9", "192.0.2.9"], 6: ["2001:db8:9::9", "2001:db8:a::9"]}
_SO_TIMESTAMP = 29


def browse(family, hosts=4, visits=8):
    """Each host, by turns, connects to each site and sends it a datagram. Returns the capture."""
    with ExitStack() as stack:
        server, clients, taps = stack.enter_context(Namespace("server")), [], []
        server.ip(*(f"address add {address} dev lo" for address in SITES[family]))
        for number in range(1, hosts + 1):
            clients.append(client := stack.enter_context(Namespace("client")))
            address = f"198.51.100.{number}" if family == 4 else f"2001:db8:1:{number}00::1"
            cable(client, "uplink", server, f"line{number}")
            server.ip(f"address add fe80::1/64 dev line{number}")
            server.ip(f"route add {address} via inet6 fe80::2 dev line{number}")
            client.ip("address add fe80::2/64 dev uplink", f"address add {address} dev lo")
            client.ip(f"-{family} route add default via inet6 fe80::1 dev uplink src {address}")
            taps.append(server.packet_socket(f"line{number}"))
            taps[-1].setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        listener = server.socket(FAMILIES[family], socket.SOCK_STREAM)
        listener.bind(("", 443))
        listener.listen(1024)
        for _, client, site in product(range(visits), clients, SITES[family]):
            client.socket(FAMILIES[family], socket.SOCK_STREAM).connect((site, 443))
            client.socket(FAMILIES[family], socket.SOCK_DGRAM).sendto(b"hello", (site, 53))
        records = []
        for tap in taps:
            tap.setblocking(False)
            with suppress(BlockingIOError):
                while True:
                    frame, ((_, _, time),), *_ = tap.recvmsg(2048, 64)
                    records.append(pcap.Record(frame, *struct.unpack("ll", time)))
        return records


def shares_a_clock(records):
    """Whether this kernel gives one host's connections to one site the same offset."""
    offsets = {}
    for record in records:
        if TCP in (frame := Ether(record.data)) and frame[TCP].flags == "S":
            clock = dict(frame[TCP].options)["Timestamp"][0]
            offsets.setdefault((frame.payload.src, frame.payload.dst), []).append(clock)
    return all(max(clocks) - min(clocks) < 60_000 for clocks in offsets.values())


def test_unlink_hides_what_linux_gives_away(site, family):
    records = browse(family)
    capture = pcap.write(records)
    found = rows(site, capture, POOLS[family])
    for scope in (WITHIN, ACROSS):
        before = found["address", scope].before
        assert (before.precision, before.recall) == (1, 1)
    assert found["address", ACROSS].true_pairs == 4 * 16 * 16
    assert found["tcp-timestamps", WITHIN].is_gap == shares_a_clock(records)
    assert {setting.key for row in found.values() for setting in row.advice} <= {"unlink"}
    assert gaps(rows(site, capture, POOLS[family], unlink=UNLINK)) == set()
