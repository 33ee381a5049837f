"""The host's side of a device's pin table: its layout, its sweep, and its export and import."""

import ctypes
import os
import struct
from array import array
from collections import deque
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, Self

from wireveil.common.errors import WireveilError
from wireveil.device.memory import Memory
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.lispp.rules import MIN_PIN_FLOWS
from wireveil.native import CData, ffi, lib, pointer
from wireveil_tables.pins import (
    PIN_CLOSING_AT,
    PIN_ENDED_OFFSET,
    PIN_INBOUND,
    PIN_LEDGER_AT,
    PIN_LIVE,
    PIN_SHARES_AT,
    PIN_SUBSCRIBER,
    Pin,
    PinControl,
    PinLedger,
)

_SYMBOL = "wv_pins"
_PIN_BYTES = ctypes.sizeof(Pin)
RECORD_BYTES = ffi.sizeof("struct wv_pin_record")
_LINE_WORDS = 16
_HUGE_PAGE_PINS = 2048
_CHUNK_PINS = 4096
_LOG_BYTES = 1 << 20
_ZEROS = 1 << 20
# Ending an idle pin takes three transfers, and a rotation must not wait for a million of them.
_IDLE_AT_ONCE = 32768
# The last two words of a pin, or of a record in the log.
_TAIL, _TAIL_AT = struct.Struct("<II"), Pin.used.offset
# Ticks come about a second apart, so the table's clock steps by one, and now and then by two.
_USUAL_STEP = 2
_STALLS_KEPT = 64
_LOSSES_KEPT = 4
_MOST_DOUBT = (1 << 32 - lib.WV_PIN_DOUBT_SHIFT) - 1


Records = bytes | memoryview
_uncleared = ffi.new_allocator(should_clear_after_alloc=False)


def _layout(capacity: int) -> PinControl:
    # Two keys for each entry, so a bucket is at most two thirds full on average.
    ring = 1 << (capacity - 1).bit_length()
    index = PIN_LEDGER_AT + 2 * PIN_ENDED_OFFSET
    return PinControl(
        capacity=capacity,
        index=index,
        bucket_mask=4 * ring // _LINE_WORDS - 1,
        ring=index + 4 * ring,
        ring_mask=ring - 1,
        clock_masks=index + 5 * ring,
        entries=index + 6 * ring,
    )


def fitting_capacity(registers: Registers, wanted: int) -> int:
    while _layout(wanted).entries + wanted * _PIN_BYTES // 4 > registers.control.pin_words:
        if wanted <= MIN_PIN_FLOWS:
            raise WireveilError("the device's pin table is too small; build it larger")
        wanted = 1 << (wanted - 1).bit_length() - 1
    return wanted


class Audience(Enum):
    """The table remembers what it last told each."""

    RECORD = auto()
    PEERS = auto()


class Swept(NamedTuple):
    alive: int
    pinned: int
    is_unfinished: bool
    # These two are known only to a sweep that has the rules; see host-tools/native/pins/sweep.h.
    overriding: int
    beyond_pools: int


class Imported(NamedTuple):
    """See host-tools/native/pins/records.h."""

    added: int
    unlogged: int
    overriding: int
    without_room: int
    conflicts: int
    waiting: bytes
    refused: list[int]


def _read_control(memory: Memory) -> PinControl:
    return PinControl.from_buffer(memory.read(_SYMBOL, 0, ctypes.sizeof(PinControl))[0])


class PinTable:
    def __init__(self, memory: Memory, control: PinControl) -> None:
        """For the table that the device has."""
        self._memory, self.control = memory, control
        self._marks = bytearray(control.capacity)
        self._told = {each: ffi.new("struct wv_pin_told[]", control.capacity) for each in Audience}
        self._ended = array(
            "I", self._read(4 * (PIN_LEDGER_AT + PIN_ENDED_OFFSET), 4 * PIN_ENDED_OFFSET)
        )
        last_pair = self._read(4 * (control.ring + (control.returned & ~1 & control.ring_mask)), 8)
        self._odd_return = array("I", last_pair)[: control.returned & 1]
        self._last_seconds = control.second, control.second  # that were published
        self._stalls = deque[tuple[int, int]](maxlen=_STALLS_KEPT)
        # The table's second when each of some peers was last heard.
        self.losses = deque[int](maxlen=_LOSSES_KEPT)
        self._displacements_listed = self._on_huge_pages = 0
        self._has_adopted = False

    @classmethod
    def empty(cls, registers: Registers, capacity: int, second: int = 0) -> Self:
        """No worker may be using the table: it was switched off, or the device is closed."""
        memory = registers.memory
        ledger = memory.read(_SYMBOL, 4 * PIN_LEDGER_AT, ctypes.sizeof(PinLedger))[0]
        if fresh := PinLedger.from_buffer(ledger).fresh:
            used = 4 * _read_control(memory).entries + fresh * _PIN_BYTES
            used = min(used, 4 * registers.control.pin_words)
            # The ledger goes last, since it says how much to clear after a crash.
            for start in reversed(range(0, used, _ZEROS)):
                memory.write(_SYMBOL, start, bytearray(min(_ZEROS, used - start)))
        control = _layout(capacity)
        control.seed, control.second = int.from_bytes(os.urandom(4)), second
        memory.write(_SYMBOL, 0, bytearray(control))
        return cls(memory, control)

    @classmethod
    def reserve(cls, registers: Registers, wanted: int, used: int) -> None:
        """Has the kernel clear the pages of a table that is soon to be filled."""
        control = _layout(fitting_capacity(registers, wanted))
        cls(registers.memory, control)._grow_huge_pages(min(used, control.capacity))

    @classmethod
    def in_use(cls, registers: Registers) -> Self | None:
        """The table of a card that went on forwarding, unless it is switched off."""
        control = _read_control(registers.memory) if registers.control.pin_words else None
        return cls(registers.memory, control) if control and control.mode else None

    def _read(self, offset: int, size: int) -> bytearray:
        return self._memory.read(_SYMBOL, offset, size)[0]

    def ledger(self) -> PinLedger:
        return PinLedger.from_buffer(self._read(4 * PIN_LEDGER_AT, ctypes.sizeof(PinLedger)))

    def entries_used(self) -> int:
        return int(min(self.ledger().fresh, self.control.capacity))

    def publish(self) -> None:
        """Writes `control`. Its words are independent, so their order does not matter."""
        self._memory.write(_SYMBOL, 0, bytearray(self.control))
        (before, last), second = self._last_seconds, self.control.second
        if second > last + _USUAL_STEP:
            # The host may have stalled before it wrote `last`, so `before` is in doubt too.
            self._stalls.append((before, second - 1))
        if second != last:
            self._last_seconds = last, second

    def has_unlisted(self) -> bool:
        return self._has_adopted or self.ledger().displacements != self._displacements_listed

    def sweep(
        self,
        ages: int,
        since: int,
        now: Callable[[], float],
        log: Callable[[bytes], None],
        *,
        list_all: bool,
        rules: CData = None,
        doubt: int = 0,
    ) -> Swept:
        """Ends pins that are idle or too old. It logs none that the device `rules` agrees with."""
        listing = lib.WV_LIST_DISPLACED if self.has_unlisted() else lib.WV_LIST_NONE
        listing = lib.WV_LIST_ALL if list_all else listing
        ledger = self.ledger()
        fresh = min(ledger.fresh, self.control.capacity)
        self._grow_huge_pages(fresh)
        if listing != lib.WV_LIST_NONE:
            self._displacements_listed, self._has_adopted = ledger.displacements, False
        self.publish()  # A flow that resumes must be stamped with the clock that this sweep uses.
        self._set_closing(0)  # The last sweep may have failed half way.
        records = bytearray(_CHUNK_PINS * _PIN_BYTES)
        endings = ffi.new("struct wv_pin_ending[]", _CHUNK_PINS)
        stalls = ffi.new("struct wv_pin_stall[]", list(self._stalls))
        sweep = ffi.new("struct wv_pin_sweep *", {"ages": ages, "listing": listing, "since": since})
        ffi.buffer(ffi.addressof(sweep, "control"))[:] = bytes(self.control)
        sweep.stalls, sweep.stall_count = stalls, len(stalls)
        losses = ffi.new("uint32_t[]", list(self.losses))
        sweep.losses, sweep.loss_count, sweep.doubt = losses, len(losses), min(doubt, _MOST_DOUBT)
        mapped = ffi.new("struct wv_query[]", _CHUNK_PINS if rules else 0)
        sweep.rules, sweep.mapped, sweep.idle_room = rules or ffi.NULL, mapped, _IDLE_AT_ONCE
        sweep.marks, sweep.records, sweep.endings = pointer(self._marks), pointer(records), endings
        unlogged, returned = bytearray(), array("I")
        for first in range(0, fresh, _CHUNK_PINS):
            count = min(_CHUNK_PINS, fresh - first)
            place = 4 * self.control.entries + first * _PIN_BYTES, count * _PIN_BYTES
            earlier = self._read(*place)
            pins = earlier if listing == lib.WV_LIST_NONE else self._read(*place)
            lib.wv_pin_sweep(sweep, pointer(earlier), pointer(pins), first, count)
            unlogged += memoryview(records)[: sweep.record_count * _PIN_BYTES]
            for ending in endings[0 : sweep.ending_count]:
                number = ending.number
                start = (number - first) * _PIN_BYTES
                pin = pins[start : start + _PIN_BYTES]
                if self._end(number, pin, ending.is_idle):
                    returned.append(number)
                    if self._marks[number] & lib.WV_MARK_LOGGED:
                        unlogged += pin[:_TAIL_AT] + _TAIL.pack(int(now()), lib.WV_PIN_ENDED)
                        sweep.pinned -= 1
                    self._marks[number] = 0
            if sweep.ending_count:
                self._set_closing(0)
            if len(unlogged) >= _LOG_BYTES or (unlogged and first + count == fresh):
                log(bytes(unlogged))
                unlogged.clear()
        self._give_back(returned)
        # A flow that was displaced during the sweep needs the table too.
        alive = sweep.alive - len(returned) + self.has_unlisted()
        return Swept(alive, sweep.pinned, not sweep.idle_room, sweep.overriding, sweep.beyond_pools)

    def export(self, entries: range, now: int, news_for: Audience | None = None) -> bytes:
        """Records of the pins, or of those changes that an audience has not been told.

        `now` is the Unix second of the table's clock.
        """
        control, first, count = self.control, entries.start, len(entries)
        pins_at = 4 * control.entries + first * _PIN_BYTES, count * _PIN_BYTES
        masks_at = 4 * (control.clock_masks + first), 4 * (count + count % 2)
        places = pins_at, pins_at, masks_at
        if isinstance(self._memory, SoftwareMemory):
            sources = [self._memory.in_place(_SYMBOL, *place) for place in places]
        else:
            sources = [pointer(self._read(*place)) for place in places]
        records = _uncleared("struct wv_pin_record[]", count)
        told = self._told[news_for] if news_for else ffi.NULL
        job = ffi.new("struct wv_pin_export *", {"now": now, "told": told, "records": records})
        ffi.buffer(ffi.addressof(job, "control"))[:] = bytes(control)
        made = lib.wv_pin_export(job, *sources, first, count)
        return bytes(ffi.buffer(records, made * RECORD_BYTES))

    def adopt(self, records: Records, now: int, ages: int, their_ages: int) -> Imported:
        """Adds pins to a software device, while it forwards."""
        imported = self._import(records, now=now, ages=ages, their_ages=their_ages, is_live=True)
        self._has_adopted |= bool(imported.unlogged)
        return imported

    def fill(self, records: Records, now: int, ages: int, their_ages: int, heard: int) -> Imported:
        """For the empty table of a device that is closed. The export was last made at `heard`."""
        fields = {"now": now, "ages": ages, "their_ages": their_ages, "heard": heard}
        if isinstance(self._memory, SoftwareMemory):
            self._grow_huge_pages(min(len(records) // RECORD_BYTES, self.control.capacity))
            return self._import(records, **fields)
        # The host cannot run a card's code in the card's memory, so it copies a finished table.
        twin = PinTable(SoftwareMemory(), self.control)
        imported = twin._import(records, **fields)
        size = 4 * self.control.entries + twin.entries_used() * _PIN_BYTES
        for start in range(0, size, _ZEROS):
            self._memory.write(_SYMBOL, start, twin._read(start, min(_ZEROS, size - start)))
        return imported

    def _import(self, records: Records, **fields: int) -> Imported:
        assert isinstance(self._memory, SoftwareMemory)
        self.publish()
        count = len(records) // RECORD_BYTES
        waiting = _uncleared("struct wv_pin_record[]", count)
        job = ffi.new("struct wv_pin_import *", fields)
        job.device, job.marks, job.waiting = self._memory.address, pointer(self._marks), waiting
        refused = _uncleared("uint32_t[]", count)
        job.told, job.refused = self._told[Audience.PEERS], refused
        size = RECORD_BYTES * lib.wv_pin_import(job, pointer(records), count)
        counts = job.added, job.unlogged, job.overriding, job.without_room, job.conflicts
        entries = ffi.unpack(refused, job.without_room + job.conflicts)
        return Imported(*counts, bytes(ffi.buffer(waiting, size)), entries)

    def _set_closing(self, word: int) -> None:
        self._memory.write(_SYMBOL, 4 * PIN_CLOSING_AT, bytearray(word.to_bytes(8, "little")))

    def _end(self, number: int, copy: bytearray, is_idle: bool) -> bool:
        """An idle pin stays if it was used since the copy; see wv_pin_refresh() in microc/."""
        at, tail = 4 * self.control.entries + number * _PIN_BYTES, copy[_TAIL_AT:]
        if is_idle:
            self._set_closing(at // 4)
            if self._read(at + _TAIL_AT, _TAIL.size) != tail:
                return False
        state = _TAIL.unpack(tail)[1] & ~(1 << PIN_LIVE.shift)
        self._memory.write(_SYMBOL, at + _TAIL_AT, bytearray(_TAIL.pack(0, state)))
        inbound = PIN_INBOUND.unpack(state)
        share = PIN_SHARES_AT - PIN_LEDGER_AT + 2 * PIN_SUBSCRIBER.unpack(state)
        for count in (share + inbound, PinLedger.taken.offset // 4 + inbound):
            self._ended[count] = (self._ended[count] + 1) % 2**32
        return True

    def _grow_huge_pages(self, used: int) -> None:
        """Uses huge pages only once the entries in use span more small pages than a TLB holds."""
        done, control = self._on_huge_pages, self.control
        if isinstance(self._memory, SoftwareMemory) and used >= done + _HUGE_PAGE_PINS:
            if not done:
                self._memory.want_huge_pages(_SYMBOL, 0, 4 * control.ring)
            start = 4 * control.entries + done * _PIN_BYTES
            self._memory.want_huge_pages(_SYMBOL, start, (used - done) * _PIN_BYTES)
            self._on_huge_pages = used

    def _give_back(self, numbers: "array[int]") -> None:
        """Returns entries to the free ring. Writes are 64-bit, so an odd last one is repeated."""
        control, pending = self.control, self._odd_return + numbers
        if not numbers:
            return
        at = control.returned & ~1 & control.ring_mask
        self._odd_return = pending[len(pending) & ~1 :]
        if self._odd_return:
            after = control.ring + (at + len(pending) - 1 & control.ring_mask)
            pending.append(array("I", self._read(4 * after, 8))[1])
        before_wrap = control.ring_mask + 1 - at
        for start, words in ((at, pending[:before_wrap]), (0, pending[before_wrap:])):
            if words:
                self._memory.write(_SYMBOL, 4 * (control.ring + start), bytearray(words))
        control.returned += len(numbers)
        self.publish()
        self._memory.write(_SYMBOL, 4 * (PIN_LEDGER_AT + PIN_ENDED_OFFSET), bytearray(self._ended))


def switch_off(registers: Registers) -> None:
    if registers.control.pin_words:
        registers.memory.write(_SYMBOL, PinControl.mode.offset, bytearray(8))
