"""Captures made byte by byte, for layouts and damage that no library will write."""

import struct
from typing import NamedTuple


class Record(NamedTuple):
    data: bytes
    seconds: int
    fraction: int = 0
    missing: int = 0  # bytes that were on the wire and not captured


def write(records, link_type=1, order="<", nanoseconds=False):
    magic = 0xA1B23C4D if nanoseconds else 0xA1B2C3D4
    return struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, 262144, link_type) + b"".join(
        struct.pack(f"{order}4I", seconds, fraction, len(data), len(data) + missing) + data
        for data, seconds, fraction, missing in records
    )


def read(capture):
    order, at, records = ">" if capture[0] == 0xA1 else "<", 24, []
    while at < len(capture):
        seconds, fraction, size, wire_size = struct.unpack_from(f"{order}4I", capture, at)
        at += 16 + size
        records.append(Record(capture[at - size : at], seconds, fraction, wire_size - size))
    return records


def _padded(content):
    return content + bytes(-len(content) % 4)


class Pcapng:
    def __init__(self, order="<"):
        self.order = order

    def block(self, kind, layout, *fields, data=b"", options=None):
        body = struct.pack(self.order + layout, *fields) + _padded(data)
        for code, value in {**options, 0: b""}.items() if options else ():
            body += struct.pack(self.order + "HH", code, len(value)) + _padded(value)
        length = struct.pack(self.order + "I", len(body) + 12)
        return struct.pack(self.order + "I", kind) + length + body + length

    def section(self, options=None):
        return self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1, options=options)

    def interface(self, link_type=1, options=None):
        return self.block(1, "HHI", link_type, 0, 0, options=options)

    def packet(self, data, ticks, interface=0, options=None, missing=0):
        fields = interface, *divmod(ticks, 1 << 32), len(data), len(data) + missing
        return self.block(6, "5I", *fields, data=data, options=options)
