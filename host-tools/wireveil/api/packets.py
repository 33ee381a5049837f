"""scapy's packets through the data plane, as a capture in memory. Only C reads their headers."""

import io
from collections.abc import Iterable
from typing import Any

from scapy.config import conf
from scapy.data import DLT_RAW_ALT
from scapy.layers.inet import IP
from scapy.layers.inet6 import IPv6
from scapy.packet import Packet
from scapy.plist import PacketList
from scapy.utils import PcapWriter, rdpcap

from wireveil.api.arguments import ArgumentError
from wireveil.capture.rewrite import Direction, Rewriter
from wireveil.keys.keyring import Keyring


def _link_type(number: int, packet: object) -> int:
    if not isinstance(packet, Packet):
        raise TypeError(f"packets[{number}] is of type {type(packet).__name__}, and not scapy's")
    if isinstance(packet, IP | IPv6):
        return DLT_RAW_ALT
    if type(packet) not in conf.l2types.layer2num:
        raise ArgumentError(
            f"packets[{number}] begins with {type(packet).__name__}, not a link layer or IP"
        )
    return conf.l2types.layer2num[type(packet)]


def _capture(packets: list[Packet]) -> io.BytesIO:
    link_types = [_link_type(*each) for each in enumerate(packets)]
    for number, link_type in enumerate(link_types):
        if link_type != link_types[0]:
            raise ArgumentError(
                f"packets[{number}] begins with {type(packets[number]).__name__}, and packets[0] "
                f"with {type(packets[0]).__name__}; rewrite each link type apart"
            )
    capture = io.BytesIO()
    writer = PcapWriter(capture, link_types[0] if packets else DLT_RAW_ALT, nano=True)
    writer.write_header(None)
    for packet in packets:
        writer.write_packet(packet)
    return io.BytesIO(capture.getvalue())


def rewrite(
    keyring: Keyring, packets: Iterable[Packet], direction: str
) -> tuple[PacketList, dict[str, Any]]:
    """Returns the packets that leave, and the counters."""
    if str(direction).upper() not in Direction.__members__:
        raise ArgumentError(f"direction: {direction!r} is not one of out, in and auto")
    rewriter, output = Rewriter(keyring, Direction[direction.upper()]), io.BytesIO()
    rewriter.run(_capture(list(packets)), output.write)
    output.seek(0)
    return PacketList(rdpcap(output).res, "rewritten"), rewriter.summary()
