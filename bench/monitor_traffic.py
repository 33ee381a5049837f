"""Captures for the monitor's benchmarks, made to resemble the alpha-MON paper's Table I.

Its traces are not public. These have their shares of flows, their packets per flow and their
mean sizes; names are drawn by Zipf's law.
"""

import random
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate
from operator import xor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A place in a pcap record, its numpy layout, and its value in each record.
Field = tuple[int, str, NDArray[Any]]

CLIENTS = "10.0.0.0/8"
HOUSEHOLDS = 8000
PACKETS_PER_FLOW, MEAN_BYTES = 74, 716
FIRST_CLIENT, _RESOLVER = 0x0A000001, 0xC0000235
_TCP, _UDP = 6, 17
_FIN, _SYN, _ACK = 1, 2, 16
_NAMES = 20_000
_ZIPF = list(accumulate(1 / rank for rank in range(1, _NAMES + 1)))
START = 1_772_373_900
PCAP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 1)
_ETHERNET = bytes.fromhex("020000000002 020000000001 0800")
_TIMESTAMPS = bytes.fromhex("0101080a 00000001 00000002")


class _Flow:
    def __init__(self, chance: random.Random, protocol: int, port: int) -> None:
        server = _RESOLVER if port == 53 else chance.randrange(0x20000000, 0xC0000000)
        self._addresses = FIRST_CLIENT + chance.randrange(HOUSEHOLDS), server
        self._ports = chance.randrange(32768, 61000), port
        self._numbers = [chance.randrange(1 << 31), chance.randrange(1 << 31)]
        self._protocol = protocol
        self.frames: list[bytes] = []

    def send(self, side: int, payload: bytes = b"", flags: int = _ACK) -> None:
        """Side 0 is the client's."""
        header = struct.pack(">2H", self._ports[side], self._ports[not side])
        if self._protocol == _TCP:
            numbers = self._numbers[side], self._numbers[not side]
            header += struct.pack(">2I2B3H", *numbers, 0x80, flags, 512, 0, 0) + _TIMESTAMPS
            self._numbers[side] += len(payload) + bool(flags & (_SYN | _FIN))
        else:
            header += struct.pack(">2H", 8 + len(payload), 0)
        size, ends = (
            20 + len(header) + len(payload),
            (self._addresses[side], self._addresses[not side]),
        )
        ip = struct.pack(">4H2BH2I", 0x4500, size, 1, 0x4000, 64, self._protocol, 0, *ends)
        self.frames.append(_ETHERNET + ip + header + payload)


def _vector(content: bytes, length_size: int = 2) -> bytes:
    return len(content).to_bytes(length_size) + content


def _name(chance: random.Random) -> bytes:
    (rank,) = chance.choices(range(_NAMES), cum_weights=_ZIPF)
    return b"www.site%d.example.com" % rank


def client_hello(
    name: bytes, others: Mapping[int, bytes] = {}, random_: bytes = bytes(32), session: bytes = b""
) -> bytes:
    extensions = {0: _vector(b"\0" + _vector(name)), **others}
    body = b"\3\3" + random_ + _vector(session, 1)
    body += _vector(bytes.fromhex("130113021303c02bc02fc02cc030cca9cca8c013c014")) + b"\1\0"
    body += _vector(b"".join(kind.to_bytes(2) + _vector(data) for kind, data in extensions.items()))
    return b"\x16\3\1" + _vector(b"\1" + _vector(body, 3))


def _browser_hello(chance: random.Random) -> bytes:
    name = _name(chance)
    extensions = {
        10: _vector(bytes.fromhex("001d00170018")),
        13: _vector(bytes.fromhex("04030804040105030805050108060601")),
        16: _vector(b"\2h2\x08http/1.1"),
        43: b"\4\3\4\3\3",
        51: _vector(b"\0\x1d" + _vector(chance.randbytes(32))),
        21: bytes(250),
    }
    return client_hello(name, extensions, chance.randbytes(32), chance.randbytes(32))


def _http_request(chance: random.Random) -> bytes:
    return (
        b"GET /images/logo.png?v=%d HTTP/1.1\r\nHost: %s\r\nConnection: keep-alive\r\n"
        b"User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n"
        b"Accept: */*\r\nAccept-Encoding: gzip, deflate\r\nCookie: id=%s\r\n\r\n"
    ) % (chance.randrange(1000), _name(chance), chance.randbytes(40).hex().encode())


def _labels(name: bytes) -> bytes:
    return b"".join(_vector(label, 1) for label in name.split(b".")) + b"\0"


def _look_up(chance: random.Random) -> list[bytes]:
    """A query, and a response with an alias and nine addresses: 172 bytes on average."""
    flow, number, name = _Flow(chance, _UDP, 53), chance.randbytes(2), _name(chance)
    question = _labels(name) + b"\0\1\0\1"
    flow.send(0, number + bytes.fromhex("0100 0001 0000 0000 0000") + question)
    alias = bytes.fromhex("c00c 0005 0001 0000012c") + _vector(_labels(b"edge.cdn.example.net"))
    record = (0xC000 + 24 + len(question)).to_bytes(2) + bytes.fromhex("0001 0001 0000003c 0004")
    answers = alias + b"".join(record + bytes([203, 0, 113, host]) for host in range(9))
    flow.send(1, number + bytes.fromhex("8180 0001 000a 0000 0000") + question + answers)
    return flow.frames


def _transfer(
    chance: random.Random, protocol: int, port: int, packets: int, request: bytes = b""
) -> list[bytes]:
    flow = _Flow(chance, protocol, port)
    if protocol == _TCP:
        flow.send(0, flags=_SYN)
        flow.send(1, flags=_SYN | _ACK)
    flow.send(0, request or chance.randbytes(68))
    for _ in range(packets):
        # Full packets down, and about as many short ones up.
        if chance.random() < 0.47:
            flow.send(1, chance.randbytes(1448))
        else:
            flow.send(0, b"" if protocol == _TCP else chance.randbytes(20))
    if protocol == _TCP:
        flow.send(0, flags=_FIN | _ACK)
        flow.send(1, flags=_FIN | _ACK)
    return flow.frames


def _isp_flow(chance: random.Random) -> list[bytes]:
    """10.8% HTTP, 8.2% HTTPS, 46.2% peer to peer, and the rest other, half of it DNS; 28% TCP."""
    kind, port = chance.random(), chance.randrange(1024, 65536)
    packets = round(chance.expovariate(1 / (PACKETS_PER_FLOW * 1.16)))
    if kind < 0.108:
        return _transfer(chance, _TCP, 80, packets, _http_request(chance))
    if kind < 0.19:
        return _transfer(chance, _TCP, 443, packets, _browser_hello(chance))
    if kind < 0.826:
        return _transfer(chance, _TCP if kind < 0.284 else _UDP, port, packets)
    return _look_up(chance)


def _interleaved(make_flow: Callable[[random.Random], list[bytes]], count: int) -> list[bytes]:
    chance = random.Random(1)
    timed: list[tuple[float, bytes]] = []
    while len(timed) < count:
        frames = make_flow(chance)
        timed += zip(sorted(chance.random() for _ in frames), frames, strict=True)
    return [frame for _, frame in sorted(timed)]


def _headers_of(frame: bytes) -> bytes:
    return frame[: 34 + (32 if frame[23] == _TCP else 8)]


def isp_full(count: int) -> list[bytes]:
    return _interleaved(_isp_flow, count)


def isp_headers(count: int) -> list[bytes]:
    return list(map(_headers_of, isp_full(count)))


def dns_only(count: int) -> list[bytes]:
    return _interleaved(_look_up, count)


def queue_of(frame: bytes, queues: int) -> int:
    """Where a NIC with symmetric RSS would put it: Toeplitz's hash under the key 6d5a6d5a..."""
    addresses, key = int.from_bytes(frame[26:34]), int.from_bytes(b"\x6d\x5a" * 6)
    hashed = reduce(xor, (key >> (64 - bit) for bit in range(64) if addresses >> (63 - bit) & 1), 0)
    return hashed % 64 % queues


def write_capture(path: Path, frames: Iterable[bytes], repeats: int = 1) -> None:
    records = b"".join(struct.pack("<4I", START, 0, len(f), len(f)) + f for f in frames)
    with path.open("wb") as file:
        file.write(PCAP_HEADER)
        for _ in range(repeats):
            file.write(records)


def small_packets(count: int) -> Iterator[bytes]:
    """64-byte frames, each of a flow of its own."""
    chance = random.Random(1)
    for _ in range(count):
        flow = _Flow(chance, _UDP, chance.randrange(1024, 5000))
        flow.send(chance.randrange(2), chance.randbytes(22))
        yield flow.frames[0]


def stamped(frame: bytes, fields: Sequence[Field]) -> bytes:
    """Many pcap records of one frame, which differ in these fields."""
    template = np.frombuffer(struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame, np.uint8)
    records = np.tile(template, (len(fields[0][2]), 1))
    for at, layout, values in fields:
        width = np.dtype(layout).itemsize
        records[:, at : at + width] = values.astype(layout).view(np.uint8).reshape(-1, width)
    return records.tobytes()


def write_queries(path: Path, names: int, clients: int, per_name: int, seconds: int) -> None:
    """DNS queries in random order: each name once, and the rest by Zipf's law."""
    flow = _Flow(random.Random(1), _UDP, 53)
    name = b"host-00000000.example.com"
    flow.send(0, bytes.fromhex("0000 0100 0001 0000 0000 0000") + _labels(name) + b"\0\1\0\1")
    (frame,) = flow.frames
    digits_at = 16 + frame.index(b"00000000")
    chance, count = np.random.default_rng(1), names * per_name
    popular = (names ** chance.random(count - names)).astype(np.int64) - 1
    ranks = chance.permutation(np.concatenate([np.arange(names), popular]))
    with path.open("wb") as file:
        file.write(PCAP_HEADER)
        for first in range(0, count, 1 << 16):
            batch = ranks[first : first + (1 << 16)]
            size = len(batch)
            times = np.arange(first, first + size) * seconds * 1_000_000 // count
            fields = (
                (0, "<u4", START + times // 1_000_000),
                (4, "<u4", times % 1_000_000),
                (16 + 26, ">u4", FIRST_CLIENT + chance.integers(clients, size=size)),
                (16 + 34, ">u2", chance.integers(32768, 61000, size=size)),
                (16 + 42, ">u2", chance.integers(1 << 16, size=size)),
                *((digits_at + i, "u1", 48 + batch // 10 ** (7 - i) % 10) for i in range(8)),
            )
            file.write(stamped(frame, fields))
