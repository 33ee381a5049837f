"""Decides when a live device learns flows, guards a switch, and logs and ends its pins.

A table outlives a run, a firmware and a change of its size in one way: its pins are exported, and
imported while the device is closed. A peer's pins are imported too, while it forwards.
"""

import logging
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from wireveil.common.clock import Clock
from wireveil.common.endpoint import address_words
from wireveil.config.model import Config
from wireveil.config.prefixes import NO_PREFIXES, PrefixSet
from wireveil.device.bank import BankContents
from wireveil.device.offline import OfflineDevice
from wireveil.device.registers import Registers
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.recorder import Recorder
from wireveil.lispp.fingerprint import lasting_fingerprint
from wireveil.lispp.moves import pools_alone
from wireveil.lispp.pin_ages import PinAges
from wireveil.lispp.pin_copies import PinCopies
from wireveil.lispp.pin_file import path_of, read_pins
from wireveil.lispp.pin_stream import Batch, Terms, prefix_set
from wireveil.lispp.pin_table import Imported, PinTable, Records, fitting_capacity, switch_off
from wireveil_tables.pins import PinKind, PinMode

_log = logging.getLogger(__name__)

# RFC 5382 REQ-5, RFC 4787 REQ-5 and RFC 5508 REQ-2. Established TCP uses pins.idle.
_IDLE_SECONDS = {PinKind.TCP_BRIEF: 240, PinKind.UDP: 300, PinKind.ECHO: 60, PinKind.DNS: 10}
# The table's clock moves only at a tick, about once a second.
_SLACK_SECONDS = 2
# A sweep takes at most about a twentieth of the host's time, and comes at most once a second.
_SWEEP_PAUSE_FACTOR = 20
# A packet that was mapped just before a pin arrived may leave this much later.
_IN_FLIGHT_SECONDS = 0.1


def uptime(clock: Clock) -> float:
    return clock.now() - clock.setting.offset


class Switch(NamedTuple):
    """A change of configuration that is to come."""

    when: float  # Unix time if it `is_agreed`, and otherwise uptime, which no step disturbs
    learns: float  # for at least so many seconds before; 0 if it moves nobody
    is_agreed: bool  # Other sites switch at the same time, so it has a guard.

    def left(self, clock: Clock) -> float:
        return self.when - (clock.now() if self.is_agreed else uptime(clock))


def _subscriber_mask(config: Config) -> int:
    """All IPv6 pools share one mask: that of the largest delegation."""
    sixes = [pool for pool in config.pools if pool.prefix.network.version == 6]
    return (1 << 128) - (1 << 128 - min((pool.owner_length for pool in sixes), default=128))


def _idle_seconds(config: Config) -> dict[PinKind, int]:
    idle = int(config.pins.idle)
    return {kind: min(idle, _IDLE_SECONDS.get(kind, idle)) for kind in PinKind}


def _set_limits(table: PinTable, config: Config) -> None:
    control = table.control
    control.share = config.pins.per_subscriber
    control.subscriber_mask[:] = address_words(_subscriber_mask(config))
    for kind, seconds in _idle_seconds(config).items():
        control.idle_seconds[kind] = seconds


class Pinning:
    """On any failure it falls back to the hard cut: a change without pins."""

    def __init__(
        self, registers: Registers, recorder: Recorder, clock: Clock, *, attended: bool
    ) -> None:
        """A device that is not `attended` will have no tick, and so no pins."""
        self._registers, self.recorder, self._attended = registers, recorder, attended
        self._wall = clock
        self._table: PinTable | None = None
        # For the next flip: a table that no period's log has yet, or pins that no table has.
        self._next_table: PinTable | None = None
        self._saved: Batch | None = None
        self.copies = PinCopies(clock)
        self._waiting: list[tuple[bytes, int]] = []  # a peer's records, and their ages
        self._adopted_at = self._zero = 0
        self._config: Config | None = None  # if the period in force wants a table
        self._rules: OfflineDevice | None = None  # for the sweep that begins a period's log
        self._pin_ages = PinAges()
        self.switch: Switch | None = None
        self.coming = NO_PREFIXES  # the prefixes of that switch's pools
        self._prefixes = NO_PREFIXES  # of the pools in force
        self._watched = NO_PREFIXES  # in the bank in force
        self._former = NO_PREFIXES  # in no pool now, though a pin may have an end there
        self._has_overrides = False
        self._is_period_logged = True
        self._is_usable = True  # False from when the table is switched off until the next flip.
        self._idle: dict[PinKind, int] = {}
        self._guard = self._guard_until = self._logged_until = 0.0
        self._ages = self._alive = self._pinned = 0
        self._clock = self._now = self._swept_at = self._sweep_due = self._sweep_seconds = 0.0

    def move_to(self, registers: Registers) -> None:
        self.copies.discard_table()
        self._registers, self._table, self._next_table, self._config = registers, None, None, None
        self._former, self._has_overrides = NO_PREFIXES, False
        self.recover()

    def recover(self) -> None:
        """Reads this box's record, so that the next flip brings its pins back."""
        registers = self._registers
        saved = read_pins(self._record_path(), self._wall) if self._attended else None
        self._saved = saved if saved and saved.records else None
        if saved is None:
            return
        self._pin_ages = saved.terms.ages
        # A card that went on forwarding has the same pins, and knows of their later packets.
        if registers.is_open() and registers.header().pin_ages == self._pin_ages.word:
            self._next_table = PinTable.in_use(registers)
        if self._next_table:
            self._saved, self._clock, self._now = None, self._next_table.control.second, 0
            self._ages = self._pin_ages.word
        if self._has_pins():
            self._former = prefix_set(saved.terms.prefixes + saved.terms.former)

    def _record_path(self) -> Path:
        return path_of(self.recorder.archive.directory, self.recorder.box)

    def _has_pins(self) -> bool:
        return bool(self._saved or self._next_table or (self._table and self._table.control.mode))

    def is_wanted_by(self, contents: BankContents) -> bool:
        return self._attended and bool(contents.header.pin_ages)

    def _capacity_for(self, config: Config, contents: BankContents) -> int:
        return self.is_wanted_by(contents) and fitting_capacity(self._registers, config.pins.flows)

    def keeps_table(self, config: Config, contents: BankContents) -> bool:
        capacity = self._table.control.capacity if self._table else 0
        return bool(self._capacity_for(config, contents) == capacity)

    def keeps_pins(self, config: Config, contents: BankContents) -> bool:
        return self._table is not None and bool(self._capacity_for(config, contents))

    def rebuilds_table(self, config: Config, contents: BankContents) -> bool:
        """If so, the device must be closed before the flip."""
        table, capacity = self._table or self._next_table, self._capacity_for(config, contents)
        is_kept = table and table.control.capacity == capacity
        return bool(capacity and self._has_pins() and not is_kept)

    def to_watch(self, config: Config, *, after_switch: bool = False) -> PrefixSet:
        """For a new bank: prefixes that are in none of its pools, but may have pins or need them.

        A pool that is about to be added is watched so that its open flows are learned, and one
        that was removed for as long as a pin has an end in it.
        """
        if self._table is None and not self._has_pins():
            return NO_PREFIXES
        coming = NO_PREFIXES if after_switch else self.coming
        return (self._prefixes | self._former | coming) - config.prefixes

    def watches(self, prefixes: PrefixSet) -> bool:
        return not prefixes - self._watched

    def stamp(self, keyring: Keyring, contents: BankContents) -> None:
        """Numbers a bank's keys, so that the present pins are valid under them."""
        if contents.epoch and contents.header.pin_ages:
            contents.header.pin_ages = self._pin_ages.then(keyring, contents.epoch).word

    def prepare(self, keyring: Keyring, contents: BankContents, *, rotates: bool = False) -> None:
        """For a bank with another mapping: builds what its pins will be compared with.

        That can take seconds. Nearly every pin outlives a rotation, so one seldom needs it.
        """
        self.log_period()
        is_needed = not rotates or self._has_overrides
        if self._has_pins() and is_needed and self.is_wanted_by(contents):
            assert contents.epoch
            self._rules = OfflineDevice(pools_alone(keyring), with_parts=False)
            self._rules.key_for(contents.epoch.start)

    def abandon(self) -> None:
        if self._is_period_logged:
            self._rules = None

    def before_flip(self, config: Config, contents: BankContents, *, rotates: bool) -> None:
        """Switches off a table that is to be emptied; the flip then drains its workers."""
        if self.rebuilds_table(config, contents):
            self._rebuild(config, contents)
        elif not self.is_wanted_by(contents):
            self._next_table = self._saved = None
        table = self._table or self._next_table
        if table is None:
            switch_off(self._registers)
        elif table is self._table and not self.keeps_table(config, contents):
            self.log_displaced()
            self._stop(all_logged=True)
        elif table.control.mode and not rotates:
            # Until a sweep has shown otherwise.
            self._has_overrides = True
            table.control.mode |= PinMode.OVERRIDES
            table.publish()
        self._is_usable = True

    def _rebuild(self, config: Config, contents: BankContents) -> None:
        self.log_displaced()
        self._advance(self._wall.now())
        if old := self._table or self._next_table:
            second = self._zero + old.control.second
            records = old.export(range(old.entries_used()), second)
            self._saved, heard = Batch(self.copies.terms, second, records, is_whole=True), 0
        else:
            heard = self._saved.second if self._saved else 0
        self._table = self._next_table = None
        self.copies.discard_table()
        if self._saved is None:  # They could not be logged.
            return
        capacity, second = self._capacity_for(config, contents), int(self._clock)
        table, ages = PinTable.empty(self._registers, capacity, second), contents.header.pin_ages
        _set_limits(table, config)
        imported = table.fill(self._saved.records, self._zero + second, ages, ages, heard)
        table.control.mode = PinMode.ON
        self._next_table, self._saved = table, None
        if imported.added:
            _log.info("carried over %s pins", f"{imported.added:,}")
        if imported.without_room:
            _log.warning(
                "warning: %s pins exceed pins.flows or pins.per_subscriber, so their connections "
                "may break",
                f"{imported.without_room:,}",
            )

    def log_displaced(self, flipped_to: BankContents | None = None) -> None:
        """Logs the flows displaced since the last sweep, while the period's log is still open."""
        if flipped_to:
            self._ages = flipped_to.header.pin_ages
        if self._table and (self._table.has_unlisted() or not self._is_period_logged):
            self._sweep()

    def begin(
        self,
        keyring: Keyring,
        contents: BankContents,
        start: float,
        *,
        keeps_log: bool,
        guarded: bool,
    ) -> None:
        """After a flip. It does not touch the device, and so cannot fail."""
        config = keyring.config
        if contents.epoch:
            self._pin_ages = self._pin_ages.then(keyring, contents.epoch)
        self._prefixes, self._watched = config.prefixes, PrefixSet.of(contents.watched)
        self._config = config if self.is_wanted_by(contents) and self._is_usable else None
        self._ages = contents.header.pin_ages
        self._idle = _idle_seconds(config)
        self._guard = min(config.pins.guard_ms / 1000, config.keys.rotate / 4)
        if self._next_table:
            self._table, self._next_table, self._alive = self._next_table, None, 1
        if self._table:
            _set_limits(self._table, config)
        if guarded:
            self._guard_until = start + self._guard
        if not keeps_log:
            self._former = self._watched if self._has_overrides else NO_PREFIXES
            self._is_period_logged, self._logged_until = self._table is None, start
        self._waiting.clear()
        seed, prefixes = keyring.seed and keyring.seed.identity, tuple(map(str, self._prefixes))
        fingerprint, ages = lasting_fingerprint(keyring), self._pin_ages
        self.copies.terms = Terms(seed, fingerprint, ages=ages, prefixes=prefixes)
        self._update_copies()
        if self._config is None:
            self.copies.discard()

    def _update_copies(self) -> None:
        former, has_pins = tuple(map(str, self._former)), self._config is not None
        terms = self.copies.terms
        if (terms.has_pins, terms.former) != (has_pins, former):  # New terms parse every prefix.
            self.copies.terms = replace(terms, has_pins=has_pins, former=former)
        self.copies.follow(self._table, self._zero, self._record_path())

    def after_drain(self) -> None:
        if self._config and self._table is None:
            capacity = fitting_capacity(self._registers, self._config.pins.flows)
            self._table = PinTable.empty(self._registers, capacity, int(self._clock))
            _set_limits(self._table, self._config)

    def _advance(self, now: float) -> None:
        """The table's clock, which no step of the system's disturbs."""
        if self._now:
            self._clock += max(0, now - self._now)
        else:
            self._zero = round(now - self._clock)
        self._now = now
        if self._table:
            self._table.control.second = int(self._clock)

    def expect_pins_in(self, prefixes: tuple[str, ...]) -> None:
        """A peer's pins may have an end in these, which are in no pool now."""
        self._former |= prefix_set(prefixes)

    def adopt(self, keyring: Keyring, batch: Batch) -> Imported | None:
        """Adds a peer's pins, which are on the same terms. None if there is no table for them."""
        self.log_period()
        if not (self._table and self._pin_ages.epoch):
            return None
        self._advance(self._wall.now())
        return self._adopt(batch.records, batch.terms.ages.then(keyring, self._pin_ages.epoch).word)

    def _adopt(self, records: Records, their_ages: int) -> Imported:
        assert self._table
        control = self._table.control
        imported = self._table.adopt(records, self._zero + control.second, self._ages, their_ages)
        if imported.waiting:
            self._waiting.append((imported.waiting, their_ages))
        if imported.added:
            self._alive += imported.added
            self._has_overrides |= bool(imported.overriding)
            control.mode |= PinMode.ON | PinMode.OVERRIDES * self._has_overrides
            self._table.publish()
        if imported.unlogged:
            self._adopted_at = int(self._wall.now() + _IN_FLIGHT_SECONDS)
        return imported

    def lose_peer(self, silent_seconds: float) -> None:
        """It may have seen packets that it had not yet told of, so its pins get that long more."""
        if self._table:
            self._table.losses.append(int(self._clock - silent_seconds) % 2**32)

    def log_period(self) -> None:
        """Every pin that lives on into a new period goes into that period's log."""
        if self._table and not self._is_period_logged:
            self._sweep()

    def follow_clock(self) -> None:
        """A step of the clock begins a new period, and must not count as idle time."""
        self._now = self._guard_until = 0
        self._is_period_logged, self._logged_until = self._table is None, self._wall.now()

    def logged_until(self) -> float:
        """The time before which every pin that changed a flow's endpoint is in the log."""
        now = self._wall.now()
        if self._table is None or (self._is_period_logged and not self._table.has_unlisted()):
            self._logged_until = now
        return self._logged_until

    def tick(self, now: float, rotation: int | None) -> float:
        """`rotation` is when the next one is. Returns the seconds until it must be called again."""
        to_rotation = math.inf if rotation is None else rotation - now
        switch = self.switch if self.switch and self.switch.learns else None
        to_switch = switch.left(self._wall) if switch else math.inf
        left = min(to_rotation, to_switch if switch and switch.is_agreed else math.inf)
        self._advance(now)
        self._update_copies()
        if self._table is None:
            return math.inf
        control = self._table.control
        has_displaced = self._table.has_unlisted() and int(now) > self._swept_at
        is_due = control.mode and (now >= self._sweep_due or has_displaced)
        # The guard must begin and end on time.
        has_time = not 0 <= left - self._guard <= 2 * self._sweep_seconds
        if (is_due and has_time) or not self._is_period_logged:
            self._sweep()
            self._after_sweep()
            return 0
        learning = self._kinds_that_last(to_rotation)
        if switch and (
            kinds := self._kinds_that_last(0 if to_switch <= switch.learns else to_switch)
        ):
            learning |= kinds | PinMode.LEARN_PASSING
        guards = left <= self._guard or 0 < self._guard_until - now <= self._guard
        # The last sweep did not count the flows that were learned since.
        self._alive = self._alive or int(bool(control.mode & PinMode.ON - 1))
        is_on = bool(learning or guards or self._alive)
        if not is_on:
            self._former, self._has_overrides = NO_PREFIXES, False
        # The guard of a switch also holds the flows that now pass.
        kept = control.mode & PinMode.OVERRIDES * guards
        overrides = bool(self._has_overrides or learning & PinMode.LEARN_PASSING or kept)
        control.mode = learning | PinMode.GUARD * guards | PinMode.ON * is_on
        control.mode |= PinMode.OVERRIDES * overrides
        self._table.publish()
        edges = left - self._guard, self._guard_until - now
        return min(self.copies.save(), *(wait for wait in edges if wait > 0), math.inf)

    def _after_sweep(self) -> None:
        """It has ended the pins that were in the way of a peer's."""
        waiting, self._waiting = self._waiting, []
        for records, their_ages in waiting if self._table else ():
            self._adopt(records, their_ages)

    def _kinds_that_last(self, seconds: float) -> int:
        """A bit for each kind of flow that may be silent for so long, and still be open."""
        return sum(1 << k for k, idle in self._idle.items() if seconds <= idle + _SLACK_SECONDS)

    def _sweep(self) -> None:
        assert self._table
        started, now, list_all = time.monotonic(), self._wall.now(), not self._is_period_logged
        since, log = int(self._logged_until), self.recorder.log_pins
        rules = self._rules.address if self._rules and list_all else None
        # Since an import changed the mapping, a pin's endpoint may have been another flow's.
        doubt = 0 if list_all else max(0, self._adopted_at + 1 - since)
        try:
            swept = self._table.sweep(
                self._ages, since, self._wall.now, log, list_all=list_all, rules=rules, doubt=doubt
            )
        except OSError as error:
            _log.error(
                "cannot log the pins in %s (%s), so they are dropped, and their connections break",
                self.recorder.archive.directory,
                error.strerror,
            )
            self._stop(all_logged=False)
            return
        self._alive, self._pinned = swept.alive, swept.pinned
        self._swept_at = self._logged_until = now
        self.copies.collect()
        if rules:
            self._has_overrides = bool(swept.overriding)
            self._former = self._former if swept.beyond_pools else NO_PREFIXES
        if list_all:
            self._is_period_logged, self._rules, self._adopted_at = True, None, 0
        else:
            self._sweep_seconds = time.monotonic() - started
        rest = 1 if swept.is_unfinished else _SWEEP_PAUSE_FACTOR
        self._sweep_due = now + max(1, rest * self._sweep_seconds)

    def _stop(self, *, all_logged: bool) -> None:
        with self.recorder.dropping_pins(all_logged=all_logged):
            switch_off(self._registers)
        self._table = self._config = self._rules = None
        self._former, self._has_overrides = NO_PREFIXES, False
        self._alive, self._pinned, self._is_period_logged = 0, 0, True
        self._is_usable = False
        self.copies.discard()

    def close(self) -> None:
        """A card keeps forwarding with its pins, so it must not be left guarding a switch."""
        self.log_displaced()
        if self._table:
            self._advance(self._wall.now())
            self._update_copies()
            self.copies.close()
            self._table.control.mode &= PinMode.ON | PinMode.OVERRIDES
            self._table.publish()

    def status(self) -> dict[str, Any] | None:
        if self._table is None:
            return None
        ledger, control = self._table.ledger(), self._table.control
        return {
            "flows": (sum(ledger.taken) - control.returned) % 2**32,
            "pinned": self._pinned,
            "capacity": control.capacity,
            "displacements": ledger.displacements,
            "learning": bool(control.mode & PinMode.ON - 1),
        }
