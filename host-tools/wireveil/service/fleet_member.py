"""A running box as a site of its fleet: it stages versions, votes on them, and switches to them.

Everything here runs in the loop of `run`, and none of it waits for etcd.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol

from wireveil.common.errors import WireveilError, in_words
from wireveil.common.json_socket import Message
from wireveil.config.fleet_copy import Copy
from wireveil.config.load import parse_version
from wireveil.config.versions import Version
from wireveil.device.card.name import is_card
from wireveil.device.module import refuse
from wireveil.fleet.follower import Follower, News, Proposal
from wireveil.fleet.records import (
    REPORT_SECONDS,
    Record,
    Report,
    Standing,
    Vote,
    release,
    unseal,
)
from wireveil.keys.keyring import Keyring
from wireveil.service.drain import FLEET
from wireveil.service.key_manager import NO_OPTIONS, KeyManager
from wireveil.service.scheduler import Scheduled, Scheduler

_log = logging.getLogger(__name__)

# A version is missed once it is this late.
_GRACE_SECONDS = 1.0
# A site that has staged a version is in doubt once etcd has been silent for so long.
_SILENT_SECONDS = 2.5
_RETRY_SECONDS = 10.0


class Drain(Protocol):
    def hold(self, holder: str, cause: str) -> None: ...
    def release(self, holder: str) -> None: ...


class Device(Protocol):
    key_manager: KeyManager
    scheduler: Scheduler

    @property
    def drain(self) -> Drain | None: ...

    def admit(self, keyring: Keyring) -> None: ...


class _Refusal(NamedTuple):
    why: str
    until: float  # monotonic; it is then tried again


def _number(keyring: Keyring) -> int:
    return keyring.config.origin.version if keyring.config.origin else 0


class Member:
    def __init__(self, device: Device, status: Callable[[], Message], *, is_starting: bool) -> None:
        """For the fleet of the device's configuration. `status` is the device's."""
        self._device, self._scheduler, self._clock = (
            device,
            device.scheduler,
            device.key_manager.clock,
        )
        self._device_status, self._drain = status, device.drain
        config, at_first = device.key_manager.keyring.config, status()
        assert config.fleet
        self.settings, self._copy = config.fleet, Copy(config)
        state = self._copy.state()
        self._runnable, self._staged = state.runnable, state.staged
        # One of these may have fallen due while `run` started; it then takes effect at once.
        self._known_at_start = state.runnable if is_starting else ()
        self._record = unseal(state.record, state.fleet)
        self._stored: object = (self._runnable, self._record, self._staged)
        self._disk_problem: str | None = None
        self._refusals: dict[int, _Refusal] = {}
        self._voted: Proposal | None = None
        self._local: Scheduled | None = None  # what `apply` has scheduled, until it is in force
        self._has_local = False  # whether what is scheduled includes that
        self._newest = self._in_force = device.key_manager.keyring
        self._plan: object = None
        self._standing: Standing = "current"
        self._said: object = None
        self._said_problem: str | None = None
        self._report_due = 0.0
        # A software NIC that has just started with no pins has hardly a flow to learn.
        has_flows = is_card(at_first["device"]) or (at_first["pins"] or {}).get("flows")
        self._started = time.monotonic() if is_starting and not has_flows else -math.inf
        self._event = os.fdopen(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC), "r+b", 0)
        # Or the follower's thread could write to whichever file takes the descriptor next.
        self._closing = threading.Lock()
        self._follower = Follower(config, at_first["box"], self._record, self._wake)

    def fileno(self) -> int:
        """It is readable when `tick` must be called."""
        return self._event.fileno()

    def _wake(self) -> None:
        with self._closing, suppress(ValueError):  # It is closed.
            os.eventfd_write(self.fileno(), 1)

    def close(self) -> None:
        self._follower.close()
        with self._closing:
            self._event.close()

    def leave(self) -> None:
        """For a box that goes on forwarding."""
        self.close()
        if self._drain is not None:
            self._drain.release(FLEET)

    def tick(self) -> float:
        """Returns the seconds until it must be called again."""
        self._event.read(8)
        news, before = self._follower.news, self._scheduler.newest
        self._record = news.record
        self._notice_others()
        self._steer()
        if news.is_heard and not news.proposal:
            self._staged = 0
        if news.proposal and news.proposal is not self._voted:
            self._voted = news.proposal
            self._follower.vote(news.proposal, self._stage(news.proposal))
        self._store()
        self._announce(news)
        if self._scheduler.newest is not before:
            return 0  # The device must see at once what was scheduled.
        to_doubt = self._follower.heard_at + _SILENT_SECONDS - time.monotonic()
        return min(to_doubt, 1) if self._staged and to_doubt > 0 else 1

    def _notice_others(self) -> None:
        """Sees what `apply` and the scheduler have done since the last tick."""
        newest, in_force = self._scheduler.newest, self._device.key_manager.keyring
        if newest is not self._newest and newest is not self._in_force:
            self._local, self._has_local = self._scheduler.scheduled, True
            self._refusals.clear()
        elif self._has_local and not self._scheduler.scheduled:
            self._local, self._has_local = None, False
        if _number(in_force) != _number(self._in_force):
            _log.info("version %s of the fleet is in force", _number(in_force))
        self._newest, self._in_force = newest, in_force

    def _coming(self) -> list[Version]:
        """By preference: the newest version that is due, if it is not in force; those to come."""
        now, number = self._clock.now(), _number(self._in_force)
        later = [version for version in self._record.schedule.versions if version.number > number]
        due, ahead = [v for v in later if v.at <= now][-1:], [v for v in later if v.at > now]
        # One that was missed gives way to one that comes before its flows could be learned.
        is_missed = due and due[0].learns and self._second_for(due[0]) is None
        is_soon = ahead and ahead[0].at <= now + self._learn_seconds
        if is_missed and is_soon and due[0].number != _number(self._newest):
            return [ahead[0], *due, *ahead[1:]]
        return due + ahead

    @property
    def _learn_seconds(self) -> float:
        return self._in_force.config.pins.learn_ms / 1000

    def _second_for(self, version: Version) -> int | None:
        """None if it is too late to switch with the others, so that flows must be learned first."""
        if version.at > (now := self._clock.now()) - _GRACE_SECONDS:
            return version.at
        is_fresh = time.monotonic() < self._started + self._learn_seconds
        return int(now) if is_fresh or version in self._known_at_start else None

    def _steer(self) -> None:
        """Keeps the scheduler's one change at the next that is due: a version, or `apply`'s."""
        while True:
            coming, now = self._coming(), time.monotonic()
            self._refusals = {v.number: r for v in coming if (r := self._refusals.get(v.number))}
            refused = [n for n, refusal in self._refusals.items() if refusal.until > now]
            target = next((version for version in coming if version.number not in refused), None)
            if self._plan == (target, self._newest, self._in_force):
                return
            try:
                self._schedule(target)
            except (WireveilError, OSError) as error:
                if target and not self._has_local:
                    self._refuse(target, error)
                else:
                    _log.error("the change that `apply` scheduled is dropped: %s", in_words(error))
                    self._local = None
                continue
            self._newest, self._in_force = self._scheduler.newest, self._device.key_manager.keyring
            self._plan = target, self._newest, self._in_force

    def _schedule(self, target: Version | None) -> None:
        local, at = self._local, self._second_for(target) if target else None
        when = (at or self._clock.now() + self._learn_seconds) if target else math.inf
        # A change that was agreed with other sites keeps its second. Any other may come early.
        self._has_local = bool(local and (local.when <= when or not local.is_agreed))
        if local and local.when < when:
            if at is not None or not target:
                target = None
            at = math.ceil(local.when) if local.is_agreed else None
        base, options = local[:2] if local and self._has_local else (self._in_force, NO_OPTIONS)
        if not target and not local:
            self._scheduler.cancel()
            return
        if not target and base is self._newest:
            return
        version = target or self._version_in_force()
        if version.drops_pools > _number(self._in_force):
            options = options._replace(drop_pools=True)
        accepted = self._scheduler.submit(
            self._keyring(base, version), options, at, "both" if local else "fleet"
        )
        if target:
            self._refusals.pop(target.number, None)
            self._runnable = (
                *(v for v in self._runnable if v.number == _number(self._in_force)),
                target,
            )
            accepted.in_force.add_done_callback(partial(self._switched, target))

    def _version_in_force(self) -> Version:
        number = _number(self._in_force)
        return next((v for v in self._runnable if v.number == number), self._runnable[0])

    def _switched(self, version: Version, in_force: Future[None]) -> None:
        if isinstance(error := in_force.exception(), WireveilError | OSError):
            self._refuse(version, error)

    def _refuse(self, version: Version, error: WireveilError | OSError) -> None:
        why = f"version {version.number} is refused: {self._reason(self._record, error)}"
        self._refusals[version.number] = _Refusal(why, time.monotonic() + _RETRY_SECONDS)

    @staticmethod
    def _reason(record: Record, error: WireveilError | OSError) -> str:
        why, theirs = in_words(error), record.schedule.release
        why = why.replace("use `wireveil apply --drop-pools`", "add --drop-pools")
        return why + f" (it is from release {theirs}, and this is {release()})" * (
            theirs != release()
        )

    def _keyring(self, base: Keyring, version: Version) -> Keyring:
        """With `base`'s own settings and keys: a file that was edited still waits for `apply`."""
        old = base.config
        assert old.origin
        config = parse_version(version, self._copy.read, old.path, old.origin.own_text)
        config = config._replace(aes_rounds=old.aes_rounds, insecure=old.insecure)
        keyring = Keyring(config, running=base)
        refuse(keyring.config, "live")
        self._device.admit(keyring)
        return keyring

    def _stage(self, proposal: Proposal) -> Vote:
        if not (record := proposal.record):
            _log.error("a proposed version is refused: %s", proposal.refusal)
            return Vote(proposal.revision, self._clock.now(), proposal.refusal)
        version = record.newest
        options = NO_OPTIONS._replace(drop_pools=version.drops_pools > _number(self._in_force))
        try:
            keyring = self._keyring(self._in_force, version)
            learns, warnings = self._scheduler.try_out(keyring, options)
            self._staged = version.number
            if problem := self._store():
                raise WireveilError(problem)
        except (WireveilError, OSError) as error:
            self._staged, why = 0, self._reason(record, error)
            _log.error("the proposed version %s is refused: %s", version.number, why)
            return Vote(proposal.revision, self._clock.now(), why)
        _log.info("version %s of the fleet is staged", version.number)
        key_files = keyring.fixed_identity()
        return Vote(proposal.revision, self._clock.now(), None, learns, tuple(warnings), key_files)

    def _store(self) -> str | None:
        """Keeps the copy up to date. Returns what prevents it."""
        # Once a version has been in force, not even a clock that is set back restarts an older one.
        number = _number(self._in_force)
        coming = {v.number for v in self._record.schedule.versions if v.number > number}
        wanted = {number} | coming - self._refusals.keys()
        self._runnable = tuple(v for v in self._runnable if v.number in wanted) or self._runnable
        if (state := (self._runnable, self._record, self._staged)) != self._stored:
            try:
                self._copy.store(self._runnable, self._record.content, self._staged)
                self._stored, self._disk_problem = state, None
            except OSError as error:
                self._disk_problem = f"cannot keep the fleet's versions: {in_words(error)}"
        return self._disk_problem

    def _judge(self, news: News) -> tuple[Standing, str | None]:
        refusal = next((refusal.why for refusal in self._refusals.values()), None)
        problem = refusal or news.problem or self._disk_problem
        due, number = self._clock.now() - _GRACE_SECONDS, _number(self._in_force)
        missed = [v.number for v in self._record.schedule.versions if v.at <= due]
        if news.outrun_at <= due or max(missed, default=0) > number:
            return "behind", problem or f"it missed version {missed[-1]}, and is catching up"
        if self._staged and time.monotonic() - self._follower.heard_at > _SILENT_SECONDS:
            return "in doubt", f"it staged version {self._staged}, and has not heard the outcome"
        return "current", problem

    def _announce(self, news: News) -> None:
        self._standing, problem = self._judge(news)
        if problem and problem != self._said_problem:
            _log.error("this site runs version %s: %s", _number(self._in_force), problem)
        self._said_problem = problem
        draining = {"never": (), "behind": ("behind",), "in-doubt": ("behind", "in doubt")}
        if self._drain is not None and self._standing in draining[self.settings.drain]:
            self._drain.hold(FLEET, problem or self._standing)
        elif self._drain is not None:
            self._drain.release(FLEET)
        # Nobody waits to hear that a change of lists has arrived, only that it is in force.
        said = self._in_force, self._record.newest.push, self._standing, problem, news.ping
        if said != self._said or time.monotonic() >= self._report_due:
            self._said, self._report_due = said, time.monotonic() + REPORT_SECONDS
            with suppress(WireveilError):  # A card may be out of reach for a moment.
                self._follower.report(self._report(self._device_status(), news.ping))

    def _report(self, device: Message, ping: int) -> Report:
        own = self.status()
        return Report(
            time=self._clock.now(),
            ping=ping,
            release=release(),
            links={port["side"]: port.get("link", "unknown") for port in device.get("ports", ())},
            drained=tuple(device.get("drained") or ()),
            **{key: own[key] for key in ("version", "newest", "scheduled", "standing", "problem")},
            **{
                key: device[key]
                for key in (
                    "device",
                    "fingerprint",
                    "interval",
                    "seed",
                    "keys_until",
                    "clock_steps",
                )
            },
        )

    def status(self) -> Message:
        number, newest = _number(self._device.key_manager.keyring), _number(self._scheduler.newest)
        return {
            "site": str(self.settings.site),
            "version": number,
            "newest": self._follower.news.record.newest.number,
            "scheduled": newest if newest > number else None,
            "standing": self._standing,
            "problem": self._said_problem,
            "etcd_problem": self._follower.news.trouble,
        }
