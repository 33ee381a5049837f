"""Which configuration, epoch and pins were in force at each second."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import NamedTuple

from wireveil.common.times import EARLIEST, LATEST, Epoch
from wireveil.config.model import Config
from wireveil.lispp.archive.spans import Period, Span


class Segment(NamedTuple):
    """The part of a span that lies within one epoch."""

    first: int
    end: int
    span: Span
    epoch: Epoch | None
    is_candidate: bool = True  # If not, it contributes only its span's warning.


class Timeline:
    def __init__(
        self, spans: Iterable[Span], config_of: Callable[[Period | None], Config], guesses: bool
    ) -> None:
        self._config_of, self._guesses = config_of, guesses
        self._spans = sorted(spans, key=lambda span: span.first)
        self._firsts = [span.first for span in self._spans]
        self._reach = list(accumulate((span.end for span in self._spans), max))
        # A cache of `_around`: each range's first second, and its end and segments.
        self._known_firsts: list[int] = []
        self._known: list[tuple[int, tuple[Segment, ...]]] = []

    def between(self, first: int, last: int, limit: int = 1) -> tuple[Segment, ...]:
        """The segments that overlap `first` to `last`. It stops once it has more than `limit`."""
        end, found = self._at(first)
        if end > last:
            return found
        distinct = dict.fromkeys(found)
        while end <= last and len(distinct) <= limit:
            _, end, more = self._around(end)
            distinct |= dict.fromkeys(more)
        return tuple(distinct)

    def next_change(self, second: int) -> int:
        """The first later second that may have other segments."""
        return self._at(second)[0]

    def _at(self, second: int) -> tuple[int, tuple[Segment, ...]]:
        at = bisect_right(self._known_firsts, second) - 1
        end, found = self._known[at] if at >= 0 else (second, ())
        if end <= second:
            start, end, found = self._around(second)
            self._known_firsts.insert(at + 1, start)
            self._known.insert(at + 1, (end, found))
        return end, found

    def _around(self, second: int) -> tuple[int, int, tuple[Segment, ...]]:
        """The range of seconds that share this second's segments, and those segments."""
        at = bisect_right(self._firsts, second)
        first, end = EARLIEST, self._firsts[at] if at < len(self._firsts) else LATEST
        spans = []
        while at and self._reach[at - 1] > second:
            at -= 1
            if (span := self._spans[at]).end > second:
                spans.append(span)
            else:
                first = max(first, span.end)
        first = max(first, self._reach[at - 1]) if at else first
        found = [self._segment(span, second) for span in spans]
        first = max(first, *(segment.first for segment in found))
        end = min(end, *(segment.end for segment in found))
        if not (self._guesses and all(span.is_guess for span in spans)):
            # Another archive covers this time. A gap between two runs of this one means that no
            # traffic crossed it; before its first run and after its last, it cannot tell.
            found = [
                each._replace(is_candidate=not each.span.is_guess)
                for each in found
                if not each.span.is_guess or each.span.first == EARLIEST or each.span.end == LATEST
            ]
        return first, end, tuple(found)

    def _segment(self, span: Span, second: int) -> Segment:
        if span.period and not span.follows_clock:
            return Segment(span.first, span.end, span, span.period.record.epoch)
        if epoch := self._config_of(span.period).epoch_at(second):
            return Segment(max(span.first, epoch.start), min(span.end, epoch.end), span, epoch)
        return Segment(span.first, span.end, span, None)
