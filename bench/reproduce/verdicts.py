"""Whether our figures bear out what a paper finds."""

import math
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

Interval = tuple[float, float, float]  # The least, the likely and the most.


class Verdict(StrEnum):
    AGREES = "agrees"
    DIFFERS = "differs"
    INCOMPARABLE = "cannot be compared"


class Claim(NamedTuple):
    finding: str  # The paper's.
    criterion: str
    ours: str
    verdict: Verdict


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def between(
    finding: str,
    ours: float | Interval,
    least: float = -math.inf,
    most: float = math.inf,
    unit: str = "",
    what: str = "ours",
) -> Claim:
    """An interval agrees only if all of it is inside, and differs only if none of it is."""
    low, likely, high = ours if isinstance(ours, tuple) else (ours,) * 3
    if least <= low and high <= most:
        verdict = Verdict.AGREES
    else:
        verdict = Verdict.DIFFERS if high < least or low > most else Verdict.INCOMPARABLE
    if math.isinf(least) or math.isinf(most):
        bounds = f"at most {_number(most)}" if math.isinf(least) else f"at least {_number(least)}"
    else:
        bounds = _number(least) if least == most else f"{_number(least)} to {_number(most)}"
    ends = _number(low), _number(high)
    span = f" ({ends[0]} to {ends[1]})" if ends[0] != ends[1] else ""
    criterion, found = f"{what} is {bounds} {unit}", f"{_number(likely)}{span} {unit}"
    return Claim(finding, criterion.strip(), found.strip(), verdict)


def near(
    finding: str,
    ours: float | Interval,
    paper: float,
    share: float,
    unit: str = "",
    what: str = "ours",
) -> Claim:
    claim = between(finding, ours, paper - share * abs(paper), paper + share * abs(paper), unit)
    criterion = f"{what} is within {100 * share:g}% of {_number(paper)} {unit}"
    return claim._replace(criterion=criterion.strip())


def holds(finding: str, criterion: str, ours: str, is_met: bool) -> Claim:
    """For a criterion that is no range, such as an order."""
    return Claim(finding, criterion, ours, Verdict.AGREES if is_met else Verdict.DIFFERS)


def incomparable(finding: str, reason: str, ours: str = "") -> Claim:
    """For what no figure of ours could decide."""
    return Claim(finding, f"no criterion: {reason}", ours, Verdict.INCOMPARABLE)


def overall(claims: Iterable[Claim]) -> Verdict:
    found = {claim.verdict for claim in claims}
    return next((v for v in (Verdict.DIFFERS, Verdict.AGREES) if v in found), Verdict.INCOMPARABLE)
