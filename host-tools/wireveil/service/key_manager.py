"""Keeps a live device's keys in step with the clock, and the archive in step with the device.

Writing the generation commits a change. Every step that can refuse the change comes before that
write, and every step after it is retried until it succeeds.
"""

import logging
from contextlib import suppress
from typing import Any, NamedTuple

from wireveil.common.clock import Clock
from wireveil.common.errors import WireveilError
from wireveil.common.times import EARLIEST, LATEST, Epoch, format_time
from wireveil.config.own_files import archive_directory
from wireveil.config.prefixes import NO_PREFIXES, PrefixSet
from wireveil.device.bank import BankContents
from wireveil.device.card.name import is_card
from wireveil.device.module import Module, Part, add_parts, build_bank, modules_of
from wireveil.device.registers import DRAIN_SECONDS, STUCK, Registers
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.archive.recorder import BoxName, OpenPeriod, Recorder
from wireveil.lispp.fingerprint import fingerprint
from wireveil.lispp.moves import Keyed
from wireveil.lispp.pin_table import PinTable
from wireveil.lispp.pinning import Pinning, Switch
from wireveil.lispp.pool_guard import PoolGuard

_log = logging.getLogger(__name__)

# The next epoch is staged this early, so that the change itself is one write.
_LEAD_SECONDS = 10.0
# A rotation that is already this late can afford to log displaced flows first.
_LATE_SECONDS = 0.1
# A worker leaves the old bank within a burst, unless it has lost its core for a moment.
_USUAL_DRAIN_SECONDS = 0.2
_BRIEF_WAIT_SECONDS = 0.01


class ApplyOptions(NamedTuple):
    drop_pools: bool = False  # The operator means to stop protecting some.
    reset_clock: bool = False  # The clock is right, even if it is before the keys in force.


NO_OPTIONS = ApplyOptions()


class Rehearsal(NamedTuple):
    """A configuration that the device can hold, built ahead so that its switch is on time."""

    keyring: Keyring
    options: ApplyOptions
    contents: BankContents
    registers: Registers  # that it was built for
    keeps_pins: bool


def build_ahead(registers: Registers, keyring: Keyring, pins: int) -> BankContents:
    """The slow part of a start that needs no file, for a new device that will get so many pins."""
    contents = build_bank(keyring, int(Clock().now()), registers.control)
    registers.stage(contents)  # Memory is slowest when it is first touched.
    if pins:
        PinTable.reserve(registers, keyring.config.pins.flows, pins)
    return contents


class KeyManager:
    def __init__(
        self,
        registers: Registers,
        keyring: Keyring,
        clock: Clock,
        name: BoxName,
        *,
        attended: bool = True,
        options: ApplyOptions = NO_OPTIONS,
        built: BankContents | None = None,
    ) -> None:
        """If it is not `attended`, `tick` will never be called. `built` is from `build_ahead`."""
        self._registers, self.clock, self._name = registers, clock, name
        self._recorder = Recorder(Archive(archive_directory(keyring.config)), name, clock)
        self._recorder.resume_card_period(registers.generation)
        self._pinning = Pinning(registers, self._recorder, clock, attended=attended)
        self._staged: tuple[BankContents, OpenPeriod | None] | None = None
        self._mapping: tuple[object, ...] = ()
        self._has_old_bank = self._is_behind = self._has_logged_stuck = False
        self._is_closed, self._is_starting = False, True
        self._clock_steps = 0
        self.parts: dict[type, Part] = {}
        before = self._recorder.inherited
        self._pool_guard = PoolGuard(self._recorder.archive, before, keyring.config)
        # Setting the clock back must not bring back old keys, even across a restart.
        known = (before and before.epoch, registers.epoch())
        self._latest_second = max((epoch.start for epoch in known if epoch), default=EARLIEST)
        try:
            self._pinning.recover()
            if built and not self._pinning.to_watch(keyring.config, after_switch=True):
                self.carry_out(Rehearsal(keyring, options, built, registers, keeps_pins=False))
            else:
                self.apply(keyring, options)
        except BaseException:
            self._recorder.close()
            raise
        self._is_starting = False

    def apply(self, keyring: Keyring, options: ApplyOptions = NO_OPTIONS) -> None:
        """At once, so only flows that are already pinned are carried; `Scheduler` learns first."""
        self.carry_out(self.rehearse(keyring, options))

    def rehearse(self, keyring: Keyring, options: ApplyOptions, at: int | None = None) -> Rehearsal:
        """Raises what would refuse the configuration. The device is not changed."""
        config, registers = keyring.config, self._registers
        if registers.is_open() and not options.drop_pools:
            self._pool_guard.refuse_loss(config)
        second = max(self._second(options), at or EARLIEST)
        watched = self._pinning.to_watch(config, after_switch=True)
        contents = build_bank(keyring, second, registers.control, None, watched)
        keeps_pins = self._pinning.keeps_pins(config, contents)
        return Rehearsal(keyring, options, contents, registers, keeps_pins)

    def keyed(self, at: int | None = None) -> Keyed:
        """The configuration in force, with the keys that it has now or will have then."""
        second = max(self._latest_second, int(self.clock.now()), at or EARLIEST)
        return Keyed(self.keyring, self._frozen_at(second) or self.keyring.config.epoch_at(second))

    def watch(self, prefixes: PrefixSet) -> None:
        """Lets the device learn the flows of pools that are to come."""
        before, self._pinning.coming = self._pinning.coming, prefixes
        try:
            if not self._pinning.watches(self._pinning.to_watch(self.keyring.config)):
                self._write_again()
        except BaseException:
            self._pinning.coming = before
            raise

    def expect(self, switch: Switch | None) -> None:
        """Learns flows for a switch, from the next tick on."""
        self._pinning.switch = switch
        if switch is None:
            self._pinning.coming = NO_PREFIXES

    def carry_out(self, rehearsal: Rehearsal, *, guarded: bool = False) -> None:
        """If it raises, the old configuration is still running."""
        keyring, options, contents, registers, _ = rehearsal
        second = self._second(options)
        if registers is not self._registers or not contents.first <= second < contents.end:
            contents = self.rehearse(keyring, options).contents
        self._write(keyring, contents, guarded=guarded)
        self._latest_second = second
        self.expect(None)
        self._clock_steps *= not options.reset_clock
        self._pool_guard.take(keyring.config, confirmed=options.drop_pools)
        self._after_flip()

    def _second(self, options: ApplyOptions = NO_OPTIONS) -> int:
        """The one whose keys a new bank gets."""
        self._follow_clock()
        second = int(self.clock.now())
        return second if options.reset_clock else max(self._latest_second, second)

    def _build(self, second: int) -> BankContents:
        """A bank for the configuration in force."""
        frozen, watched = self._frozen_at(second), self._pinning.to_watch(self.keyring.config)
        return build_bank(self.keyring, second, self._registers.control, frozen, watched)

    def _write_again(self) -> None:
        second = self._second()
        self._write(self.keyring, self._build(second))
        self._latest_second = second
        self._after_flip()

    def _write(self, keyring: Keyring, contents: BankContents, *, guarded: bool = False) -> None:
        config = keyring.config
        if not self._retire_old_bank(DRAIN_SECONDS):
            raise WireveilError(STUCK)
        add_parts(self.parts, self._registers, config, live=True)
        self._unstage()
        recorder, archive = self._recorder, Archive(archive_directory(config))
        if archive.directory.resolve() != recorder.archive.directory.resolve():
            if not recorder.archive.directory.exists():
                recorder.close()  # It was moved, so this run's lock is in the new place.
            recorder = Recorder(archive, self._name, self.clock)
        self._pinning.stamp(keyring, contents)
        mapping = self._mapping_of(keyring, contents)
        is_same = mapping == self._mapping and recorder is self._recorder
        is_same = is_same and self._pinning.keeps_table(config, contents)
        try:
            for part in self.parts.values():
                part.stage(keyring)
                part.mark(contents)
            self._registers.stage(contents)
            self._pinning.log_period()
            if not is_same:
                self._pinning.prepare(keyring, contents)
            has_pins = self._pinning.is_wanted_by(contents)
            period = recorder.intend(keyring, contents.epoch, has_pins=has_pins, keeps_log=is_same)
            self._staged = contents, period
            if self._pinning.rebuilds_table(config, contents) and self._registers.is_open():
                # Without its pins, a packet could reach the wrong subscriber. So all are dropped.
                self._is_closed = True
                self._registers.load(BankContents(self._registers.control))
                self._registers.stage(contents)
            self._pinning.log_displaced()
            self._flip(keyring, recorder, keeps_log=is_same, guarded=guarded)
        except BaseException:
            for part in self.parts.values():
                part.abandon()
            self._unstage(recorder)
            if recorder is not self._recorder:
                recorder.close()
            raise

    def _mapping_of(self, keyring: Keyring, contents: BankContents) -> tuple[object, ...]:
        """While this stays the same, so does every flow's endpoint."""
        has_pins = self._pinning.is_wanted_by(contents)
        return fingerprint(keyring, contents.epoch, has_pins), contents.header.pin_ages

    def _unstage(self, recorder: Recorder | None = None) -> None:
        if self._staged and self._staged[1]:
            (recorder or self._recorder).withdraw(self._staged[1])
        self._pinning.abandon()
        self._staged = None

    def _flip(
        self,
        keyring: Keyring,
        recorder: Recorder,
        *,
        keeps_log: bool,
        rotates: bool = False,
        guarded: bool = False,
    ) -> None:
        """Commits what is staged. If it raises, the device may or may not have taken it."""
        assert self._staged
        (contents, period), registers = self._staged, self._registers
        if not keeps_log:
            self._pinning.before_flip(keyring.config, contents, rotates=rotates)
        generation, start = registers.generation, self.clock.now()
        try:
            registers.flip()
            registers.wait_for_spare(_USUAL_DRAIN_SECONDS)
            end, generation = self.clock.now(), registers.generation
            self._pinning.log_displaced(contents)
        except BaseException:
            self._staged = None
            if period:
                recorder.doubt(period)
            raise
        self._staged, self._has_old_bank, self.generation = None, True, generation
        self._is_closed = False
        if recorder is not self._recorder:
            if self._recorder.archive.directory.exists():
                self._recorder.end(end, moved_to=str(keyring.config.path))
            self._recorder.close()
            self._recorder = self._pinning.recorder = recorder
        if period:
            recorder.commit(period, start, end, generation)
        # Do not keep `contents` itself, which holds keys.
        self.keyring, self._mapping = keyring, self._mapping_of(keyring, contents)
        self._epoch, self._end, self._engines = contents.epoch, contents.end, contents.engines
        self._pinning.begin(
            keyring, contents, start, keeps_log=keeps_log, guarded=rotates or guarded
        )

    def _after_flip(self) -> None:
        self._forget()
        with suppress(WireveilError):  # `tick` will retry.
            if not self._is_starting:  # Forwarding need not wait for the log of restored pins.
                self._pinning.log_period()
            self._retire_old_bank(_BRIEF_WAIT_SECONDS)
        self._recorder.extend(self._pinning.logged_until())

    def _retire_old_bank(self, timeout: float) -> bool:
        """Returns whether the spare bank is free."""
        if not self._registers.wait_for_spare(timeout):
            if not self._has_logged_stuck:
                _log.error(
                    "%s; until it leaves, old keys stay in memory and none can follow", STUCK
                )
            self._has_logged_stuck = True
            return False
        if self._has_old_bank:
            self._registers.erase_spare()
            for part in self.parts.values():
                part.commit()
            self._pinning.after_drain()
        self._has_old_bank = self._has_logged_stuck = False
        return True

    @property
    def pinning(self) -> Pinning:
        return self._pinning

    @property
    def keys_expire(self) -> bool:
        return self._end < LATEST

    def move_to(self, registers: Registers) -> None:
        """Keys a device whose firmware has been loaded again."""
        self._registers = registers
        self._pinning.move_to(registers)
        for part in self.parts.values():
            if self._has_old_bank:
                part.commit()
            part.move_to(registers)
        self._has_old_bank = False
        self._write_again()

    def tick(self) -> float:
        """Rotates if it is time. Returns the seconds until it must be called again."""
        self._follow_clock()
        now = self.clock.now()
        if is_free := self._retire_old_bank(_BRIEF_WAIT_SECONDS):
            if self._is_closed:  # for a change that then failed
                self._write_again()
                return 0
            if now >= self._end:
                self._advance(now)
                return 0
            if now >= self._end - _LEAD_SECONDS and self._staged is None:
                self._stage(self._end)
                return 0
        self._watch_clock(now)
        epoch = self._epoch
        rotation = (
            epoch.end if epoch and self.keyring.covers(epoch.end) and now < epoch.end else None
        )
        waits = (
            self._pinning.tick(now, rotation),
            *(part.tick(now) for part in self.parts.values()),
            self._end - now if is_free else _USUAL_DRAIN_SECONDS,
        )
        self._recorder.extend(self._pinning.logged_until())
        # Wake at each whole second, so that the archive promptly covers the one before.
        return min(1 - now % 1, *(wait for wait in waits if wait is not None))

    def _frozen_at(self, second: int) -> Epoch | None:
        """The epoch to stay on, if the seed has no keys for that second."""
        return None if self.keyring.covers(second) else self._epoch

    def _stage(self, second: int) -> BankContents:
        if self._staged is None or not self._staged[0].first <= second < self._staged[0].end:
            self._unstage()
            contents, period = self._build(second), None
            self._pinning.stamp(self.keyring, contents)
            for part in self.parts.values():
                part.mark(contents)
            self._registers.stage(contents)
            if contents.epoch != self._epoch:
                self._pinning.prepare(self.keyring, contents, rotates=True)
                has_pins = self._pinning.is_wanted_by(contents)
                period = self._recorder.intend_rotation(contents.epoch, second, has_pins=has_pins)
            self._staged = contents, period
        return self._staged[0]

    def _advance(self, now: float) -> None:
        self._latest_second = int(now)
        old, epoch = self._epoch, self._stage(self._latest_second).epoch
        if now > self._end + _LATE_SECONDS:
            self._pinning.log_displaced()
        self._flip(self.keyring, self._recorder, keeps_log=epoch == old, rotates=epoch != old)
        self._after_flip()
        if epoch and epoch != old:
            _log.info("new keys, until %s", format_time(epoch.end))
        elif old and now >= old.end:
            _log.error("the seed has run out, so the last keys stay; apply one that goes further")

    def _follow_clock(self) -> None:
        if not (step := self.clock.step()):
            return
        self._unstage()
        self._pinning.log_displaced()
        self.clock.follow(step)
        self._recorder.follow_clock()
        self._pinning.follow_clock()
        self._clock_steps += 1
        _log.warning(
            "warning: the clock was stepped by %+.2f s, so look-ups allow for both settings; "
            "once it is right, run `wireveil reset-clock`",
            step,
        )

    def _watch_clock(self, now: float) -> None:
        is_behind = bool(self._epoch and now < self._epoch.start)
        if is_behind and not self._is_behind:
            assert self._epoch
            _log.warning(
                "warning: the clock is behind keys that were already in force; they stay until %s, "
                "or until `wireveil reset-clock`",
                format_time(self._epoch.end),
            )
        self._is_behind = is_behind

    def _forget(self) -> None:
        try:
            if self._epoch:
                self.keyring.forget_before(self._epoch)
        except (OSError, ValueError) as error:
            self._recorder.failures += 1
            _log.error("cannot drop past epochs from the seed's file: %s", error)

    def close(self) -> None:
        """By now a software NIC has stopped, but a card keeps forwarding."""
        outlives_host = is_card(self._name.device)
        self._unstage()
        with suppress(WireveilError):
            self._pinning.close()
            self._retire_old_bank(DRAIN_SECONDS * outlives_host)
            self._recorder.extend(self._pinning.logged_until())
        if not outlives_host:
            self._recorder.end(self.clock.now())
        self._recorder.close()
        for part in self.parts.values():
            part.close()

    def status(self) -> dict[str, Any]:
        config, seed = self.keyring.config, self.keyring.seed
        pools = [
            {
                "pool": str(pool.prefix),
                "mapping": pool.mapping,
                "cipher": pool.cipher,
                "engine": self._engines[str(pool.prefix)],
            }
            for pool in config.pools
        ]
        reporters: list[Module | Part] = [*modules_of(config), *self.parts.values()]
        last = config.keys.epoch_at(seed.end - 1) if seed and seed.end else None
        return {
            "box": self._recorder.box,
            "pools": pools,
            "lost_pools": [str(network) for network in self._pool_guard.lost],
            "aes_rounds": config.aes_rounds,
            "fingerprint": self._mapping[0],
            "seed": seed and seed.identity,
            "keys_until": last and format_time(last.end),
            "old_keys_erased": not self._has_old_bank,
            "clock_is_behind": bool(self._epoch and self.clock.now() < self._epoch.start),
            "clock_steps": self._clock_steps,
            "pins": self._pinning.status(),
            "write_failures": self._recorder.failures + self._pinning.copies.failures,
            **self._registers.status(),
            **{key: value for each in reporters for key, value in each.status().items()},
        }
