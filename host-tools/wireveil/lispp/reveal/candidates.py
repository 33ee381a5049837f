"""Finds every subscriber who could have been behind an endpoint, and why."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from wireveil.common import limits
from wireveil.common.endpoint import format_endpoint
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.times import Epoch
from wireveil.lispp.archive.history import History
from wireveil.lispp.archive.pin_log import PinLog
from wireveil.lispp.archive.timeline import Segment
from wireveil.lispp.lookup import PORTLESS, PROTOCOL_NUMBERS, Fate, Lookup, Question
from wireveil.lispp.reveal.remotes import StandIns

# In a question: it was TCP or UDP, and the request does not say which.
TCP_OR_UDP = ""

_SEARCHES_AT_ONCE = 200_000
_KEPT, _DISPLACED = "it was open when the keys changed", "a pin had displaced it"


class Candidate(Struct, gc=False):
    endpoint: str
    protocol: str
    rule: str
    reason: str
    epoch: Epoch | None
    box: str | None
    is_archived: bool
    is_then: bool  # at the time asked, rather than at another within the tolerance
    site: str | None = None  # in a fleet

    @property
    def unlikeliness(self) -> tuple[bool, bool]:
        return not self.is_then, self.rule != "pinned"

    @property
    def full_reason(self) -> str:
        return f"site {self.site}: {self.reason}" if self.site else self.reason


class Finding(Struct, gc=False, omit_defaults=True):
    """With an error it has no candidates, since the list might be incomplete."""

    candidates: list[Candidate]
    error: str | None = None
    is_damage: bool = False  # The error is the archive's, and not the request's.
    unmapped: str | None = None  # An error, unless another time within the tolerance has an answer.
    # The endpoint itself, for each time when it was in no pool.
    of_no_pool: tuple[Candidate, ...] = ()
    warnings: dict[str, None] = field(default_factory=dict)  # why the true answer may be missing
    has_guess: bool = False  # For some of the time, no archive has a box running.
    unanswered: tuple[str, ...] = ()  # the sites of a fleet whose candidates are missing

    def refuse(self, error: WireveilError) -> None:
        self.error, self.is_damage = str(error), not isinstance(error, InputError)

    def refusal(self, place: str = "") -> WireveilError | None:
        kind = WireveilError if self.is_damage else InputError
        return kind(place + self.error) if self.error else None


Finder = Callable[[Sequence[Question]], Iterator[Finding]]


def find_candidates(
    history: History, questions: Sequence[Question], *, inbound: bool
) -> Iterator[Finding]:
    """In order. Each epoch's keys are loaded once for as many questions as fit in memory."""
    findings: list[Finding] = []
    searches: dict[Segment, list[tuple[Question, Finding]]] = defaultdict(list)
    # The same tuple of segments recurs, and its id is quicker to hash than its content.
    groups: dict[int, tuple[tuple[Segment, ...], list[tuple[Question, Finding]]]] = {}
    load = 0
    history.wait_for(max((each.second + each.tolerance for each in questions), default=0))
    for number, question in enumerate(questions, 1):
        findings.append(finding := Finding([]))
        first, last = question.second - question.tolerance, question.second + question.tolerance
        try:
            segments = history.timeline.between(first, last, limits.TOLERANCE.most)
            if len(segments) > limits.TOLERANCE.most:
                raise InputError(limits.TOLERANCE)
        except WireveilError as error:
            finding.refuse(error)
        else:
            asked = groups.setdefault(id(segments), (segments, []))[1]
            asked += ((each, finding) for each in by_protocol(question))
            load += len(segments)
        if question.second > history.read_at and history.archives:
            names = ", ".join(str(archive.directory) for archive in history.archives)
            finding.warnings[f"the archive {names} cannot know the future"] = None
        if load >= _SEARCHES_AT_ONCE or number == len(questions):
            for segments, asked in groups.values():
                for segment in segments:
                    searches[segment] += asked
            for segment, asked in searches.items():
                _search(history, segment, asked, inbound)
            yield from map(concluded, findings)
            findings, searches, groups, load = [], defaultdict(list), {}, 0


def by_protocol(question: Question) -> tuple[Question, ...]:
    if question.protocol != TCP_OR_UDP:
        return (question,)
    return replace(question, protocol="tcp"), replace(question, protocol="udp")


def concluded(finding: Finding) -> Finding:
    # A box that had it both ways was gaining or losing the pool. Another box may never have had it,
    # but a site of a fleet should have, and so it let the subscriber's own address through.
    if finding.of_no_pool and finding.candidates:
        boxes = {candidate.box for candidate in finding.candidates}
        finding.candidates += (c for c in finding.of_no_pool if c.site or c.box in boxes)
    if finding.error or len(finding.candidates) != 1:
        likeliest_first = sorted(finding.candidates, key=lambda each: each.unlikeliness)
        distinct: dict[str, Candidate] = {}
        for candidate in [] if finding.error else likeliest_first:
            distinct.setdefault(candidate.endpoint, candidate)
        finding.candidates = list(distinct.values())
        if not distinct:
            finding.error = finding.error or finding.unmapped
    return finding


def _search(
    history: History, segment: Segment, asked: list[tuple[Question, Finding]], inbound: bool
) -> None:
    span = segment.span
    warnings = dict.fromkeys(filter(None, [span.warning]))
    try:
        if span.error and segment.is_candidate:
            raise (InputError if span.is_guess else WireveilError)(span.error)
        if segment.is_candidate:
            pins, doubt = history.pins(segment, inbound)
            warnings |= dict.fromkeys(filter(None, [doubt]))
            lookup, site = history.lookup(segment), history.site_of(span.period)
            _Search(segment, lookup, pins, site, inbound, bool(warnings)).run(asked)
    except WireveilError as error:
        for _, finding in asked:
            finding.refuse(error)
    for _, finding in asked if warnings else ():
        finding.warnings |= warnings
    for _, finding in asked if span.is_guess and segment.is_candidate else ():
        finding.has_guess = True


class _Search:
    """A search within one segment, and so with one set of keys and pins."""

    def __init__(
        self,
        segment: Segment,
        lookup: Lookup,
        pins: PinLog | None,
        site: str | None,
        inbound: bool,
        in_doubt: bool,
    ) -> None:
        self._segment, self._lookup, self._pins = segment, lookup, pins
        self._site, self._inbound, self._in_doubt = site, inbound, in_doubt
        period = segment.span.period
        self._box, self._is_archived = period.box if period else None, period is not None
        where = f" on {self._box}" if self._box else ""
        self._where = where + ", if its clock was wrong" * any(segment.span.shift)
        outcome = period.outcome if period else None
        self._logs_its_end = outcome is None or outcome.end == outcome.known_until

    def run(self, asked: list[tuple[Question, Finding]]) -> None:
        fates = self._lookup.ask([question for question, _ in asked], self._inbound)
        guesses: list[tuple[Question, Question, Finding]] = []
        stand_ins = StandIns()
        for (question, finding), fate in zip(asked, fates, strict=True):
            is_other_family = len(question.remote) not in (0, len(question.address))
            if fate.lacks_remote and self._inbound and not is_other_family:
                assert fate.pool
                for address, port in stand_ins.of(fate.pool, question.remote, question.remote_port):
                    guess = replace(question, remote=address, remote_port=port)
                    guesses.append((guess, question, finding))
            else:
                self._add(question, fate, finding, "")
        fates = self._lookup.ask([guess for guess, _, _ in guesses], self._inbound)
        for (_, question, finding), fate in zip(guesses, fates, strict=True):
            self._add(question, fate, finding, f", if the remote end meant `{fate.reason.name}`")

    def _add(self, question: Question, fate: Fate, finding: Finding, condition: str) -> None:
        if fate.lacking:
            finding.error = fate.lacking
            return
        if self._pins and self._add_pins(self._pins, question, fate, finding):
            return
        is_then = self._segment.first <= question.second < self._segment.end
        when = "that time" if is_then else "another time within the tolerance"
        reason = f"the keys and configuration in force at {when}{self._where}{condition}"
        endpoint = format_endpoint(fate.address, fate.port)
        how = question.protocol, fate.reason.name, reason, fate.epoch
        candidate = Candidate(endpoint, *how, self._box, self._is_archived, is_then, self._site)
        if unmapped := fate.why_unmapped(question):
            finding.unmapped = unmapped
            finding.of_no_pool += (candidate,) * (fate.pool is None)
        else:
            finding.candidates.append(candidate)

    def _add_pins(self, pins: PinLog, question: Question, fate: Fate, finding: Finding) -> bool:
        """Returns whether a pin rules out the answer that the keys alone give."""
        segment, (least, most) = self._segment, self._segment.span.shift
        first = max(segment.first, question.second - question.tolerance)
        last = min(segment.end - 1, question.second + question.tolerance)
        protocol = PROTOCOL_NUMBERS[len(question.address)][question.protocol]
        is_portless = question.protocol in PORTLESS
        port = 0 if is_portless else question.port
        remote_port = 0 if is_portless or question.protocol == "icmp" else question.remote_port
        is_exact = bool(question.remote) and None not in (port, remote_port) and not self._in_doubt
        is_settled = False
        for pin in pins.find(question.address, port):
            # The log's times are by the box's own clock.
            earliest, latest = pin.first + math.floor(least), pin.last + math.ceil(most)
            if (
                earliest <= last
                and first <= latest
                and (port is None or pin.protocol == protocol)
                and question.remote in (b"", pin.remote)
                and remote_port in (None, pin.remote_port)
            ):
                is_then = max(first, earliest) <= question.second <= min(last, latest)
                remote = format_endpoint(pin.remote, pin.remote_port or None)
                cause = _DISPLACED if pin.displaced else _KEPT
                when = "" if is_then else " within the tolerance"
                over = f" over {question.protocol}" * (port is not None)
                reason = f"a flow{over} with {remote} was pinned there{when}{self._where}: {cause}"
                other_port = question.port if is_portless or port is None else pin.other_port
                endpoint = format_endpoint(pin.other, other_port)
                how = question.protocol, "pinned", reason, fate.epoch
                candidate = Candidate(endpoint, *how, self._box, True, is_then, self._site)
                finding.candidates.append(candidate)
                # A flow that was displaced just as the period ended may belong to the next period.
                is_own = not (pin.displaced and self._logs_its_end)
                is_own = is_own or latest < segment.end or earliest < segment.end - 1
                since, until = pin.first + pin.doubt + most, pin.last + math.floor(least)
                is_throughout = since <= first and last < until
                is_settled |= is_exact and is_own and is_throughout
        return is_settled
