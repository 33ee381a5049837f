"""Publishes a version: takes the lock, checks it, has the sites stage it, and commits it.

The commit is one transaction, which holds only while the lock does. Until then no site changes,
so a publisher may die at any point.
"""

import getpass
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.names import printable
from wireveil.common.times import format_time
from wireveil.config.differences import differences
from wireveil.config.fleet_copy import Copy
from wireveil.config.lists import no_such_list
from wireveil.config.load import parse_config, parse_version
from wireveil.config.model import Config
from wireveil.config.prefixes import PrefixSet
from wireveil.config.versions import Blob, Edits, StoredList, Version, in_force
from wireveil.device.card.name import is_card
from wireveil.device.module import modules_of
from wireveil.etcd.client import EtcdError
from wireveil.fleet import history, votes
from wireveil.fleet.drafts import Draft, check_room, keyed
from wireveil.fleet.records import (
    CURRENT,
    HISTORY,
    JOIN_SECONDS,
    LOCK,
    PROPOSAL,
    REPORT_SECONDS,
    REST_SECONDS,
    VOTES,
    NewerReleaseError,
    Report,
    seal,
    unseal,
)
from wireveil.fleet.store import Store, site_of
from wireveil.lispp.moves import changed_pools, moves
from wireveil.lispp.pool_guard import describe_loss, unprotected
from wireveil.pki.identity import ExpiredError, RevokedError

# The least time between a commit and its switch.
_LEAD_SECONDS = 2
# A version that is no longer in force leaves the schedule this much later.
_PAST_SECONDS = 2
# More of a list's edits than this go into blobs, so that each version stays small.
_LATEST_EDITS = 32
_FLEET = Path("the fleet's configuration")


class Options(NamedTuple):
    at: int | None = None
    dry_run: bool = False
    drop_pools: bool = False
    reset_lists: bool = False


class Published(NamedTuple):
    version: Version
    boxes: frozenset[str]  # that were live


def _text(prefixes: PrefixSet) -> bytes:
    return b"".join(prefixes.text())


class Publisher:
    def __init__(
        self,
        store: Store,
        own: Config,
        say: Callable[[str], None],
        warn: Callable[[str], None],
        patience: float = votes.VOTE_SECONDS,
    ) -> None:
        """`patience` is for another publisher to finish, and again for the sites to stage."""
        self._store, self._copy, self._say, self._warn = store, Copy(own), say, warn
        self._patience = patience
        credentials = store.credentials
        self._by = credentials.identity.name if credentials else getpass.getuser()
        self._blobs: dict[Blob, bytes] = {}
        self._lock = self._lease = 0

    def read(self, blob: Blob) -> bytes:
        if blob not in self._blobs:
            try:
                self._blobs[blob] = self._copy.read(blob)
            except (InputError, OSError):
                self._blobs[blob] = self._store.download(blob)
        return self._blobs[blob]

    def _add(self, content: bytes) -> Blob:
        self._blobs[blob := Blob.of(content)] = content
        return blob

    def _stored(self, file: Blob, edits: Edits) -> StoredList:
        added, removed = (self._add(_text(each)) if each else None for each in edits)
        return StoredList(file, added, removed)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        store, deadline = self._store, time.monotonic() + self._patience
        with store.lease() as lease:
            while not (lock := store.try_lock(lease, self._by)):
                entries, revision = store.read(LOCK)
                if LOCK in entries and time.monotonic() > deadline:
                    holder = printable(entries[LOCK].value.decode(errors="replace"))
                    raise WireveilError(f"{holder} is still publishing a version; try again")
                if LOCK in entries:
                    store.wait(LOCK, revision, 1)
            self._lock, self._lease = lock, lease.id
            yield

    def _base(self) -> tuple[list[Version], str | None]:
        """The newest schedule that an operator signed, and what is wrong with etcd's current."""
        store, problem = self._store, None

        def contents() -> Iterator[bytes]:
            yield from (entry.value for entry in [store.get(CURRENT)] if entry)
            yield from (entry.value for entry in reversed(store.read(HISTORY).entries.values()))

        for content in contents():
            try:
                return [*store.open(content).schedule.versions], problem
            except (RevokedError, ExpiredError) as error:
                # The sites still run it, and this is how it gets a new signature.
                return [*unseal(content, store.name).schedule.versions], problem or str(error)
            except NewerReleaseError as error:
                raise InputError(f"etcd's version cannot be followed: {error}") from None
            except WireveilError as error:
                problem = problem or str(error)
        return [], problem

    def push(self, draft: Draft, options: Options) -> Published | None:
        return self._publish(lambda _: draft, options)

    def roll_back(self, number: int | None, options: Options) -> Published | None:
        def draft(newest: Version | None) -> Draft:
            if not (wanted := number or (newest and newest.push_before)):
                raise InputError("there is no earlier push; name a version of `fleet history`")
            old = history.version(self._store, wanted)
            files = {name: each.pushed(self.read) for name, each in old.lists.items()}
            edits = {name: each.edits(self.read) for name, each in old.lists.items()}
            return Draft(_FLEET, f"rollback to {wanted}", self.read(old.settings), files, edits)

        return self._publish(draft, options)

    def _publish(
        self, draft: Callable[[Version | None], Draft], options: Options
    ) -> Published | None:
        """Returns None if nothing was published."""
        seen = [version.push for version in self._base()[0][-1:]]
        with self._locked():
            schedule, problem = self._base()
            base, reports = schedule[-1] if schedule else None, self._store.reports()
            if base and [base.push] != seen:
                raise WireveilError(
                    f"version {base.push} was pushed meanwhile, so this one is not; see `wireveil "
                    "fleet history`, and try again"
                )
            known = max((report.newest for report in reports.values()), default=0)
            if known > (base.number if base else 0):
                problem = problem or f"a site has version {known}, which etcd has lost"
            if problem:
                self._warn(f"etcd's version is not sound ({problem}); this one replaces it")
            version = self._version(draft(base), base, known, options)
            before, config, differs = self._show(version, base)
            is_settled = base and in_force(schedule).push == base.push and not problem
            if options.dry_run or (is_settled and not differs and not options.drop_pools):
                return None
            if not options.drop_pools:
                _refuse_loss(before, config)
            self._upload(version, None)
            staged = self._stage(version)
            return self._commit_push(version, schedule, staged, config, options.at)

    def _version(self, draft: Draft, base: Version | None, known: int, options: Options) -> Version:
        lists = {}
        for name, file in draft.files.items():
            edits = draft.edits.get(name, Edits())
            if base and name in base.lists and not options.reset_lists:
                try:
                    edits = base.lists[name].edits(self.read)
                except InputError as error:
                    raise InputError(f"list {name}: {error}; add --reset-lists") from None
            # An edit that the file has caught up with is the file's from now on.
            edits = Edits(edits.added - file, edits.removed & file)
            if any(edits) and not options.reset_lists:
                self._say(
                    f"list[{name}]: keeps the {len(edits.added):,} added and "
                    f"{len(edits.removed):,} removed by `wireveil list`; --reset-lists would not"
                )
            lists[name] = self._stored(self._add(_text(file)), edits)
        number = max(known, base.number if base else 0) + 1
        self._path = draft.path
        return Version(
            number=number,
            at=0,
            learns=False,
            made=time.time(),
            by=self._by,
            note=draft.note,
            push=number,
            push_before=0,
            drops_pools=number if options.drop_pools else base.drops_pools if base else 0,
            settings=self._add(draft.settings),
            lists=lists,
        )

    def _show(self, version: Version, base: Version | None) -> tuple[Config, Config, bool]:
        """Checks it, and says how it differs. Returns the old, the new, and whether it does."""
        version.check_size()
        config = parse_version(version, self.read, self._path)
        check_room(new := keyed(config))
        before = parse_config("", _FLEET)
        try:
            before = parse_version(base, self.read, _FLEET) if base else before
        except InputError as error:
            self._warn(f"the version before cannot be read, so all of this one is shown: {error}")
        for line in (lines := differences(before, config)) or ["no setting differs"]:
            self._say(line)
        for move in moves(keyed(before), new) if before.pools else ():
            self._say(f"{move} would move")
        for module in modules_of(config):
            for warning in module.warnings(config):
                self._warn(warning)
        files = [[each.file for each in v.lists.values()] if v else None for v in (version, base)]
        return before, config, bool(lines) or files[0] != files[1]

    def _upload(self, version: Version, base: Version | None) -> None:
        """Those of `base` are taken to be there. Any other may be there in part."""
        for blob in set(version.blobs()) - set(base.blobs() if base else ()):
            if not self._store.has(blob):
                self._store.upload(self.read(blob))

    def _stage(self, version: Version) -> votes.Staged:
        store = self._store
        record, asked = seal(store.name, [version], store.credentials, proposes=True), time.time()
        if not (proposal := store.change({PROPOSAL: record}, (), {LOCK: self._lock}, self._lease)):
            raise WireveilError(
                "etcd was out of reach for too long; no site switches, so try again"
            )
        staged = votes.gather(store, proposal, asked, self._patience)
        for warning in staged.warnings:
            self._warn(warning)
        joined = {name for name, site in store.sites().items() if site.left is None}
        if absent := joined - set(map(site_of, staged.boxes)):
            self._warn(f"not live, and so to catch up later: {votes.some_of(absent)}")
        return staged

    def _commit_push(
        self,
        version: Version,
        schedule: list[Version],
        staged: votes.Staged,
        config: Config,
        at: int | None,
    ) -> Published:
        # Each site does again what it did to stage it. With none, there is nobody to wait for.
        now, learn = time.time(), config.pins.learn_ms / 1000
        soonest = now + max(_LEAD_SECONDS, min(1 + staged.seconds, 2 * staged.seconds))
        soonest = soonest if staged.boxes else now - 1
        if at is not None and at < soonest:
            raise InputError(f"{format_time(at)} is too soon to tell every site; no site switches")
        # A version that is about to switch is past recall, and a later one gives way to this. But a
        # change of lists that is due shortly must not wait for an --at.
        shortly = min(at or 0, now + JOIN_SECONDS + 2 * learn)
        kept = [each for each in schedule if each.at < max(soonest, now, shortly)]
        for each in schedule[len(kept) :]:
            self._warn(f"this replaces version {each.number}, due at {format_time(each.at)}")
        learns = staged.learns or any(
            each.learns and each.at > now - _PAST_SECONDS for each in kept
        )
        if at is None:
            at = max([math.ceil(soonest + learns * learn), *(each.at for each in kept)])
        elif learns and at < soonest + learn:
            self._warn(f"that leaves less than {learn:g} s to learn flows, so idle ones may break")
        before = kept[-1].push if kept else 0
        version = replace(version, at=at, learns=learns, made=now, push_before=before)
        self._commit([*kept, version], tidies=True)
        return Published(version, staged.boxes)

    def _commit(self, schedule: list[Version], *, tidies: bool) -> None:
        store, number = self._store, schedule[-1].number
        while schedule[1:] and schedule[1].at < time.time() - _PAST_SECONDS:
            schedule = schedule[1:]
        record = seal(store.name, schedule, store.credentials, proposes=False)
        puts = {CURRENT: record, history.key_of(number): record}
        try:
            is_made = store.change(puts, (PROPOSAL, VOTES), {LOCK: self._lock})
        except EtcdError as error:
            raise WireveilError(
                f"{error}; version {number} may or may not be published, so see `wireveil fleet "
                "status` once etcd is back"
            ) from None
        if not is_made:
            raise WireveilError(
                "etcd was out of reach for too long; no site switches, so try again"
            )
        if tidies:
            with suppress(EtcdError):
                history.tidy(store, self._lock, schedule)

    def edit(self, name: str, edits: Edits) -> Published:
        """Changes one list. Returns the version that has the change, perhaps an earlier one."""
        with self._locked():
            schedule = [*self._store.current().schedule.versions]
            base, reports = schedule[-1], self._store.claimed_reports()
            # Any other forgery decides only whether the sites are asked first.
            if any(report.newest > base.number for report in reports.values()):
                reports = self._store.reports()
            live = [*reports.values()]
            if name not in base.lists:
                raise InputError(f"{_FLEET}: {no_such_list(name, base.lists)}")
            if (known := max((report.newest for report in live), default=0)) > base.number:
                raise WireveilError(f"etcd has lost version {known}; try again, or push one")
            before, started = parse_version(base, self.read, _FLEET), time.monotonic()
            edits = Edits(edits.added - before.lists[name], edits.removed & before.lists[name])
            if not any(edits):
                return Published(base, frozenset(reports))
            version = self._edited(base, name, edits)
            version.check_size()
            config = parse_version(version, self.read, _FLEET)
            check_room(new := keyed(config))
            is_pinned = config.rotates and config.keys.rotation != "hard-cut"
            learns = is_pinned and bool(changed_pools(keyed(before), new))
            seconds = time.monotonic() - started
            self._upload(version, base)
            if _needs_vote(live):
                seconds = self._stage(version).seconds
            learn = learns * config.pins.learn_ms / 1000 if live else 0
            # A site needs about as long as we did to build its tables.
            soonest = time.time() + JOIN_SECONDS + seconds * (seconds > 1)
            # If this change is the first to need learning, a site may rest before it hears of that.
            if base.at >= soonest + (learn + REST_SECONDS if learn and not base.learns else 0):
                schedule, at, learns = schedule[:-1], base.at, learns or base.learns
            else:
                at = math.ceil(max(soonest + 1, base.at) + learn)
            version = replace(version, at=at, learns=learns, made=time.time())
            self._commit([*schedule, version], tidies=not any(version.lists[name].latest))
        if at > soonest + 2 * (JOIN_SECONDS + config.pins.learn_ms / 1000):
            self._warn(f"it joins the change scheduled for {format_time(at)}")
        return Published(version, frozenset(reports))

    def _edited(self, base: Version, name: str, edits: Edits) -> Version:
        old = base.lists[name]
        latest = old.latest.then(edits)
        # Edits that undo each other must not put off the removal of old versions for ever.
        if sum(map(len, latest)) > _LATEST_EDITS or not base.number % history.KEPT_VERSIONS:
            new = self._stored(old.file, old.edits(self.read).then(edits))
        else:
            added, removed = (_text(each).decode() for each in latest)
            new = replace(old, just_added=added, just_removed=removed)
        counts = zip(("add", "remove"), edits, strict=True)
        note = ", ".join(f"list {verb} {name} ({len(each):,})" for verb, each in counts if each)
        lists = base.lists | {name: new}
        return replace(base, number=base.number + 1, by=self._by, note=note, lists=lists)


def _refuse_loss(before: Config, config: Config) -> None:
    """A site that has yet to run an earlier --drop-pools would take it to confirm this loss too."""
    lost = unprotected((pool.prefix.network for pool in before.pools), config)
    if lost and (before.keep_pools or config.keep_pools):
        raise InputError(
            f"{config.path} would let {describe_loss(lost)} out, and keep_pools is set; if that is "
            "meant, add --drop-pools"
        )


def _needs_vote(live: list[Report]) -> bool:
    """Not if our own check speaks for every site: all are software NICs, with clocks like ours."""
    age = time.time() - median(report.time for report in live) if live else 0
    return any(is_card(report.device) for report in live) or not -1 < age < REPORT_SECONDS + 2
