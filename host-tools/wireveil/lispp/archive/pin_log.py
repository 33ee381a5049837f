"""A period's pins: the flows whose endpoint the period's keys do not give."""

import mmap
import zlib
from array import array
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from wireveil.common import limits
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.files import append
from wireveil.common.times import LATEST
from wireveil.native import CData, ffi, layout, lib, pointer

# The stored format, which docs/operating/archive.md describes. C reads it as a pin.
_RECORD = layout(
    "struct wv_pin",
    addresses="16s16s",
    remote="16s",
    ports="HH",
    service="BBH",
    used="I",
    state="I",
)
_HEADER = b"wireveil-pins 1\n".ljust(_RECORD.size, b"\0")
_DISPLACED, _ENDED = lib.WV_PIN_WAS_DISPLACED, lib.WV_PIN_ENDED
_ENDPOINT = layout("struct wv_endpoint", word="16sI")


class PinLogWriter:
    """Tracks the log's size and CRC, which the journal records."""

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.crc = path, 0, 0

    def append(self, records: bytes) -> None:
        append(self.path, records, header=_HEADER)
        for part in (records,) if self.size else (_HEADER, records):
            self.size, self.crc = self.size + len(part), zlib.crc32(part, self.crc)


class LoggedPin(Struct, gc=False):
    """A pin found by one endpoint; `other` is what that maps to. Addresses are packed."""

    other: bytes
    other_port: int
    protocol: int
    remote: bytes
    remote_port: int
    displaced: bool
    first: int
    last: int
    doubt: int  # For so many seconds from `first`, it may not have existed yet.


class _Index:
    def __init__(self, content: mmap.mmap | bytearray, by_outside: bool, with_port: bool) -> None:
        count = len(content) // _RECORD.size  # A crash may have cut the last record short.
        self._memory = content, array("Q", [0]) * count, array("I", [0]) * count
        self.index = index = ffi.new("struct wv_pin_index *")
        index.records, index.buckets, index.next = map(pointer, self._memory)
        index.count, index.by_outside, index.with_port = count, by_outside, with_port
        lib.wv_pin_index_build(index)


class PinLog:
    def __init__(self, path: Path, by_outside: bool, check: tuple[int, int] | None) -> None:
        """`check` is the size and CRC-32 that the journal has for it; format 1 has none."""
        if not path.exists():
            raise WireveilError(f"{path} is missing; restore it from a backup, or unpack it")
        if (size := path.stat().st_size) > limits.PIN_LOG.most:
            raise InputError(f"{path}: {limits.PIN_LOG}")
        if check and size < check[0]:
            raise WireveilError(f"{path} is cut short; copy it again, or restore it")
        self._content: mmap.mmap | bytearray = bytearray(_HEADER)
        if size >= _RECORD.size:
            with path.open("rb") as file:
                length = check[0] if check else 0
                self._content = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_COPY)
        is_altered = check and zlib.crc32(self._content) != check[1]
        if is_altered or self._content[: _RECORD.size] != _HEADER:
            raise WireveilError(f"{path} is damaged, or of a later format")
        self._by_outside = by_outside

    @cached_property
    def _by_endpoint(self) -> _Index:
        return _Index(self._content, self._by_outside, with_port=True)

    @cached_property
    def _by_address(self) -> _Index:
        return _Index(self._content, self._by_outside, with_port=False)

    def index(self, *, with_port: bool) -> CData:
        """A `struct wv_pin_index`, valid while this log is."""
        return (self._by_endpoint if with_port else self._by_address).index

    def find(self, address: bytes, port: int | None) -> Iterator[LoggedPin]:
        index = self.index(with_port=port is not None)
        key, size, number = _ENDPOINT.pack(address[::-1], port or 0), len(address), 0
        begun: dict[tuple[object, ...], LoggedPin] = {}
        while number := lib.wv_pin_index_next(index, key, number):
            record = _RECORD.unpack_from(self._content, number * _RECORD.size)
            flow, second = record[:-2], record[-2]
            doubt, event = divmod(record[-1], 1 << lib.WV_PIN_DOUBT_SHIFT)
            inside, outside, remote, outside_port, inside_port, protocol, ipv6, remote_port = flow
            if event == _ENDED and (pin := begun.pop(flow, None)):
                pin.last = second
                yield pin
            elif event != _ENDED and ipv6 == (size == 16) and flow not in begun:
                other, other_port = (
                    (inside, inside_port) if self._by_outside else (outside, outside_port)
                )
                ends = other[size - 1 :: -1], other_port, protocol, remote[size - 1 :: -1]
                times = second, LATEST, doubt
                begun[flow] = LoggedPin(*ends, remote_port, event == _DISPLACED, *times)
        yield from begun.values()
