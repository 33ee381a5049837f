"""Keeps the copies of a pin table up to date: the box's own record, and its peers'."""

import logging
import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from weakref import WeakSet

from wireveil.common.clock import Clock
from wireveil.lispp.pin_file import PinFile
from wireveil.lispp.pin_stream import FRAME_ENTRIES, Feed, Terms
from wireveil.lispp.pin_table import Audience, PinTable

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 10


class PinCopies:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.terms = Terms()
        self.failures = 0
        self.tables = 0  # Goes up when the table is replaced, or its clock means another time.
        self._table: PinTable | None = None
        self._zero = 0
        self._file: PinFile | None = None
        self._feeds = WeakSet[Feed]()  # the peers'
        self._saved_terms: Terms | None = None
        self._is_due = False
        self._failed_at: float | None = None

    def follow(self, table: PinTable | None, zero: int, path: Path) -> None:
        """`zero` is the Unix second at which the table's clock read 0."""
        if self._file is None or self._file.path != path:
            if self._file:
                self._file.remove()
            self._file = PinFile(path, self._clock)
        if table is not self._table or zero != self._zero:
            self.tables += 1
            self._file.start_again()
            for feed in self._feeds:
                feed.rewind()
        self._table, self._zero = table, zero

    def discard_table(self) -> None:
        """Another will take its place. Until then the record stays as it is."""
        if self._file:
            self.follow(None, self._zero, self._file.path)

    def discard(self) -> None:
        """The pins are gone, and no later run may bring them back."""
        self.discard_table()
        if self._file:
            self._file.remove()

    def open_feed(self) -> Feed:
        """It gets the changes for as long as the caller keeps it."""
        # Its first pass will have all that has changed so far, which must not follow it as news.
        self._collect(Audience.PEERS, self._feeds)
        self._feeds.add(feed := Feed())
        return feed

    def next_frame(self, feed: Feed, again: Sequence[int] = ()) -> bytes:
        """`again` are entries that the reader could not take, and wants as they are now."""
        second = int(self._clock.now())
        if not (table := self._table):
            return feed.frame(self.terms, second, 0, lambda _: b"")
        export = partial(table.export, now=self._zero + table.control.second)
        used = table.entries_used()
        if records := b"".join(export(range(n, n + 1)) for n in again if 0 <= n < used):
            feed.add(records, table.control.capacity)
        return feed.frame(self.terms, second, used, export)

    def collect(self) -> None:
        """Finds what has changed in the table, and queues it for every copy."""
        if self._table and self._file:
            self._collect(Audience.RECORD, [self._file.feed])
            if self._feeds:
                self._collect(Audience.PEERS, self._feeds)
            self._is_due = True  # Even with no change: the record says how long it was true.

    def _collect(self, audience: Audience, feeds: Iterable[Feed]) -> None:
        if not (table := self._table):
            return
        used, now = table.entries_used(), self._zero + table.control.second
        for first in range(0, used, FRAME_ENTRIES):
            entries = range(first, min(first + FRAME_ENTRIES, used))
            if changes := table.export(entries, now, audience):
                for feed in feeds:
                    feed.add(changes, table.control.capacity)

    def save(self) -> float:
        """Writes a frame if one is due. Returns the seconds until it must be called again."""
        file, now = self._file, self._clock.now()
        if not (file and self._table):
            return math.inf
        if self._failed_at is not None and 0 <= now - self._failed_at < _RETRY_SECONDS:
            return math.inf
        if self._is_due or file.is_old or not file.feed.is_whole or self.terms != self._saved_terms:
            try:
                file.append(self.next_frame)
            except OSError as error:
                if self._failed_at is None:
                    _log.error(
                        "cannot write %s (%s), so a restart would break the pinned connections",
                        *(file.path, error.strerror),
                    )
                self._failed_at = now
                self.failures += 1
                return math.inf
            self._is_due, self._saved_terms, self._failed_at = False, self.terms, None
        return math.inf if file.feed.is_whole else 0

    def close(self) -> None:
        self.collect()
        while not self.save():
            pass
