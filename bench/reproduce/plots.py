"""One look for every plot. Black is always the paper."""

import io
import math
from collections.abc import Container, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.reproduce.verdicts import Interval

PAPER, BLUE, ORANGE, GREEN, GREY = "#222222", "#1f5fa8", "#d9730d", "#2a8c68", "#9aa5b1"
FAMILY_COLOURS = {4: BLUE, 6: ORANGE}
PAPER_MARK: dict[str, Any] = {"color": PAPER, "marker": "D", "linestyle": "", "zorder": 3}
_LEGEND_LETTERS = 130  # What a figure's width has room for.
_TOO_WIDE = "interval too wide to quote"
_ABOVE: dict[str, Any] = {"fontsize": 8, "ha": "center", "va": "bottom"}

matplotlib.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 10,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "legend.frameon": False,
        "lines.markersize": 4.5,
        # Text stays text, and the same plot gives the same file.
        "svg.fonttype": "none",
        "svg.hashsalt": "wireveil",
        "savefig.dpi": 200,  # For clouds of dots, which are rasterized.
        "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    }
)


def panels(count: int, x_label: str, *y_labels: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes, y_label in zip(row, y_labels, strict=True):
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.grid(axis="y", color="#e6e9ed")
    return figure, row


def _legend_width(labels: Sequence[str], columns: int) -> int:
    """In letters, of which each column's mark takes about eight."""
    return sum(8 + max(map(len, column)) for column in np.array_split(labels, columns))


def finish(figure: Figure, *, from_zero: bool = True) -> Figure:
    """Gives the panels one legend, where it covers nothing."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
        if from_zero:
            axes.set_ylim(min(0, 1.1 * axes.dataLim.y0), 1.06 * max(0, axes.get_ylim()[1]))
    if entries:
        columns = len(entries) if len(entries) <= 4 else 3
        while columns > 1 and _legend_width(list(entries), columns) > _LEGEND_LETTERS:
            columns -= 1
        place: Any = "outside lower center"
        figure.legend(entries.values(), entries, loc=place, ncols=columns)
    return figure


def grouped_bars(
    axes: Axes,
    groups: Sequence[str],
    series: Mapping[str, tuple[str, Sequence[float]]],
    shown_as: str = "{:,.2f}",
) -> None:
    """`series` gives each label's colour, and its value in each group."""
    width = 0.8 / len(series)
    for number, (label, (colour, values)) in enumerate(series.items()):
        places = [group + (number + 0.5) * width - 0.4 for group in range(len(groups))]
        bars = axes.bar(places, values, 0.94 * width, color=colour, label=label)
        axes.bar_label(bars, fmt=shown_as, fontsize=8, padding=1)
    axes.set_xticks(range(len(groups)), groups)


def ranged_bars(
    axes: Axes,
    groups: Sequence[str],
    series: Mapping[str, tuple[str, Sequence[Interval]]],
    shown_as: str,
    too_wide: Container[tuple[str, str]] = (),
) -> None:
    """As `grouped_bars`, with whiskers. Each bar's figures stand above its whisker.

    `too_wide` holds the label and the group of each bar that is to be hollow.
    """
    width = 0.9 / len(series)
    for number, (label, (colour, values)) in enumerate(series.items()):
        for group, (least, likely, most) in enumerate(values):
            if math.isnan(likely):
                continue
            place, text = group + (number + 0.5) * width - 0.45, shown_as.format(likely)
            if (label, groups[group]) in too_wide:
                axes.bar(place, likely, 0.94 * width, color="white", edgecolor=colour)
                axes.bar(place, 0, 0, color="white", edgecolor=GREY, label=_TOO_WIDE)
                axes.bar(place, 0, 0, color=colour, label=label)
            else:
                axes.bar(place, likely, 0.94 * width, color=colour, label=label)
            if least < most:
                axes.plot([place] * 2, [least, most], "_-", color=PAPER, linewidth=1)
                text += f"\n({shown_as.format(least)} to\n{shown_as.format(most)})"
            axes.annotate(text, (place, most), (0, 2), textcoords="offset points", **_ABOVE)
    axes.set_xticks(range(len(groups)), groups)
    axes.margins(y=0.25)


def ranged_line(
    axes: Axes,
    places: Sequence[float],
    values: Sequence[Interval],
    style: str,
    colour: str,
    label: str,
) -> None:
    least, likely, most = zip(*values, strict=True)
    axes.plot(places, likely, style, color=colour, label=label)
    axes.fill_between(places, least, most, color=colour, alpha=0.12, linewidth=0)


def interval_line(
    axes: Axes,
    places: Sequence[float],
    values: Sequence[Interval],
    colour: str,
    label: str,
    too_wide: Sequence[bool] = (),
    style: str = "o-",
) -> None:
    """Measured points with confidence intervals. One that is too wide is hollow, and unjoined."""
    wide = list(too_wide) or [False] * len(values)
    firm = [math.nan if w else value[1] for value, w in zip(values, wide, strict=True)]
    axes.plot(places, firm, style, color=colour, label=label)
    for place, (least, likely, most), is_wide in zip(places, values, wide, strict=True):
        alpha = 0.35 if is_wide else 1
        axes.plot([place] * 2, [least, most], "_-", color=colour, linewidth=1, alpha=alpha)
        if is_wide:
            axes.plot(place, likely, "o", color=colour, markerfacecolor="white")
    if any(wide):
        axes.plot([], [], "o", color=GREY, markerfacecolor="white", label=_TOO_WIDE)


def cumulative(axes: Axes, samples: Sequence[float], colour: str, label: str) -> None:
    shares = [100 * (rank + 1) / len(samples) for rank in range(len(samples))]
    axes.step(sorted(samples), shares, where="post", color=colour, label=label)


def as_pdf(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()


def as_svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return file.getvalue()
