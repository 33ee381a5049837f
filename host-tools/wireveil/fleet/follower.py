"""A site's threads that talk to etcd, so that the loop of `run` never waits for it.

One reads the few keys under changes/, fetches what they name, and waits for the next change. It
keeps no place in etcd's history, so neither compaction nor a restore can confuse it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from wireveil.common.errors import InputError, WireveilError, in_words
from wireveil.common.files import file_stamp
from wireveil.config.fleet import NoVersionError
from wireveil.config.fleet_copy import Copy, refuse_shared_keys
from wireveil.config.load import parse_version
from wireveil.config.model import Config
from wireveil.config.versions import Blob, Version, in_force
from wireveil.etcd.client import DeniedError, Entry, EtcdError
from wireveil.etcd.lease import Lease
from wireveil.fleet.history import key_of
from wireveil.fleet.records import (
    CHANGES,
    CURRENT,
    JOIN_SECONDS,
    LIVE,
    LOCK,
    PING,
    PROPOSAL,
    QUESTIONS,
    REST_SECONDS,
    VOTES,
    NewerReleaseError,
    Record,
    Report,
    Site,
    Vote,
)
from wireveil.fleet.store import Store, open_store

_log = logging.getLogger(__name__)

# etcd is read this often even if no watch fires; more often while something is unsettled.
_POLL_SECONDS, _UNSETTLED_SECONDS = 30.0, 5.0
# While a proposal awaits its outcome, the site checks this often that it would hear of it.
_HEARTBEAT_SECONDS = 1.0
# The last change that can join a switch has reached etcd this much later.
_COMMIT_SECONDS = 0.5
_RETRY_SECONDS, _TIDY_SECONDS = 0.5, 60.0
_CLOSE_SECONDS = 0.2
_UNASKED = "it has not answered yet"


class Proposal(NamedTuple):
    revision: int
    lease: int
    record: Record | None  # with its blobs in the copy; or None, and then a refusal
    refusal: str | None = None


class News(NamedTuple):
    """What etcd last said."""

    record: Record  # the newest that is sound, with its blobs in the copy
    problem: str | None = None  # with the one that etcd has now
    outrun_at: float = math.inf  # when other sites switch to an operator's that this one refuses
    proposal: Proposal | None = None
    ping: int = 0
    is_heard: bool = False  # whether etcd has said anything yet
    trouble: str | None = _UNASKED  # in reaching etcd


def _fetch(store: Store, copy: Copy, record: Record, known: set[Blob]) -> None:
    for version in record.schedule.versions:
        version.check_size()
        for blob in set(version.blobs()) - known:
            if not copy.has(blob):
                copy.add(store.download(blob))


def _enlist(store: Store, config: Config) -> None:
    """From now on a look-up asks this site, or says that it did not answer."""
    if (fleet := config.fleet) and fleet.site:
        store.put_site(fleet.site, Site(str(fleet.listen) if fleet.listen else None))


def pull(own: Config) -> Version:
    """Makes a box's copy afresh, and returns the version in force."""
    refuse_shared_keys(own)
    with open_store(own) as store:
        record, copy = store.current(), Copy(own)
        with suppress(NoVersionError):
            if (known := copy.state().runnable[-1].number) > record.newest.number:
                raise WireveilError(f"etcd has lost version {known}, so {copy.directory} stays")
        _fetch(store, copy, record, set())
        _enlist(store, own)
    version = in_force(record.schedule.versions)
    parse_version(version, copy.read, own.path, own.text)
    copy.store([version], record.content)
    return version


def _follows(new: Version, old: Version) -> bool:
    """A change of lists that was built on an old record cannot bring back its settings."""
    return new.number > old.number and new.push >= old.push


def _rest(new: Version, old: Version) -> float:
    """How long more changes of lists go unread, so that a site's work does not grow with them."""
    if new.number == old.number or new.push != old.push:
        return 0
    return min(new.at - JOIN_SECONDS + _COMMIT_SECONDS - time.time(), REST_SECONDS)


class Follower:
    def __init__(self, config: Config, box: str, record: Record, wake: Callable[[], None]) -> None:
        """`record` is the copy's. `wake` is called, in another thread, when `news` has changed."""
        assert config.fleet
        self._config, self._copy, self._wake = config, Copy(config), wake
        self._name, self._box = str(config.fleet.site), f"{config.fleet.site}/{box}"
        self.news = News(record)
        self.heard_at = -math.inf  # monotonic: when the news was last known to be etcd's latest
        self._store: Store | None = None
        self._lease: Lease | None = None
        self._fetched: set[Blob] = set()
        self._refused: tuple[bytes, float] = (b"", 0)
        self._tidied_at = time.monotonic()
        self._report: Report | None = None
        self._vote: tuple[Proposal, Vote] | None = None
        self._has_mail, self._closed = threading.Event(), threading.Event()
        for work in (self._keep_reading, self._keep_sending):
            threading.Thread(target=work, name="fleet", daemon=True).start()

    def report(self, report: Report) -> None:
        self._report = report
        self._has_mail.set()

    def vote(self, proposal: Proposal, vote: Vote) -> None:
        self.heard_at = time.monotonic()  # The outcome waits for it, so none was missed until now.
        self._vote = proposal, vote
        self._has_mail.set()

    def close(self) -> None:
        self._closed.set()
        self._has_mail.set()
        (closing := threading.Thread(target=self._hang_up, daemon=True)).start()
        closing.join(_CLOSE_SECONDS)  # If etcd is slow, the lease ends by itself.

    def _hang_up(self) -> None:
        if self._lease:
            self._lease.close()
        if self._store:
            self._store.etcd.close()

    def _tell(self, news: News) -> None:
        before, self.news = self.news, news
        if news.trouble != before.trouble and not self._closed.is_set():
            if not news.trouble:
                _log.info("site %s is in touch with the fleet", self._name)
            elif before.trouble in (None, _UNASKED):
                _log.warning("warning: out of touch with the fleet: %s", news.trouble)
        if news != before:
            self._wake()

    def _keep_reading(self) -> None:
        stamp = None
        while not self._closed.is_set():
            try:
                # A renewed certificate is taken up, since what the old one signs soon won't count.
                if (now := self._certificate_stamp()) != stamp or not self._store:
                    store = open_store(self._config)
                    self._hang_up()
                    self._store, self._lease, stamp = store, None, now
                self._read(self._store)
                continue
            except (WireveilError, OSError) as error:
                self._tell(self.news._replace(trouble=in_words(error)))
            except Exception as error:  # A bug here must be logged, and must not end the thread.
                _log.exception("following the fleet failed")
                self._tell(self.news._replace(trouble=repr(error)))
            self._closed.wait(_RETRY_SECONDS)
        self._hang_up()

    def _certificate_stamp(self) -> object:
        name = self._config.fleet and self._config.fleet.certificate
        return file_stamp(self._config.file(name)) if name else None

    def _read(self, store: Store) -> None:
        # No watch tells of a lease that ended while etcd was out of reach.
        if self._lease and (self.news.trouble or not self._lease.is_held):
            self._lease.renew()
        if not self._lease or self._lease.has_expired:
            _enlist(store, self._config)
            self._lease = store.lease()
            self._has_mail.set()
        entries, revision = store.read(CHANGES)
        before = self.news
        news = self._with_current(store, entries.get(CURRENT))
        proposal = self._proposal(store, entries.get(PROPOSAL), news.record)
        ping = entries[PING].modified if PING in entries else 0
        self.heard_at = time.monotonic()
        self._tell(news._replace(proposal=proposal, ping=ping, is_heard=True, trouble=None))
        if time.monotonic() > self._tidied_at + _TIDY_SECONDS and not proposal:
            self._tidied_at = time.monotonic()
            with suppress(WireveilError, OSError):
                self._copy.tidy(news.record.schedule.versions)
        is_unsettled = (
            news.problem or CURRENT not in entries or entries[CURRENT].value != news.record.content
        )
        if proposal:
            store.wait(CHANGES, revision, _UNSETTLED_SECONDS)
        elif (rest := _rest(news.record.newest, before.record.newest)) > 0:
            store.wait(QUESTIONS, revision, rest)
        else:
            store.wait(CHANGES, revision, _UNSETTLED_SECONDS if is_unsettled else _POLL_SECONDS)

    def _with_current(self, store: Store, entry: Entry | None) -> News:
        own, outrun_at = self.news.record, self.news.outrun_at
        if entry and entry.value == own.content:
            return News(own)
        if entry and entry.value == self._refused[0] and time.monotonic() < self._refused[1]:
            return self.news
        try:
            record = store.open(entry.value) if entry else None
            if record and _follows(record.newest, own.newest):
                later = (v for v in record.schedule.versions if v.number > own.newest.number)
                outrun_at = min(outrun_at, next(later).at)
                _fetch(store, self._copy, record, self._fetched)
                self._fetched = {b for each in record.schedule.versions for b in each.blobs()}
                return News(record)
            if record and record.newest.made > own.newest.made:
                raise InputError(
                    f"version {record.newest.number} does not follow {own.newest.number}, as after "
                    "a restore of etcd; push again"
                )
            try:
                self._restore(store, entry, own)
            except DeniedError:
                raise InputError(
                    f"etcd has lost version {own.newest.number}, and its roles let no site put it "
                    "back; push again"
                ) from None
            return News(own)
        except EtcdError:
            raise
        except (WireveilError, OSError) as error:
            self._refused = entry.value if entry else b"", time.monotonic() + _UNSETTLED_SECONDS
            problem = f"etcd's version is refused: {in_words(error)}"
            return News(own, problem, 0 if isinstance(error, NewerReleaseError) else outrun_at)

    def _restore(self, store: Store, entry: Entry | None, own: Record) -> None:
        """etcd has lost versions. Ours still bears its operator's signature, so we put it back."""
        if store.get(LOCK):
            return
        with store.lease() as lease:
            if not (lock := store.try_lock(lease, f"site {self._name}")):
                return
            for blob in {blob for version in own.schedule.versions for blob in version.blobs()}:
                store.upload(self._copy.read(blob))
            puts = dict.fromkeys((CURRENT, key_of(own.newest.number)), own.content)
            if store.change(puts, (), {LOCK: lock, CURRENT: entry.modified if entry else 0}):
                _log.warning("warning: etcd had lost version %s; it is put back", own.newest.number)

    def _proposal(self, store: Store, entry: Entry | None, current: Record) -> Proposal | None:
        if not entry:
            return None
        if (known := self.news.proposal) and known[:2] == (entry.modified, entry.lease):
            return known
        try:
            record = store.open(entry.value, proposes=True)
            if not _follows(record.newest, current.newest):
                raise InputError(f"it has version {current.newest.number} already; try again")
            _fetch(store, self._copy, record, set())
        except EtcdError:
            raise
        except (WireveilError, OSError) as error:
            return Proposal(entry.modified, entry.lease, None, in_words(error))
        return Proposal(entry.modified, entry.lease, record)

    def _keep_sending(self) -> None:
        sent_vote = sent_report = None
        while not self._closed.is_set():
            self._has_mail.wait(_HEARTBEAT_SECONDS if self.news.proposal else None)
            self._has_mail.clear()
            store, lease, vote, report = self._store, self._lease, self._vote, self._report
            if self._closed.is_set() or not (store and lease):
                continue
            try:
                if vote and (vote, lease) != sent_vote:
                    proposal, puts = vote[0], store.signed(VOTES + self._box, vote[1])
                    store.change(puts, (), {PROPOSAL: proposal.revision}, lease.id)
                    sent_vote = vote, lease
                if report and (report, lease) != sent_report:
                    store.change(store.signed(LIVE + self._box, report), lease=lease.id)
                    sent_report = report, lease
                if vote and vote[0] is self.news.proposal:
                    self._heartbeat(store, vote[0])
            except EtcdError:
                self._closed.wait(_RETRY_SECONDS)
                self._has_mail.set()

    def _heartbeat(self, store: Store, proposal: Proposal) -> None:
        """The other thread's watch stays open, since a new one costs several times this read."""
        if time.monotonic() > self.heard_at + _HEARTBEAT_SECONDS / 2:
            entry = store.get(PROPOSAL)
            if entry and entry.modified == proposal.revision:
                self.heard_at = time.monotonic()
