"""Frames as switches mirror them, in scapy's headers."""

from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, Dot1Q
from scapy.layers.vxlan import VXLAN

from tests.support.site import ETHER

NAMED = """
[[monitor.mirror]]
type = "erspan"
src = "192.0.2.0/28"
dst = "192.0.2.99"
[[monitor.mirror]]
type = "erspan"
dst = "2001:db8:e::99"
id = 7
[[monitor.mirror]]
type = "vxlan"
dst = "192.0.2.99"
id = 70000
[[monitor.mirror]]
type = "vxlan"
src = "2001:db8:e::1"
dst = "2001:db8:e::/64"
port = 8472
"""


def ipv4(**fields):
    return ETHER / IP(**{"src": "192.0.2.1", "dst": "192.0.2.99"} | fields)


def ipv6(**fields):
    return ETHER / Dot1Q() / IPv6(**{"src": "2001:db8:e::1", "dst": "2001:db8:e::99"} | fields)


def type_2(session_id=7, **gre):
    return GRE(proto=0x88BE, seqnum_present=1, **gre) / ERSPAN_II(session_id=session_id)


def type_3(**fields):
    return GRE(proto=0x22EB, seqnum_present=1) / ERSPAN_III(session_id=7, **fields)


def vxlan(vni=70000, port=4789, flags=8):
    return UDP(sport=50000, dport=port) / VXLAN(flags=flags, vni=vni)


def behind(headers):
    return lambda frame: bytes(headers / bytes(frame))


WRAPS = {
    "type I": behind(ipv4() / GRE(proto=0x88BE)),
    "type II": behind(ipv4() / type_2()),
    "type II, with a checksum and a key": behind(ipv6() / type_2(chksum_present=1, key_present=1)),
    "type III": behind(ipv6() / type_3()),
    "type III, with a subheader": behind(ipv4() / type_3(o=1) / b"\x0c\0\0\0\0\0\0\0"),
    "VXLAN": behind(ipv4() / vxlan()),
    "VXLAN on Linux's port": behind(ipv6() / vxlan(5, 8472)),
}
