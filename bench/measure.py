"""What the benchmarks share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from testbed.box import wireveil

# The measured program has the last core to itself; everything else takes the first.
CORE, OTHER_CORE = max(os.sched_getaffinity(0)), min(os.sched_getaffinity(0))


class UnavailableError(Exception):
    """This machine cannot run the benchmark."""


class Target(NamedTuple):
    ratio: float
    at_most: bool = False

    def is_met_by(self, ratio: float) -> bool:
        return ratio <= self.ratio if self.at_most else ratio >= self.ratio

    def __str__(self) -> str:
        return f"{'<=' if self.at_most else '>='} {self.ratio:g}"


class Result(NamedTuple):
    case: str
    unit: str
    ours: float
    peer: float
    ratio: float
    target: Target | None = None

    @classmethod
    def of(
        cls,
        case: str,
        unit: str,
        pairs: Sequence[tuple[float, float]],
        target: Target | None = None,
    ) -> "Result":
        """Medians. A machine's speed drifts, so the ratio is taken within each pair."""
        ours, peer = zip(*pairs, strict=True)
        return cls(case, unit, median(ours), median(peer), median(a / b for a, b in pairs), target)


def by_turns(
    ours: Callable[[], float], peer: Callable[[], float], turns: int
) -> list[tuple[float, float]]:
    return [(ours(), peer()) for _ in range(turns)]


def new_config(directory: Path, prefixes: Sequence[str]) -> Path:
    """What `wireveil init` writes, untouched."""
    path = directory / f"{len(list(directory.glob('*.toml')))}.toml"
    wireveil("init", "-c", path, *prefixes)
    return path
