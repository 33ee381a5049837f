"""Figures 19(b) and (c): how long the controller takes."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import mean

from matplotlib.figure import Figure

from bench.reproduce import plots
from bench.reproduce.papers import P4_IPSEC
from bench.reproduce.parts import (
    NOT_TESTED,
    Cell,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    measured_row,
)
from bench.reproduce.repeats import Precision
from bench.reproduce.verdicts import between, near
from bench.tunnel_operations import operation_times_ms
from bench.tunnels import PAPER_RENEWAL_MS, PAPER_SETUP_MS, times

_PRECISION, _BATCHES, _SAMPLES = Precision(), 10, 500
# Each operation's name, and the paper's mean in milliseconds.
_OPERATIONS = {
    "generate": ("Generating an SA", 0.084),
    "insert": ("Inserting an entry", 0.702),
    "modify": ("Updating an entry", 0.587),
}


def _batch_means(samples: Sequence[float]) -> list[float]:
    """The paper gives means. Neighbouring samples share the machine's state, so batches repeat."""
    size = len(samples) // _BATCHES
    return [mean(samples[start : start + size]) for start in range(0, size * _BATCHES, size)]


def _distributions(cases: Mapping[str, tuple[float, Sequence[float]]]) -> Figure:
    figure, row = plots.panels(len(cases), "ms", *["done, %"] * len(cases))
    for axes, (name, (paper, samples)) in zip(row, cases.items(), strict=True):
        plots.cumulative(axes, samples, plots.BLUE, "measured")
        axes.axvline(paper, color=plots.PAPER, label="the paper's mean")
        # A few samples that meet the scheduler would squeeze the rest into the corner.
        most = sorted(samples)[len(samples) * 98 // 100]
        axes.set(title=name, xlim=(0, 1.15 * max(paper, most)))
    return plots.finish(figure)


def _control(context: Context) -> Iterator[Part]:
    found = times(context.directory)
    cases = {
        "Setup": (PAPER_SETUP_MS, found.setup_ms),
        "Renewal": (PAPER_RENEWAL_MS, found.renewal_ms),
    }
    rows = []
    for name, (paper, samples) in cases.items():
        ours = _PRECISION.median(_batch_means(samples))
        rows.append(measured_row(name, "ms", paper, ours))
        finding = f"{name} by a controller is quick: {paper} ms"
        yield between(finding, ours.interval, most=2 * paper, unit="ms")
    yield Plot(
        _distributions(cases), "Measured at the controller: how many were done within each time."
    )
    yield Comparison(
        "Mean time",
        rows,
        "Both are a few P4Runtime writes to two nodes on one host, timed to the last "
        "confirmation. The paper's nodes are BMv2 switches; ours are software NICs behind mutual "
        "TLS, which share this machine's cores with the controller. So we allow a factor of two.",
    )
    data = [(name.lower(), sample) for name, (_, samples) in cases.items() for sample in samples]
    yield Data("samples", ["operation", "ms"], data)


def _operations(context: Context) -> Iterator[Part]:
    turns = operation_times_ms(context.directory, _SAMPLES)
    samples = {operation: [turn[operation] for turn in turns] for operation in turns[0]}
    means = {operation: _batch_means(each) for operation, each in samples.items()}
    paper = {operation: ms for operation, (_, ms) in _OPERATIONS.items()}
    yield between(
        "Generating keys is almost negligible: 0.12 of an insertion",
        _PRECISION.ratio(means["generate"], means["insert"]).interval,
        most=0.2,
        what="its share of an insertion",
    )
    yield near(
        "An update takes about as long as an insertion",
        _PRECISION.ratio(means["modify"], means["insert"]).interval,
        round(paper["modify"] / paper["insert"], 2),
        0.25,
        what="their ratio",
    )
    cases = {name: (ms, samples[operation]) for operation, (name, ms) in _OPERATIONS.items()}
    yield Plot(_distributions(cases), "Measured: how many were done within each time.")
    names: dict[str, tuple[str, Cell]] = {
        **_OPERATIONS,
        "delete": ("Deleting an entry", NOT_TESTED),
    }
    yield Comparison(
        "Mean time",
        [
            measured_row(name, "ms", ms, _PRECISION.median(means[operation]), decimals=3)
            for operation, (name, ms) in names.items()
        ],
        "A write is one P4Runtime call with one outbound SA. The paper's goes to BMv2. Ours goes "
        "over mutual TLS to a node's server, which answers once the forwarder has the SA.",
    )
    rows = [[round(ms, 4) for ms in turn.values()] for turn in turns]
    yield Data("samples", [f"{operation}_ms" for operation in samples], rows)


_STATISTICS = f"A repeat is the mean of a tenth of them. {_PRECISION}"
CONTROL = Item(
    "ipsec-control",
    P4_IPSEC,
    "Figure 19(b): tunnel setup and renewal",
    "A controller sets up a tunnel between two software NICs, and renews an SA that has reached "
    f"its soft limit, a hundred times each. {_STATISTICS}",
    _control,
)
OPERATIONS = Item(
    "ipsec-operations",
    P4_IPSEC,
    "Figure 19(c): the steps of a setup",
    "The controller's code generates an SA, and inserts, updates and deletes it on a software "
    f"NIC, {_SAMPLES:,} times by turns. {_STATISTICS}",
    _operations,
)
