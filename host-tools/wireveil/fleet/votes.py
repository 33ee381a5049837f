"""Asks the live sites to stage a version, and afterwards waits for them to switch."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.names import printable
from wireveil.config.versions import Version
from wireveil.fleet.records import VOTES, Report, Vote
from wireveil.fleet.store import Store, site_of

# Long enough for the lease of a site that has just died to end, and for long lists to be fetched.
VOTE_SECONDS = 60
# After a refusal, the other sites have this long to add theirs.
_AFTER_REFUSAL_SECONDS = 1
_POLL_SECONDS = 0.05
_MOST_SKEW_SECONDS = 1
# Long enough for a report to outlast an election in etcd, and a try at each member.
_CONFIRM_SECONDS = 10
_MOST_NAMED = 10


class Staged(NamedTuple):
    boxes: frozenset[str] = frozenset()
    learns: bool = False
    seconds: float = 0  # that the slowest took
    warnings: tuple[str, ...] = ()


def some_of(names: Iterable[str]) -> str:
    names = sorted(set(map(printable, names)))
    more = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more


def by_text(said: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each thing that was said, after the sites whose boxes said it."""
    sites: dict[str, list[str]] = {}
    for box, text in said:
        sites.setdefault(printable(text), []).append(site_of(box))
    return [f"{some_of(names)}: {text}" for text, names in sites.items()]


def _refusal(vote: Vote, asked: float, answered: float) -> str | None:
    """The site read its clock between those two times, by ours."""
    skew = max(vote.time - answered, 0) + min(vote.time - asked, 0)
    if vote.refusal is None and abs(skew) > _MOST_SKEW_SECONDS:
        side = "ahead of" if skew > 0 else "behind"
        return f"its clock is {abs(skew):.0f} s {side} this host's; set them both by NTP"
    return vote.refusal


def _pause(boxes: int) -> None:
    """Each poll reads every box's report, and etcd has their votes to write meanwhile."""
    time.sleep(_POLL_SECONDS * (1 + boxes / 50))


def gather(store: Store, proposal: int, asked: float, patience: float) -> Staged:
    """Raises unless every site that is still live has agreed."""
    votes: dict[str, Vote] = {}
    refusals: dict[str, str] = {}
    deadline, slowest = time.monotonic() + patience, 0.0
    while True:
        live = store.reports().keys()
        for box, vote in store.values(VOTES, Vote).items():
            if vote and vote.proposal == proposal and box not in votes:
                votes[box], slowest = vote, time.time() - asked
                if (refusal := _refusal(vote, asked, time.time())) is not None:
                    refusals[box] = refusal
                    deadline = min(deadline, time.monotonic() + _AFTER_REFUSAL_SECONDS)
        if not (silent := live - votes.keys()) or time.monotonic() > deadline:
            break
        _pause(len(live))
    if refusals:
        raise InputError(
            "\n  ".join(["it is refused, so no site switches:", *by_text(refusals.items())])
        )
    ids = {box: vote.key_files for box, vote in votes.items() if vote.key_files}
    if len(set(ids.values())) > 1:
        heading = "the pools' key files differ, so no site switches; their ids are:"
        raise InputError("\n  ".join([heading, *by_text(ids.items())]))
    if silent:
        raise WireveilError(
            f"no site switches, since {some_of(map(site_of, silent))} did not stage it within "
            f"{patience:g} s; see the log there, or give a longer --timeout"
        )
    warnings = by_text((box, text) for box, vote in votes.items() for text in vote.warnings)
    return Staged(frozenset(votes), any(v.learns for v in votes.values()), slowest, (*warnings,))


def _lacking(
    store: Store, boxes: Collection[str], has: Callable[[Report], bool], seconds: float
) -> Mapping[str, Report | None]:
    deadline, left = time.monotonic() + seconds, set(boxes)
    while True:
        reports = store.reports()
        left -= {box for box, report in reports.items() if has(report)}
        if not left or time.monotonic() > deadline:
            return {box: reports.get(box) for box in left}
        _pause(len(reports))


def confirm(store: Store, version: Version, boxes: Collection[str], *, in_force: bool) -> None:
    """Raises unless those boxes have heard of the version; or, with `in_force`, run it."""
    number = version.number
    if in_force and boxes:
        time.sleep(max(0, version.at - time.time()))
    lacking = _lacking(
        store, boxes, lambda r: (r.version if in_force else r.newest) >= number, _CONFIRM_SECONDS
    )
    if lacking:
        silence = "it has not confirmed; if it is cut off, it switches once it is back"
        said = ((box, (report and report.problem) or silence) for box, report in lacking.items())
        heading = f"version {number} is published, but not every site has it:"
        raise WireveilError("\n  ".join([heading, *by_text(said)]))
