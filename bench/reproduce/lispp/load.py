"""Beyond the paper: latency against offered load, and the highest rate without loss."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from bench.reproduce.lispp.modelled import gigabits
from bench.reproduce.live.experiment import Case
from bench.reproduce.live.points import Point, as_data, draw, point_row
from bench.reproduce.live.rates import fell_short, lossless_rate, mostly
from bench.reproduce.live.udp import UdpTest
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import NOT_TESTED, Comparison, Context, Item, Part, Plot
from bench.reproduce.verdicts import incomparable

_LOSS, _MPPS, _GIGABITS = "loss_percent", "lossless_mpps", "lossless_gigabits"


def _percentiles(test: UdpTest) -> Iterator[Part]:
    experiment, median = test.experiment, test.experiment.precision.median
    found = test.compare(
        experiment.cases,
        list(product(experiment.frame_bytes, experiment.loads_mpps)),
        lambda offer, point: offer(*point, timed=True),
    )
    keys = {f"p{percent:g}_us": percent for percent in experiment.percentiles}

    def point(prefix: str, case: Case, size: int, mpps: float) -> Point:
        trials = found[case, (size, mpps)]
        figures = {key: median([t.percentile_us(p) for t in trials]) for key, p in keys.items()}
        # Loss is often 0, so its interval is judged against one percent at least.
        figures[_LOSS] = median([trial.loss_percent for trial in trials], scale=1)
        senders = figures if mostly(list(map(fell_short, trials))) else ()
        return Point(f"{prefix}, {size:,} bytes", test.label(case), mpps, figures, senders)

    labels = {key: f"p{percent:g}, µs" for key, percent in keys.items()} | {_LOSS: "lost, %"}
    every = []
    for prefix, cases in test.by_prefix(case for case, _ in found).items():
        points = [point(prefix, case, *at) for case, at in found if case in cases]
        every += points
        yield Plot(
            draw(points, "offered, Mpps", labels, log=["x", *keys]),
            f"One-way latency from {prefix} through {test.device.name}: percentiles of the frames "
            "that arrived, and the share that did not. At the sender's limit, less was offered "
            "than the axis says.",
        )
    yield as_data("percentiles", "traffic", "asked_mpps", every)


def _lossless(test: UdpTest) -> Iterator[Part]:
    experiment, median = test.experiment, test.experiment.precision.median
    found = test.compare(
        experiment.cases,
        experiment.frame_bytes,
        lambda offer, size: lossless_rate(partial(offer, size), experiment.search_steps),
    )

    def point(prefix: str, case: Case, size: int) -> Point:
        rates = found[case, size]
        figures = {
            _MPPS: median([rate.mpps for rate in rates]),
            _GIGABITS: median([gigabits(rate.mpps, size) for rate in rates]),
        }
        senders = figures if mostly([rate.is_senders for rate in rates]) else ()
        return Point(prefix, test.label(case), size, figures, senders)

    points = [
        point(prefix, case, size)
        for prefix, cases in test.by_prefix(case for case, _ in found).items()
        for case, size in product(cases, experiment.frame_bytes)
    ]
    yield Plot(
        draw(points, "frame, bytes", {_MPPS: "Mpps", _GIGABITS: "Gbit/s"}),
        f"The highest rate without loss through {test.device.name}.",
    )
    yield Comparison(
        f"The highest rate without loss, through {test.device.name}",
        [
            point_row(f"{p.x:,} bytes", "Mpps", NOT_TESTED, p, _MPPS, test.device.source)
            for p in points
            if p.x in (min(experiment.frame_bytes), max(experiment.frame_bytes))
        ],
        f"Each repeat is a binary search of {experiment.search_steps} steps, as in RFC 2544. That "
        f"asks for trials of 60 s, and a shorter one meets fewer rare stalls. {test.method}",
    )
    yield as_data("lossless", "prefix", "frame_bytes", points)


def _load(context: Context) -> Iterator[Part]:
    with UdpTest(context) as test:
        yield from _percentiles(test)
        yield from _lossless(test)
    yield incomparable(
        "Rate under a flood, and latency on an idle link",
        "the paper gives no percentiles, and no rate without loss",
    )
    yield from test.records()


LOAD = Item(
    "lispp-load",
    LISPP,
    "Latency against load, and the highest rate without loss",
    "UDP at a steady rate, for each frame size, beside a reference that is not translated.",
    _load,
)
