"""Figures 6 and 7: throughput by cores, traces and feeds."""

from collections.abc import Iterator
from math import nan

from bench.monitor_ports import FEED_COUNTS, TRACES, mpps_on_two_cores_and_one, rates_on_one_core
from bench.monitor_traffic import MEAN_BYTES
from bench.reproduce import plots
from bench.reproduce.papers import ALPHA_MON
from bench.reproduce.parts import (
    NOT_IN_TEXT,
    Cell,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
    measured_row,
)
from bench.reproduce.repeats import Precision
from bench.reproduce.verdicts import between, near

_PRECISION = Precision()
_PAPER_GIGABITS: dict[str, tuple[Cell, ...]] = {
    "ISP-FULL": (10, 4, 2.4),
    "ISP-HDR": (2, 1, 0.7),
    "DNS": (0.6, NOT_IN_TEXT, NOT_IN_TEXT),
}
_PAPER_FRAME_BYTES = {"ISP-FULL": 716, "ISP-HDR": 54, "DNS": 172}
_IN_MEMORY = (
    "The paper's monitor receives and sends on real network cards and must lose nothing. Ours "
    "reads from memory and sends to null ports, on another CPU, over fewer names and flows, so "
    "it shows the monitor's own cost and no link's limit."
)


def _gigabits(mpps: float, frame_bytes: float) -> float:
    return mpps * frame_bytes * 8 / 1e3


def _figure_6(context: Context) -> Iterator[Part]:
    pairs = mpps_on_two_cores_and_one(context.directory)
    two, one = ([_gigabits(mpps, MEAN_BYTES) for mpps in each] for each in zip(*pairs, strict=True))
    alone, gain = _PRECISION.median(one), _PRECISION.ratio(two, one)
    yield between("One core keeps up with 10 Gbit/s", alone.interval, least=10, unit="Gbit/s")
    finding = "A second core nearly doubles the throughput"
    yield near(finding, gain.interval, 1.8, 0.25, "times", "the gain")
    yield Comparison(
        "Throughput by cores",
        [
            measured_row("One core", "Gbit/s", 10, alone, "about", 1),
            measured_row("Two cores", "Gbit/s", 18, _PRECISION.median(two), decimals=1),
            measured_row("Two cores over one", "times", 1.8, gain),
        ],
        f"{_IN_MEMORY} The paper goes on to 38 Gbit/s on four cores and 40 on five; our benchmark "
        "stops at two, and needs both to be idle.",
    )
    yield Data("turns", ["two_cores_mpps", "one_core_mpps"], pairs)


def _figure_7(context: Context) -> Iterator[Part]:
    figure, panels = plots.panels(3, "feeds", *(f"{trace}, Gbit/s" for trace in TRACES))
    rows, data = [], []
    for axes, trace in zip(panels, TRACES, strict=True):
        rates, published = rates_on_one_core(context.directory, trace), _PAPER_GIGABITS[trace]
        size = rates.mean_frame_bytes
        turns = [[_gigabits(mpps, size) for mpps in rates.mpps_by_feeds[n]] for n in FEED_COUNTS]
        ours, paper_gigabits = list(map(_PRECISION.median, turns)), float(published[0])
        finding = f"One core and one feed keep up with {paper_gigabits:g} Gbit/s of {trace}"
        yield between(finding, ours[0].interval, least=paper_gigabits, unit="Gbit/s")
        if not isinstance(published[-1], str):
            kept = round(published[-1] / paper_gigabits, 2)
            finding = f"Four feeds of {trace} leave {kept} of one feed's rate"
            ratio = _PRECISION.ratio(turns[-1], turns[0]).interval
            yield between(
                finding, ratio, kept / 2, kept * 2, what="ours, to within a factor of two,"
            )
        label, groups = "measured, in memory", list(map(str, FEED_COUNTS))
        marks = [(nan if isinstance(paper, str) else paper,) * 3 for paper in published]
        series = {
            "the paper's text": (plots.PAPER, marks),
            label: (plots.BLUE, [rate.interval for rate in ours]),
        }
        wide = {(label, n) for n, rate in zip(groups, ours, strict=True) if rate.too_wide}
        plots.ranged_bars(axes, groups, series, "{:.1f}", wide)
        rows.append(
            Row(
                f"{trace}, mean packet",
                "bytes",
                _PAPER_FRAME_BYTES[trace],
                size,
                Source.MEASURED,
                decimals=0,
            )
        )
        for feeds, paper, rate in zip(FEED_COUNTS, published, ours, strict=True):
            name = f"{trace}, {feeds} feed{'s' * (feeds > 1)}"
            rows.append(measured_row(name, "Gbit/s", paper, rate, decimals=1))
            data += [(trace, size, feeds, mpps) for mpps in rates.mpps_by_feeds[feeds]]
    yield Plot(plots.finish(figure), "One core's input rate, with a key for each feed.")
    yield Comparison(
        "Throughput on one core",
        rows,
        f"{_IN_MEMORY} Our traces are drawn at random to resemble its Table I, so their mean "
        "sizes differ a little.",
    )
    yield Data("turns", ["trace", "mean_frame_bytes", "feeds", "mpps"], data)


FIGURE_6 = Item(
    "alpha-figure-6",
    ALPHA_MON,
    "Figure 6: more cores",
    "One feed of a mix like the paper's ISP-FULL, from two queues. Gbit/s are packets of its 716 "
    f"bytes. {_PRECISION}",
    _figure_6,
)
FIGURE_7 = Item(
    "alpha-figure-7",
    ALPHA_MON,
    "Figure 7: traces and feeds",
    "The three traces of the paper's Table I, imitated, with alpha 10, a window of 60 s, and "
    f"Crypto-PAn on. These are the one-core points of its curves. {_PRECISION}",
    _figure_7,
)
