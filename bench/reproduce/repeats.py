"""What repeated measurements show: a median, its confidence interval, and whether to quote it."""

import math
from collections.abc import Callable, Hashable, Sequence
from statistics import median
from typing import NamedTuple, TypeVar

_Case = TypeVar("_Case", bound=Hashable)
_Found = TypeVar("_Found")


def take_turns(
    cases: Sequence[_Case], measure: Callable[[_Case], _Found], repeats: int
) -> dict[_Case, list[_Found]]:
    """Every other repeat runs backwards, so that a drift in the machine's speed favours no case."""
    found: dict[_Case, list[_Found]] = {case: [] for case in cases}
    for repeat in range(repeats):
        for case in list(found)[:: -1 if repeat % 2 else 1]:
            found[case].append(measure(case))
    return found


class Summary(NamedTuple):
    least: float
    median: float
    most: float
    too_wide: bool

    @property
    def interval(self) -> tuple[float, float, float]:
        return self.least, self.median, self.most


class Precision(NamedTuple):
    """A value is one repeat's figure, since the packets within a repeat are not independent."""

    confidence: float = 0.95
    widest: float = 0.25  # An interval's width, as a share of its median.

    def median(self, values: Sequence[float], scale: float = 0) -> Summary:
        """The interval is from order statistics, so it assumes no distribution.

        With too few values for the confidence (under six, for 95%), it is their range, and is too
        wide. So it is if a repeat gave no figure, which is NaN. Its width is judged against
        `scale`, if that is more than the median.
        """
        from scipy.stats import quantile_test  # It takes a second to import.

        known = [float(value) for value in values if math.isfinite(value)]
        if not known:
            return Summary(math.nan, math.nan, math.nan, too_wide=True)
        middle = median(known)
        least, most = map(float, quantile_test(known).confidence_interval(self.confidence))
        if math.isnan(least + most) or len(known) < len(values):
            return Summary(min(known), middle, max(known), too_wide=True)
        return Summary(least, middle, most, most - least > self.widest * max(abs(middle), scale))

    def difference(self, values: Sequence[float], references: Sequence[float]) -> Summary:
        """Within each repeat. It may be near zero, so the reference sets the scale."""
        differences = [a - b for a, b in zip(values, references, strict=True)]
        return self.median(differences, self.median(references).median)

    def ratio(self, values: Sequence[float], references: Sequence[float]) -> Summary:
        """Within each repeat."""
        pairs = zip(values, references, strict=True)
        return self.median([a / b if b > 0 else math.nan for a, b in pairs])

    def __str__(self) -> str:
        return (
            f"Each figure is the median of the repeats, with a {self.confidence:.0%} confidence "
            f"interval; one wider than {self.widest:.0%} of the figure is marked as too wide."
        )
