"""What an item of the report is made of."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from bench.measure import UnavailableError
from bench.reproduce.live.experiment import Experiment, load_experiment
from bench.reproduce.repeats import Summary
from bench.reproduce.verdicts import Claim, Verdict, overall

Cell = str | float


class Source(StrEnum):
    MEASURED = "measured"
    MODELLED = "modelled"
    CARD = "from a card"


NOT_IN_TEXT = "only plotted; not in the text"
NOT_TESTED = "not in the paper"


class Row(NamedTuple):
    quantity: str
    unit: str
    paper: Cell  # Words, where the text gives no number.
    ours: Cell
    source: Source
    remark: str = ""  # How to take the paper's value.
    decimals: int = 2
    # A modelled figure's range, or a measured one's confidence interval.
    span: tuple[float, float] | None = None
    too_wide: bool = False  # The interval is too wide for the figure to be quoted.


def measured_row(
    quantity: str, unit: str, paper: Cell, ours: Summary, remark: str = "", decimals: int = 2
) -> Row:
    span = ours.least, ours.most
    row = Row(quantity, unit, paper, ours.median, Source.MEASURED, remark, decimals, span)
    return row._replace(too_wide=ours.too_wide)


class Comparison(NamedTuple):
    title: str
    rows: Sequence[Row]
    explanation: str  # Why the columns differ or agree. It must hold whatever is measured.


class Plot(NamedTuple):
    figure: Figure
    caption: str


class Data(NamedTuple):
    """One CSV file."""

    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shown: bool = False


class Raw(NamedTuple):
    """A file that is kept beside the report, and is too large to be in it."""

    name: str  # With its suffix.
    content: bytes


class Gap(NamedTuple):
    """Something that is not in the report, and why."""

    reason: str
    failed: bool = False


Part = Claim | Comparison | Plot | Data | Raw | Gap


class Rig(NamedTuple):
    """Where the live tests run. Without interfaces, it is a software NIC of our own."""

    interfaces: tuple[str, str] | None = None
    device: str | None = None
    experiment: Experiment = load_experiment()
    # For a given device's configuration and archive, which it goes on using after the item.
    device_directory: Path | None = None


class Context(NamedTuple):
    directory: Path  # Empty, and the item's own.
    rig: Rig


class Paper(NamedTuple):
    name: str
    citation: str
    link: str = ""


class Item(NamedTuple):
    name: str
    paper: Paper
    title: str
    method: str
    run: Callable[[Context], Iterator[Part]]


class Outcome(NamedTuple):
    item: Item
    parts: Sequence[Part]
    seconds: float = 0

    @property
    def verdict(self) -> Verdict:
        if any(isinstance(part, Gap) and part.failed for part in self.parts):
            return Verdict.INCOMPARABLE
        return overall(part for part in self.parts if isinstance(part, Claim))


def need_tools(*tools: str) -> None:
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        raise UnavailableError(f"it needs {', '.join(missing)}")


def if_available(what: str, parts: Iterator[Part]) -> Iterator[Part]:
    """For one half of an item, so that the other half runs without it."""
    try:
        yield from parts
    except UnavailableError as error:
        yield Gap(f"{what}: {error}")
