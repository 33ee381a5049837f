"""A table's pins as a stream of frames: all of them at first, and then the changes.

A box's own record and its peers get the same stream; docs/operating/peers.md has the format.
"""

import struct
import zlib
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import Struct

from wireveil.common.errors import WireveilError
from wireveil.config.prefixes import PrefixSet
from wireveil.config.values import Prefix
from wireveil.lispp.pin_ages import PinAges
from wireveil.lispp.pin_table import RECORD_BYTES, Records

MAGIC = b"wireveil-flows 1\n"
# A frame takes the loop of `run` a few milliseconds.
FRAME_ENTRIES = 16384
# Its CRC; then the sizes of the terms and the records, a Unix second, and `is_whole`.
_CRC, _HEAD = struct.Struct("<I"), struct.Struct("<IIqI")
_MOST_TERMS = 16 << 20


class StreamError(WireveilError):
    """The message continues a sentence that names the source."""


def check_magic(magic: bytes) -> None:
    if magic != MAGIC:
        is_later = magic.startswith(MAGIC.split()[0])
        raise StreamError("is of a later format" if is_later else "is damaged")


class Terms(Struct, frozen=True):
    """The mapping that a stream's pins are valid under. It holds ids of keys, never keys."""

    seed: str | None = None
    fingerprint: str = ""  # the same in every epoch
    has_pins: bool = False
    ages: PinAges = PinAges()
    prefixes: tuple[str, ...] = ()  # of the pools
    former: tuple[str, ...] = ()  # in no pool now, though a pin may have an end there

    def __post_init__(self) -> None:
        if self.ages.epoch and self.ages.epoch.seconds <= 0:
            raise ValueError
        prefix_set(self.prefixes + self.former)


def prefix_set(prefixes: tuple[str, ...]) -> PrefixSet:
    return PrefixSet.of(Prefix.parse(text).network for text in prefixes)


class Batch(NamedTuple):
    terms: Terms
    second: int  # by the source's clock
    records: Records
    is_whole: bool  # With this batch, the stream has had every pin and every change so far.


class Reader:
    def __init__(self, read: Callable[[int], Records]) -> None:
        """`read` returns fewer bytes than it is asked for only at the end."""
        self._read, self._terms = read, Terms()

    def _exactly(self, size: int) -> Records:
        if len(content := self._read(size)) < size:
            raise EOFError
        return content

    def next(self) -> Batch:
        (crc,), head = _CRC.unpack(self._exactly(_CRC.size)), self._exactly(_HEAD.size)
        terms_size, size, second, is_whole = _HEAD.unpack(head)
        if terms_size > _MOST_TERMS or size > FRAME_ENTRIES * RECORD_BYTES or size % RECORD_BYTES:
            raise StreamError("is damaged")
        terms, records = self._exactly(terms_size), self._exactly(size)
        try:
            if zlib.crc32(records, zlib.crc32(terms, zlib.crc32(head))) != crc:
                raise ValueError
            if terms:
                self._terms = msgspec.json.decode(terms, type=Terms)
        except (ValueError, msgspec.DecodeError):
            raise StreamError("is damaged") from None
        return Batch(self._terms, second, records, bool(is_whole))


class Feed:
    """One reader's place in the stream."""

    def __init__(self) -> None:
        self._terms: Terms | None = None
        self._changes = deque[bytes]()
        self.rewind()

    def rewind(self) -> None:
        """Starts again from the first pin."""
        self._next: int | None = 0  # the entry that the first pass has reached
        self._changes.clear()
        self._backlog = 0

    @property
    def is_whole(self) -> bool:
        return self._next is None and not self._changes

    def add(self, changes: bytes, capacity: int) -> None:
        """A reader that lags by more than the table holds is better served by starting again."""
        if self._next != 0:
            self._changes.append(changes)
            self._backlog += len(changes)
        if self._backlog > max(2 * capacity, FRAME_ENTRIES) * RECORD_BYTES:
            self.rewind()

    def frame(
        self, terms: Terms, second: int, used: int, export: Callable[[range], bytes]
    ) -> bytes:
        """The first has no pins, so a reader can refuse the terms before it is told of anyone."""
        records = b"" if self._terms is None else self._records(used, export)
        text = b"" if terms == self._terms else msgspec.json.encode(terms)
        self._terms = terms
        head = _HEAD.pack(len(text), len(records), second, self.is_whole)
        crc = zlib.crc32(records, zlib.crc32(head + text))
        return b"".join((_CRC.pack(crc), head, text, records))

    def _records(self, used: int, export: Callable[[range], bytes]) -> bytes:
        # Changes go first: they are older than what the table says now.
        parts, room = [], FRAME_ENTRIES * RECORD_BYTES
        while self._changes and len(self._changes[0]) <= room:
            parts.append(self._changes.popleft())
            room -= len(parts[-1])
            self._backlog -= len(parts[-1])
        if self._next is not None and not self._changes:
            # A card is read two entries' masks at a time.
            entries = range(self._next, min(self._next + (room // RECORD_BYTES & ~1), used))
            parts.append(export(entries) if entries else b"")
            self._next = entries.stop if entries.stop < used else None
        return b"".join(parts)
