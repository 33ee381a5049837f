"""Table 1: latency by the function that names a link."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import median

from bench.ibf_latency import SAMPLES, WIRE, samples_ns, summarise
from bench.reproduce import plots
from bench.reproduce.papers import SECURE_IBF
from bench.reproduce.parts import (
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Raw,
    Row,
    Source,
    measured_row,
)
from bench.reproduce.repeats import Precision
from bench.reproduce.sheets import as_csv
from bench.reproduce.verdicts import Claim, between, incomparable

# Each path's name, and the paper's average and standard deviation in nanoseconds.
_PAPER = {
    WIRE: ("Wire", 12_784, 4_448.96),
    "static": ("Static (LIPSIN)", 14_627, 4_204.58),
    "aes": ("AES", 15_057, 3_756.86),
    "moustique": ("Moustique", 15_272, 4_991.28),
}
_PAPER_OLD_WIRE_NS = 12_549  # For LIPSIN's shorter header.
NAMES = {path: name for path, (name, *_) in _PAPER.items()}
PAPER_ADDED_NS = {
    path: mean - (_PAPER_OLD_WIRE_NS if path == "static" else _PAPER[WIRE][1])
    for path, (_, mean, _) in _PAPER.items()
    if path != WIRE
}
CIPHER_IS_SMALL = "A cipher's delay is small beside the forwarder's: at most 0.32 µs of 3"
SMALL_SHARE = 25  # per cent
_PRECISION, _BATCH = Precision(), 500


def _claims(medians: Mapping[str, Sequence[float]]) -> Iterator[Claim]:
    slower = _PRECISION.difference(medians["moustique"], medians["aes"]).interval
    what = "Moustique's latency less AES's"
    yield between("AES is faster than Moustique", slower, least=0, unit="ns", what=what)
    for path in ("aes", "moustique"):
        repeats = zip(medians[path], medians["static"], medians[WIRE], strict=True)
        shares = [100 * (ours - static) / (ours - wire) for ours, static, wire in repeats]
        what = f"{NAMES[path]}'s share of what the forwarder adds"
        share = _PRECISION.median(shares).interval
        yield between(CIPHER_IS_SMALL, share, most=SMALL_SHARE, unit="%", what=what)
    yield incomparable("The latencies themselves", "they are of an FPGA and real cables")


def _table_1(context: Context) -> Iterator[Part]:
    samples = samples_ns(context.directory)
    found = {path: summarise(each) for path, each in samples.items()}
    medians = {
        path: [median(each[start : start + _BATCH]) for start in range(0, SAMPLES, _BATCH)]
        for path, each in samples.items()
    }
    yield from _claims(medians)
    figure, (axes,) = plots.panels(1, "", "one-way latency, µs")
    series = {
        "the paper's NetFPGA, average": (
            plots.PAPER,
            [mean / 1e3 for _, mean, _ in _PAPER.values()],
        ),
        "ours, average": (plots.BLUE, [found[path].mean_ns / 1e3 for path in _PAPER]),
        "ours, median": (plots.GREY, [found[path].median_ns / 1e3 for path in _PAPER]),
    }
    plots.grouped_bars(axes, list(NAMES.values()), series, "{:.1f}")
    yield Plot(plots.finish(figure), "Measured over veth, with one frame in flight at a time.")

    def row(name: str, paper: float, ours: float) -> Row:
        return Row(name, "ns", paper, ours, Source.MEASURED, decimals=0)

    yield Comparison(
        "Latency",
        [
            each
            for path, (name, mean, deviation) in _PAPER.items()
            for each in (
                row(f"{name}, average", mean, found[path].mean_ns),
                row(f"{name}, standard deviation", deviation, found[path].deviation_ns),
            )
        ],
        "The paper's wire is a cable between two network cards and its forwarder an FPGA. Our "
        "wire is a veth pair inside one kernel, and our forwarder a program on another core, so "
        "the hop to it is most of what it adds. A few samples that meet the scheduler can move "
        "an average and dominate a deviation.",
    )
    yield Comparison(
        "What each function adds to the wire",
        [
            measured_row(
                NAMES[path],
                "ns",
                paper,
                _PRECISION.difference(medians[path], medians[WIRE]),
                "from its averages",
                0,
            )
            for path, paper in PAPER_ADDED_NS.items()
        ],
        "Ours are differences of medians, which load disturbs less. As in the paper, Moustique "
        "takes a step for each bit, where AES gives all its bits at once. The paper's LIPSIN has "
        "an older header, with a wire figure of its own (12,549 ns); all our functions share one "
        "header.",
    )
    yield Data(
        "latency", ["path", *found[WIRE]._fields], [(path, *each) for path, each in found.items()]
    )
    table = Data("", [f"{path}_ns" for path in samples], list(zip(*samples.values(), strict=True)))
    yield Raw("samples.csv", as_csv(table))


TABLE_1 = Item(
    "ibf-table-1",
    SECURE_IBF,
    "Table 1: forwarding latency",
    "10,000 frames over a bare wire, and through the software NIC with each function, by turns. "
    "The time runs from the sending call to the receiving kernel's time stamp. "
    f"A repeat is the median of {_BATCH} frames. {_PRECISION}",
    _table_1,
)
