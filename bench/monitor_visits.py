"""A made-up capture of TLS connections, with a day's rhythm, and names and sizes that differ.

The alpha-MON paper's trace is not public. The constants here are guesses at an ISP's traffic, and
none is fitted to the paper's figures.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

from bench.monitor_traffic import (
    FIRST_CLIENT,
    HOUSEHOLDS,
    PCAP_HEADER,
    START,
    Field,
    client_hello,
    stamped,
)

Numbers = NDArray[np.int64]

HOUR = 3600
SITES = 200_000
PEAK_HOUR, NIGHT_SHARE = 21, 0.2
# Some connections go to a CDN, under a name that is never used again, and are larger.
CDN_SHARE, CDNS, CDN_TIMES_LARGER = 0.03, 5, 10
MEDIAN_BYTES, _SIGMA = 10_000, 1.5
_SERVER, _SEGMENT = 0xCB007101, 60_000  # A capture behind GRO holds such segments.
_LETTERS = 6
_NAME = b"a" * _LETTERS + b"." + b"b" * _LETTERS + b".example"
_HEADERS = 54


class Visits(NamedTuple):
    """A connection for each index, in order of time."""

    seconds: NDArray[np.float64]  # From the first midnight.
    client: Numbers
    site: Numbers
    label: Numbers  # Before the site's domain. It is 0 but at a CDN.
    size: Numbers  # Of the download.

    @classmethod
    def draw(cls, hours: int, at_peak_hourly: int) -> Self:
        chance = np.random.default_rng(1)
        seconds = np.sort(chance.uniform(0, hours * HOUR, hours * at_peak_hourly))
        wave = (1 + np.cos(2 * np.pi * (seconds / HOUR - PEAK_HOUR) / 24)) / 2
        seconds = seconds[chance.random(len(seconds)) < NIGHT_SHARE + (1 - NIGHT_SHARE) * wave]
        count = len(seconds)
        is_cdn = chance.random(count) < CDN_SHARE
        by_zipf = (SITES ** chance.random(count)).astype(np.int64)
        median = MEDIAN_BYTES * np.where(is_cdn, CDN_TIMES_LARGER, 1)
        return cls(
            seconds,
            chance.integers(HOUSEHOLDS, size=count),
            np.where(is_cdn, SITES + chance.integers(CDNS, size=count), by_zipf),
            np.where(is_cdn, np.cumsum(is_cdn, dtype=np.int64), 0),
            chance.lognormal(np.log(median), _SIGMA).astype(np.int64),
        )

    def where(self, chosen: NDArray[np.bool_] | Numbers | slice) -> Self:
        columns: list[Any] = [column[chosen] for column in self]
        return type(self)(*columns)

    def during(self, start: float, end: float) -> Self:
        return self.where(slice(*np.searchsorted(self.seconds, [start, end])))

    def capture(self, *, downloads: bool = True) -> bytes:
        """Each ClientHello, and then its download's segments, cut to the same length."""
        hello = client_hello(_NAME)
        frame = bytes(
            Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02") / IP() / TCP() / hello
        )
        packets = 1 + downloads * -(-self.size // _SEGMENT)
        visit = np.repeat(np.arange(len(packets)), packets)
        each = self.where(visit)
        number = np.arange(packets.sum()) - np.repeat(np.cumsum(packets) - packets, packets)
        is_up, before = number == 0, (number - 1) * _SEGMENT
        payload = np.where(is_up, len(hello), np.clip(each.size - before, len(hello), _SEGMENT))
        lap, port = divmod(visit, 64000)
        server, port = _SERVER + lap, 1024 + port  # No two connections have the same ends.

        def by_side(at: int, layout: str, ours: Numbers | int, theirs: Numbers | int) -> Field:
            return 16 + at, layout, np.where(is_up, ours, theirs)

        def spelt(at: int, values: Numbers) -> list[Field]:
            """In letters that are no hex digits, lest the name seem to spell an address."""
            return [(at + i, "u1", ord("g") + (values >> 4 * i & 15)) for i in range(_LETTERS)]

        client, name_at = FIRST_CLIENT + each.client, 16 + frame.index(_NAME)
        fields = [
            (0, "<u4", START + each.seconds),
            (4, "<u4", each.seconds % 1 * 1e6),
            (12, "<u4", _HEADERS + payload),
            (16 + 16, ">u2", _HEADERS - 14 + payload),
            by_side(26, ">u4", client, server),
            by_side(30, ">u4", server, client),
            by_side(34, ">u2", port, 443),
            by_side(36, ">u2", 443, port),
            by_side(38, ">u4", 0, before),
            by_side(47, "u1", 0x10, 0x10),  # ACK
            by_side(_HEADERS, "u1", 22, 23),  # TLS's handshake, and its data
            (16 + _HEADERS + 3, ">u2", payload - 5),
            *spelt(name_at, each.label),
            *spelt(name_at + _LETTERS + 1, each.site),
        ]
        return PCAP_HEADER + stamped(frame, fields)
