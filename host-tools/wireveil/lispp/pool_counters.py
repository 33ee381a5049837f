"""Gives each pool a ledger on a live device, and reads its counts and its active subscribers."""

import ctypes
import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from ipaddress import IPv4Network, IPv6Network
from typing import Any, NamedTuple

from wireveil.common.endpoint import address_words
from wireveil.common.errors import WireveilError
from wireveil.config.prefixes import Network
from wireveil.device.bank import BankContents
from wireveil.device.counters import Counters
from wireveil.device.registers import Registers
from wireveil.keys.keyring import Keyring
from wireveil.native import lib, pointer
from wireveil_tables.lispp import Pool, PoolTail
from wireveil_tables.pool_counters import (
    ACTIVE_SECONDS,
    CELL_BITS,
    LEDGER_CELL_WORDS,
    LEDGER_COUNTER_WORDS,
    LEDGERS,
    LedgerOwner,
    Ledgers,
    PoolCounting,
)
from wireveil_tables.registers import Feature, Stats

_COUNTING_AT = (ctypes.sizeof(Pool) + ctypes.sizeof(PoolTail)) // 4


class _Ledger(NamedTuple):
    number: int
    network: Network
    subscriber_length: int

    def counting(self) -> PoolCounting:
        width = self.network.max_prefixlen
        bits = max(0, self.subscriber_length - self.network.prefixlen)
        word, shift = divmod(width - self.subscriber_length, 32)
        words = -(-(shift + bits) // 32)
        is_exact = bits <= CELL_BITS and words <= 1
        return PoolCounting(
            counters=self.number * LEDGER_COUNTER_WORDS,
            cells=self.number * LEDGER_CELL_WORDS,
            word=word,
            shift=shift,
            mask=(1 << (bits if is_exact else CELL_BITS)) - 1,
            hashed_words=0 if is_exact else words,
        )

    @property
    def cell_bytes(self) -> int:
        return 4 * max(2, int(self.counting().mask) + 1)

    def owner(self) -> LedgerOwner:
        network = self.network
        words = address_words(int(network.network_address))
        return LedgerOwner(words, network.version, network.prefixlen, self.subscriber_length)


def _linear_count(marked: int) -> int:
    """How many subscribers would hash to that many cells (Whang and others, 1990)."""
    cells = 1 << CELL_BITS
    return round(cells * math.log(cells / max(1, cells - marked)))


class PoolCounters:
    """A `Part`. The device itself says whose each ledger is, so a card keeps its counts."""

    def __init__(self, registers: Registers) -> None:
        self._last_second: int | None = None
        self.move_to(registers)

    def move_to(self, registers: Registers) -> None:
        self._registers, self._memory = registers, registers.memory
        self._is_built = Feature.POOL_COUNTERS in Feature(registers.control.features)
        table = Ledgers()
        if self._is_built:
            table = Ledgers.from_buffer(self._memory.read("wv_ledgers", 0, ctypes.sizeof(table))[0])
        self._clock = int(table.clock)
        self._current = {ledger.network: ledger for ledger in _owned(table)}
        self._staged = self._current
        self._written = {ledger.number: ledger for ledger in self._current.values()}

    def stage(self, keyring: Keyring) -> None:
        if not self._is_built:
            return
        self._staged = staged = {}
        free = (number for number in range(1, LEDGERS) if number not in self._written)
        copies = self._copies()  # A worker that starts later has no old counts to clear.
        for pool in keyring.config.pools:
            network, length = pool.prefix.network, pool.subscriber_length
            if kept := self._current.get(network):
                staged[network] = kept._replace(subscriber_length=length)
            elif number := next(free, 0):
                staged[network] = ledger = _Ledger(number, network, length)
                self._clear_counters(ledger, copies)
                self._assign(ledger)
        if not self._clock:
            self._advance(ACTIVE_SECONDS)  # So that a cell of 0 is never recent.

    def mark(self, contents: BankContents) -> None:
        for offset, pool in contents.pools.items():
            if ledger := self._staged.get(pool.prefix.network):
                contents.set_words(offset + _COUNTING_AT, bytes(ledger.counting()))

    def commit(self) -> None:
        self._current = self._staged
        for ledger in self._current.values():
            if ledger != self._written[ledger.number]:  # Its cells now stand for other subscribers.
                self._assign(ledger)
        self._free_unused()

    def abandon(self) -> None:
        self._staged = self._current
        with suppress(WireveilError):  # The next commit tries again.
            self._free_unused()

    def _free_unused(self) -> None:
        for number in self._written.keys() - {ledger.number for ledger in self._current.values()}:
            self._write_owner(number, LedgerOwner())
            del self._written[number]

    def _assign(self, ledger: _Ledger) -> None:
        self._memory.write(
            "wv_pool_cells", 4 * ledger.counting().cells, bytearray(ledger.cell_bytes)
        )
        self._write_owner(ledger.number, ledger.owner())
        self._written[ledger.number] = ledger

    def _write_owner(self, number: int, owner: LedgerOwner) -> None:
        offset = Ledgers.owners.offset + number * ctypes.sizeof(owner)
        self._memory.write("wv_ledgers", offset, bytearray(owner))

    def tick(self, now: float) -> None:
        """The clock only goes forward, whatever the host's does."""
        second, last = int(now), self._last_second
        if self._is_built and second != last:
            self._advance(1 if last is None else min(max(1, second - last), ACTIVE_SECONDS))
        self._last_second = second

    def _advance(self, seconds: int) -> None:
        self._clock += seconds
        self._memory.write("wv_ledgers", 0, bytearray(struct.pack("<II", self._clock, 0)))

    def status(self) -> dict[str, Any]:
        """Without a clock that ticks, no subscriber would ever cease to be active."""
        if not self._is_built:
            return {"pool_counters": None}
        copies, rows = self._copies(), []
        for ledger in self._current.values():
            blocks = (self._read_counters(copy, ledger) for copy in copies)
            counters = Counters(blocks)
            rows.append(
                {
                    "pool": str(ledger.network),
                    "active_subscribers": None
                    if self._last_second is None
                    else self._active(ledger),
                    "exposed_by_rule": counters.exposed_by_rule(),
                    "counters": counters.rows(),
                }
            )
        return {"pool_counters": rows}

    def _active(self, ledger: _Ledger) -> int:
        counting = ledger.counting()
        (cells,) = self._memory.read("wv_pool_cells", 4 * counting.cells, ledger.cell_bytes)
        marked = int(
            lib.wv_count_above(pointer(cells), len(cells) // 4, self._clock - ACTIVE_SECONDS)
        )
        return _linear_count(marked) if counting.hashed_words else marked

    def _copies(self) -> list[int]:
        """Those of the counters that were ever written. Reading the rest would allocate them."""
        if self._registers.control.has_islands:
            return [0]
        totals = self._memory.read("wv_stats", Stats.counters.offset, Stats.counters.size)
        return [worker for worker, total in enumerate(totals) if total.strip(b"\0")]

    def _read_counters(self, copy: int, ledger: _Ledger) -> bytearray:
        return self._memory.read("wv_pool_counters", _offset(copy, ledger), Stats.counters.size)[0]

    def _clear_counters(self, ledger: _Ledger, copies: list[int]) -> None:
        for copy in copies:
            self._memory.write(
                "wv_pool_counters", _offset(copy, ledger), bytearray(Stats.counters.size)
            )

    def serve(self, stack: ExitStack) -> None:
        pass

    def close(self) -> None:
        pass


def _offset(copy: int, ledger: _Ledger) -> int:
    return 4 * (copy * LEDGERS + ledger.number) * LEDGER_COUNTER_WORDS


def _owned(table: Ledgers) -> Iterator[_Ledger]:
    for number, owner in enumerate(table.owners):
        if owner.version:
            family = IPv4Network if owner.version == 4 else IPv6Network
            network = family((int.from_bytes(owner.network, "little"), owner.length))
            yield _Ledger(number, network, owner.subscriber_length)
