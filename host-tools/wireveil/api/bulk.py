"""Look-ups for whole arrays.

A row is *plain* if no pin log names its endpoint, and every set of keys that may have been in
force gives it the same answer. Those rows never leave numpy and C. Every other row goes to
`Search.find`, as a line of the command does.
"""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from wireveil.api.arguments import SECOND_END
from wireveil.api.columns import Ends, Requests
from wireveil.api.results import Answers
from wireveil.api.search import Search
from wireveil.common import limits
from wireveil.common.arrays import Array
from wireveil.common.endpoint import parse_packed
from wireveil.common.errors import WireveilError
from wireveil.lispp.archive.history import History
from wireveil.lispp.archive.timeline import Segment
from wireveil.lispp.lookup import PORTLESS, Fate, Question
from wireveil.lispp.reveal.candidates import Finding, by_protocol
from wireveil.native import ffi, lib, pointer
from wireveil_tables.reasons import REASONS

_ROWS_AT_ONCE = 1 << 15
# What a rule makes of a row. With the last, TCP and UDP may have different answers.
_UNJUDGED, _NOT_PLAIN, _PLAIN, _PLAIN_BY_PROTOCOL = range(4)


def _chunks(rows: Array) -> Iterator[Array]:
    return (rows[first : first + _ROWS_AT_ONCE] for first in range(0, len(rows), _ROWS_AT_ONCE))


class _Pass:
    """One segment's keys and pins, for one protocol."""

    def __init__(self, search: Search, requests: Requests, segment: Segment, protocol: str) -> None:
        assert search.history
        self._search, self._requests, self._protocol = search, requests, protocol
        self._pins = search.history.pins(segment, search.inbound)[0]
        self._lookup = search.history.lookup(segment)
        self._columns = requests.columns(protocol, search.inbound)
        # By the numbers that wv_lookup_rows() gives to rules. Few of its pages are ever touched.
        offsets = 1 + max(self._lookup.pool_offsets, default=0)
        self._verdicts = np.zeros(offsets * len(REASONS), np.uint8)
        self._verdicts[: len(REASONS)] = _NOT_PLAIN

    def run(self, rows: Array, found: Ends, *, compares: bool) -> Array:
        """Returns each row's verdict. The first row that has a rule decides for the others."""
        with_port = self._requests.asked.ports is not None and self._protocol not in PORTLESS
        pins = self._pins.index(with_port=with_port) if self._pins else ffi.NULL
        rules, ends = np.empty(len(rows), np.int64), ffi.new("struct wv_ends *", found.pointers)
        asked = self._columns, pointer(rows), len(rows)
        lib.wv_lookup_rows(self._lookup.device, pins, *asked, ends, compares, pointer(rules))
        verdicts = self._verdicts.take(rules)
        if (is_new := verdicts == _UNJUDGED).any():
            new, firsts = np.unique(rules[is_new], return_index=True)
            samples = map(self._requests.question, rows[is_new][firsts])
            questions = [replace(each, protocol=self._protocol) for each in samples]
            fates = self._lookup.ask(questions, self._search.inbound)
            self._verdicts[new] = list(map(self._verdict, questions, fates))
            verdicts = self._verdicts.take(rules)
        return verdicts

    def _verdict(self, question: Question, fate: Fate) -> int:
        if not fate.pool or fate.lacking or fate.why_unmapped(question):
            return _NOT_PLAIN
        # Whether a missing port matters then differs from one address to the next.
        varies = question.port is None and fate.pool.service_networks
        if varies or (fate.epoch and self._search.needs_fixed_keys):
            return _NOT_PLAIN
        return _PLAIN_BY_PROTOCOL if fate.pool.tells_tcp_from_udp else _PLAIN


def _next_change(history: History, second: int, tolerance: int) -> int:
    """The first later second whose look-ups may meet other segments, or other warnings."""
    changes = [history.timeline.next_change(second + by) - by for by in (-tolerance, tolerance)]
    future = int(history.read_at) + 1
    return min(*changes, future) if second < future else min(changes)


class _Bulk:
    def __init__(self, search: Search, requests: Requests) -> None:
        self._search, self._requests = search, requests
        self._found = requests.asked.blank()
        self._ok = np.zeros(requests.count, bool)
        self._in_doubt = np.zeros(requests.count, bool)
        self._warnings: dict[str, None] = {}
        self._unsettled: dict[int, Finding] = {}

    def run(self) -> Answers:
        if (history := self._search.history) and self._requests.count:
            self._answer_groups(history)
        for chunk in _chunks(np.flatnonzero(~self._ok)):
            self._answer_each(chunk.tolist())
        return Answers(
            self._found, self._ok, self._in_doubt, tuple(self._warnings), self._unsettled
        )

    def _answer_groups(self, history: History) -> None:
        """A group's times, with the tolerance, meet the same periods and epochs."""
        requests = self._requests
        seconds, tolerance = requests.seconds, requests.usual.tolerance
        if seconds is None or (seconds[1:] >= seconds[:-1]).all():
            order = np.arange(requests.count)
        else:
            order = np.argsort(seconds)
            seconds = seconds[order]
        first = 0
        while first < requests.count:
            # Warnings depend on the time alone, so one row's are its group's. This may wait for a
            # running box and read the archive again, so the group's end is found afterwards.
            question = requests.question(int(order[first]))
            warnings = self._search.warnings(next(self._search.find([question])))
            end = requests.count
            if seconds is not None:
                change = min(_next_change(history, question.second, tolerance), SECOND_END)
                end = int(np.searchsorted(seconds, change))
            rows, first = order[first:end], end
            self._warnings |= dict.fromkeys(warnings)
            if warnings:
                self._in_doubt[rows] = True
            self._answer_plain(history, question, rows)

    def _answer_plain(self, history: History, question: Question, rows: Array) -> None:
        first, last = question.second - question.tolerance, question.second + question.tolerance
        try:
            segments = history.timeline.between(first, last, limits.TOLERANCE.most)
            candidates = [segment for segment in segments if segment.is_candidate]
            if len(segments) > limits.TOLERANCE.most or any(s.span.error for s in candidates):
                return
            self._ok[rows] = bool(candidates)
            for number, segment in enumerate(candidates):
                self._apply_keys(segment, question, rows, compares=number > 0)
        except WireveilError:  # Each row then gets the error from `find`.
            self._ok[rows] = False

    def _apply_keys(
        self, segment: Segment, question: Question, rows: Array, *, compares: bool
    ) -> None:
        """The first keys give the answers. A row stays plain while each of the others agrees."""
        first, *others = (
            _Pass(self._search, self._requests, segment, each.protocol)
            for each in by_protocol(question)
        )
        for chunk in _chunks(rows):
            verdicts = first.run(chunk, self._found, compares=compares)
            for other in others:
                again = verdicts == _PLAIN_BY_PROTOCOL
                verdicts[again] = other.run(chunk[again], self._found, compares=True)
            self._ok[chunk[verdicts == _NOT_PLAIN]] = False

    def _answer_each(self, rows: list[int]) -> None:
        search = self._search
        findings = search.find([self._requests.question(row) for row in rows])
        for row, finding in zip(rows, findings, strict=True):
            if not finding.error and (refusal := search.refusal(finding)):
                raise refusal  # It is the call that lacks a time, and not this row.
            warnings = search.warnings(finding)
            self._warnings |= dict.fromkeys(warnings)
            self._in_doubt[row] = bool(warnings)
            if len(finding.candidates) == 1 and not finding.unanswered:
                self._found.put(row, *parse_packed(finding.candidates[0].endpoint))
                self._ok[row] = True
            else:
                self._found.put(row, bytes(len(self._requests.usual.address)), 0)
                self._unsettled[row] = finding


def answer_all(search: Search, requests: Requests) -> Answers:
    if search.audit:
        requests.audit(search.audit)
    return _Bulk(search, requests).run()
