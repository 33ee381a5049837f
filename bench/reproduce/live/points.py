"""Measured points, as the report's plots, rows, claims and data."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter

from bench.reproduce import plots
from bench.reproduce.parts import Cell, Data, Row, Source, measured_row
from bench.reproduce.repeats import Summary
from bench.reproduce.verdicts import Claim, between, incomparable

SENDERS_LIMIT = "the sender's limit, not the device's"
REFERENCES = ("plain wire", "pass-through")
_OUTLINE: dict[str, Any] = {"color": plots.PAPER, "ms": 10, "mfc": "none", "mew": 0.6}
_COLOURS = plots.BLUE, plots.ORANGE, plots.GREEN, "#8a4fa8", "#b8336a", "#8c6d31"


class Point(NamedTuple):
    group: str  # Its row of panels.
    series: str
    x: float
    figures: Mapping[str, Summary]  # By the name of a column of data.
    senders: Collection[str] = ()  # The figures that the sender limited.


def colours(series: Sequence[str]) -> dict[str, str]:
    designs = [name for name in dict.fromkeys(series) if name not in REFERENCES]
    found = {name: _COLOURS[n % len(_COLOURS)] for n, name in enumerate(designs)}
    return {name: found.get(name, plots.GREY) for name in series}


def _draw_panel(
    axes: Axes, points: Sequence[Point], key: str, colour_of: Mapping[str, str]
) -> None:
    for series, colour in colour_of.items():
        if not (line := sorted((p for p in points if p.series == series), key=lambda p: p.x)):
            continue
        places, found = [point.x for point in line], [point.figures[key] for point in line]
        intervals, wide = [each.interval for each in found], [each.too_wide for each in found]
        # A square still shows where a design's dot covers it.
        style = "s--" if series in REFERENCES else "o-"
        plots.interval_line(axes, places, intervals, colour, series, wide, style)
    if limited := [(p.x, p.figures[key].median) for p in points if key in p.senders]:
        axes.plot(*zip(*limited, strict=True), "^", label=SENDERS_LIMIT, **_OUTLINE)


def _fit(axes: Axes, found: Sequence[Summary], *, is_log: bool) -> None:
    """An interval that is too wide may run off the panel, or it would flatten the rest."""
    shown = [y for each in found for y in ([each.median] if each.too_wide else each.interval)]
    shown = [y for y in shown if math.isfinite(y) and (y > 0 or not is_log)] or [1]
    if is_log:
        axes.set(yscale="log", ylim=(min(shown) / 2, max(shown) * 2))
        steps = (1,) if max(shown) > 30 * min(shown) else (1, 2, 5)
        axes.yaxis.set_major_locator(LogLocator(subs=steps))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        top = max(0, *shown) or 1
        axes.set_ylim(1.15 * min(0, *shown) - 0.03 * top, 1.15 * top)


def draw(
    points: Sequence[Point], x_label: str, y_labels: Mapping[str, str], log: Collection[str] = ()
) -> Figure:
    """A panel for each group and figure. `log` names the figures, or "x", that have a log scale."""
    groups = list(dict.fromkeys(point.group for point in points))
    height = 1 + len(groups) * (2.2 if len(groups) <= 2 else 1.6)
    figure = Figure(figsize=(9, height), layout="constrained")
    grid = figure.subplots(len(groups), len(y_labels), squeeze=False)
    colour_of = colours([point.series for point in points])
    for group, row in zip(groups, grid, strict=True):
        row[0].set_title(group, loc="left")
        for axes, (key, y_label) in zip(row, y_labels.items(), strict=True):
            here = [point for point in points if point.group == group and key in point.figures]
            _draw_panel(axes, here, key, colour_of)
            _fit(axes, [point.figures[key] for point in here], is_log=key in log)
            axes.set(ylabel=y_label, xlabel=x_label if group == groups[-1] else None)
            axes.grid(axis="y", color="#e6e9ed")
            if "x" in log:
                axes.set_xscale("log")
                places = sorted({point.x for point in points})
                axes.set_xticks(places, [f"{x:g}" for x in places], fontsize=7)
                axes.set_xticks([], minor=True)
            else:
                axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 4, 8]))
    return plots.finish(figure, from_zero=False)


def as_data(name: str, group: str, x: str, points: Sequence[Point]) -> Data:
    """A row for each figure of each point."""
    rows: list[list[Cell]] = [
        [
            *(point.group, point.series, point.x, key),
            *(y if math.isfinite(y) else "" for y in (found.median, found.least, found.most)),
            *(int(found.too_wide), int(key in point.senders)),
        ]
        for point in points
        for key, found in point.figures.items()
    ]
    columns = "figure", "median", "least", "most", "too_wide", "senders_limit"
    return Data(name, [group, "series", x, *columns], rows)


def point_row(
    quantity: str, unit: str, paper: Cell, point: Point, key: str, source: Source, remark: str = ""
) -> Row:
    found = point.figures[key]
    quantity = f"{point.group}, {point.series}: {quantity}"
    if key in point.senders:
        quantity += f" ({SENDERS_LIMIT})"
    if math.isnan(found.median):
        return Row(quantity, unit, paper, "no figure", source, remark)
    return measured_row(quantity, unit, paper, found, remark)._replace(source=source)


def summary_claim(
    finding: str,
    what: str,
    found: Summary,
    least: float,
    most: float = math.inf,
    *,
    is_senders: bool = False,
) -> Claim:
    if is_senders:
        return incomparable(finding, f"the rate is {SENDERS_LIMIT}")
    claim = between(finding, found.interval, least, most, what=what)
    if found.too_wide:
        return incomparable(finding, f"the interval is too wide for {what}", claim.ours)
    return claim
