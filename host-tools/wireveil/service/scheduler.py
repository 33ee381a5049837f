"""Carries a change of mapping as a rotation is carried: learn the open flows, then switch.

One change is scheduled at a time. A newer one takes its place, and whoever waited for the older
one is answered when the newer is in force.
"""

import logging
import math
from concurrent.futures import Future
from typing import Literal, NamedTuple

from wireveil.common.errors import WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.times import format_time
from wireveil.config.model import Config
from wireveil.config.prefixes import NO_PREFIXES
from wireveil.keys.keyring import Keyring
from wireveil.lispp.moves import Keyed, changed_pools, harms
from wireveil.lispp.pinning import Switch, uptime
from wireveil.service.control import absolute
from wireveil.service.dry_run import dry_run
from wireveil.service.key_manager import NO_OPTIONS, ApplyOptions, KeyManager, Rehearsal

_log = logging.getLogger(__name__)


# Whose change it is. "both" is a fleet's, while one of the operator's has still to be made too.
Author = Literal["operator", "fleet", "both"]


class Accepted(NamedTuple):
    in_force: Future[None]  # It fails if the switch is refused after all.
    warnings: list[str]


class Scheduled(NamedTuple):
    keyring: Keyring
    options: ApplyOptions
    when: float  # Unix time
    is_agreed: bool


class _Change(NamedTuple):
    rehearsal: Rehearsal
    switch: Switch
    since: float  # when the first of the changes that it has joined began to learn
    in_force: Future[None]
    author: Author


def _covers(config: Config, other: Config) -> bool:
    return not other.prefixes - config.prefixes


class Scheduler:
    def __init__(self, key_manager: KeyManager) -> None:
        self._key_manager, self._clock = key_manager, key_manager.clock
        self._change: _Change | None = None

    @property
    def newest(self) -> Keyring:
        """The configuration that is scheduled, or else the one in force."""
        return (self._change.rehearsal if self._change else self._key_manager).keyring

    @property
    def scheduled(self) -> Scheduled | None:
        if (change := self._change) is None:
            return None
        switch, rehearsal = change.switch, change.rehearsal
        when = switch.when if switch.is_agreed else self._clock.now() + switch.left(self._clock)
        return Scheduled(rehearsal.keyring, rehearsal.options, when, switch.is_agreed)

    def submit(
        self,
        keyring: Keyring,
        options: ApplyOptions = NO_OPTIONS,
        at: int | None = None,
        author: Author = "operator",
    ) -> Accepted:
        """`at` is a Unix second agreed with other sites. If it raises, nothing has changed.

        A fleet's member submits again what it displaces, and what of its own was displaced.
        """
        manager, earlier = self._key_manager, self._change
        rehearsal, old, new = self._rehearse(keyring, options, at)
        warnings = harms(old, new, keeps_pins=rehearsal.keeps_pins)
        if (
            earlier
            and earlier.switch.is_agreed
            and author == "operator"
            and earlier.author != "fleet"
        ):
            warnings.append(
                f"this replaces the change that was scheduled for {self._time(earlier)}"
            )
        is_carried = rehearsal.keeps_pins and not options.reset_clock and changed_pools(old, new)
        learns = keyring.config.pins.learn_ms / 1000 if is_carried else 0
        in_force = earlier.in_force if earlier else Future()
        if at is None and not learns:
            manager.carry_out(rehearsal)
            self._change = None
            in_force.set_result(None)
        else:
            manager.watch(keyring.config.prefixes if learns else NO_PREFIXES)
            now = uptime(self._clock)
            switch, since = Switch(now + learns, learns, is_agreed=False), now
            if at is not None:
                switch = Switch(at, learns, is_agreed=True)
            elif earlier and not earlier.switch.is_agreed:
                # Every pool's flows are being learned already. Only a new prefix needs more time.
                since, is_known = earlier.since, _covers(self.newest.config, keyring.config)
                when = earlier.switch.when if is_known else since + 2 * learns
                switch = switch._replace(when=min(switch.when, when))
            self._change = _Change(rehearsal, switch, since, in_force, author)
            manager.expect(switch)
            if since == now:
                _log.info("%s is scheduled for %s", keyring.config.path, self._time(self._change))
        for warning in warnings:
            _log.warning("warning: %s", warning)
        return Accepted(in_force, warnings)

    def cancel(self) -> None:
        if change := self._change:
            self._change = None
            self._key_manager.expect(None)
            change.in_force.set_result(None)

    def try_out(self, keyring: Keyring, options: ApplyOptions) -> tuple[bool, list[str]]:
        """Whether it would learn flows first, and its warnings. Raises as `submit` would."""
        rehearsal, old, new = self._rehearse(keyring, options, None)
        learns = rehearsal.keeps_pins and bool(changed_pools(old, new))
        return learns, harms(old, new, keeps_pins=rehearsal.keeps_pins)

    def dry_run(self, keyring: Keyring, options: ApplyOptions, at: int | None) -> Message:
        rehearsal, old, new = self._rehearse(keyring, options, at)
        return dry_run(old, new, keeps_pins=rehearsal.keeps_pins)

    def _rehearse(
        self, keyring: Keyring, options: ApplyOptions, at: int | None
    ) -> tuple[Rehearsal, Keyed, Keyed]:
        """Returns it, the mapping in force, and the new one."""
        # Pools that the scheduled change was allowed to drop need no second confirmation.
        if self._change and self._change.rehearsal.options.drop_pools:
            is_confirmed = options.drop_pools or _covers(keyring.config, self.newest.config)
            options = options._replace(drop_pools=is_confirmed)
        rehearsal = self._key_manager.rehearse(keyring, options, at)
        return rehearsal, self._key_manager.keyed(at), Keyed(keyring, rehearsal.contents.epoch)

    def learning_left(self) -> float:
        """The seconds for which a change may still join one that is learning."""
        switch = self._change and self._change.switch
        return switch.left(self._clock) if switch and not switch.is_agreed else 0

    def tick(self) -> float:
        """Switches if it is time. Returns the seconds until it must be called again."""
        if (change := self._change) is None:
            return math.inf
        if (left := change.switch.left(self._clock)) > 0:
            return left
        self._change = None
        try:
            self._key_manager.carry_out(change.rehearsal, guarded=change.switch.is_agreed)
        except (WireveilError, OSError) as error:
            change.in_force.set_exception(error)
            self._key_manager.expect(None)
        else:
            change.in_force.set_result(None)
        return 0

    def _time(self, change: _Change) -> str:
        return format_time(round(self._clock.now() + change.switch.left(self._clock)))

    def status(self) -> Message | None:
        change = self._change
        return change and {
            "config": absolute(self.newest.config.path),
            "at": self._time(change),
            "is_agreed": change.switch.is_agreed,
            "is_the_fleets": change.author == "fleet",
        }
