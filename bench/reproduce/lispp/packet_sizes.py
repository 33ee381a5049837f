"""Figure 9: packet rate, throughput and latency by packet size."""

from collections.abc import Iterator
from itertools import product

from bench.calibration import PAPER_LATENCY_US, PAPER_MPPS
from bench.reproduce import plots
from bench.reproduce.lispp.modelled import (
    FAMILIES,
    FITTED,
    LINK_GIGABITS,
    baseline,
    delay,
    gigabits,
    modelled_row,
    rate,
    tuned,
)
from bench.reproduce.live import speed
from bench.reproduce.live.experiment import PAPERS, Case
from bench.reproduce.live.points import Point, as_data, draw, point_row, summary_claim
from bench.reproduce.live.udp import UdpTest
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_IN_TEXT,
    NOT_TESTED,
    Cell,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
    if_available,
)
from bench.reproduce.verdicts import incomparable
from wireveil.card_tools.profile.chip import WIRE_OVERHEAD
from wireveil.card_tools.profile.estimate import Doubt, Estimate

_GIGABITS = "gigabits"
_SAME_LATENCY = 0.8, 1.25
_PAPER_FULL_MPPS = {1000: 1.25, 1400: 0.9}
_PAPER_FULL_FROM_BYTES = 600


def _modelled() -> Iterator[Part]:
    figure, (packets, throughput, latency) = plots.panels(
        3, "frame, bytes", "Mpps", "Gbit/s", "added latency, µs"
    )
    sizes, data = range(100, 1401, 20), []
    for family in FAMILIES:
        for name, card, line in (
            ("published design", baseline(family), "-"),
            ("wireveil", tuned(family), "--"),
        ):
            rates, us = [rate(card, size) for size in sizes], delay(card)
            bits = []
            for size, mpps in zip(sizes, rates, strict=True):
                bits.append(Doubt(*(gigabits(each, size) for each in mpps)))
                likely = mpps.likely, bits[-1].likely, us.likely
                data.append((name, family, size, *likely, *mpps[::2], *us[::2]))
            colour, label = plots.FAMILY_COLOURS[family], f"IPv{family}, {name}, modelled"
            for axes, values in (packets, rates), (throughput, bits), (latency, [us] * len(sizes)):
                plots.ranged_line(axes, sizes, values, line, colour, label)
    packets.plot(
        [100, 100, *_PAPER_FULL_MPPS],
        [*PAPER_MPPS.values(), *_PAPER_FULL_MPPS.values()],
        **plots.PAPER_MARK,
        label="the paper's text",
    )
    throughput.plot([_PAPER_FULL_FROM_BYTES, 1000, 1400], [LINK_GIGABITS] * 3, **plots.PAPER_MARK)
    latency.plot([100, 1400], [PAPER_LATENCY_US] * 2, **plots.PAPER_MARK)
    yield Plot(
        plots.finish(figure),
        "Modelled, on a 10 Gbit/s link. Throughput counts each frame's 24 bytes of overhead on "
        "the wire.",
    )

    slowest = min((baseline(family) for family in FAMILIES), key=Estimate.mpps)
    full_from = slowest.doubt(lambda end: LINK_GIGABITS * 1e3 / 8 / end.mpps() - WIRE_OVERHEAD)
    yield Comparison(
        "Our rebuild of the published design, on the modelled card",
        [
            *(
                modelled_row(
                    f"IPv{f}, small packets", "Mpps", PAPER_MPPS[f], rate(baseline(f)), FITTED
                )
                for f in FAMILIES
            ),
            *(
                modelled_row(
                    f"IPv{f}, added latency", "µs", 60, delay(baseline(f)), f"about; {FITTED}", 1
                )
                for f in FAMILIES
            ),
            modelled_row(
                "The link is full from", "bytes", _PAPER_FULL_FROM_BYTES, full_from, "over", 0
            ),
            *(
                modelled_row(
                    f"{size:,}-byte packets", "Mpps", paper, rate(slowest, size), "by arithmetic"
                )
                for size, paper in _PAPER_FULL_MPPS.items()
            ),
        ],
        "The first four agree because the model's constants were fitted to them, so they "
        "prove nothing; Figure 11 tests the model. The rest follow from the link's speed, where "
        "we count Ethernet's 24 bytes of overhead and the paper rounds. The model has no cost "
        "that grows with a packet's size.",
    )
    yield incomparable(
        "The card forwards 2.15 and 2.64 Mpps, and adds about 60 µs",
        "the model was fitted to these figures",
    )
    yield Data(
        "modelled",
        [
            "firmware",
            "family",
            "frame_bytes",
            "mpps",
            "gigabits",
            "added_latency_us",
            "least_mpps",
            "most_mpps",
            "least_us",
            "most_us",
        ],
        data,
    )


def _live_rows(point: Point, case: Case, source: Source) -> Iterator[Row]:
    """The paper's values are of its own design."""
    at, is_papers = f"{point.x:,} bytes", case.design == PAPERS
    paper_mpps: Cell = PAPER_MPPS[case.network.version] if point.x == 100 else NOT_IN_TEXT
    yield point_row(at, "Mpps", paper_mpps if is_papers else NOT_TESTED, point, speed.MPPS, source)
    if not case.design:
        yield point_row(f"latency at {at}", "µs", NOT_IN_TEXT, point, speed.LATENCY, source)
    else:
        paper_us, remark = (PAPER_LATENCY_US, "about") if is_papers else (NOT_TESTED, "")
        yield point_row(f"added at {at}", "µs", paper_us, point, speed.ADDED, source, remark)


def _live(context: Context) -> Iterator[Part]:
    experiment = context.rig.experiment
    precision, sizes = experiment.precision, sorted(experiment.frame_bytes)
    with UdpTest(context) as test:
        found = speed.speeds(test, experiment.cases, sizes)
    rows: list[Row] = []
    points, claims = [], []
    for prefix, cases in test.by_prefix(case for case, _ in found).items():
        for case, size in product(cases, sizes):
            point = found[case, size].point(precision, prefix, test.label(case), size)
            bits = precision.median([gigabits(mpps, size) for mpps in found[case, size].mpps])
            senders = [*point.senders, _GIGABITS] if point.senders else []
            points.append(
                point._replace(figures={**point.figures, _GIGABITS: bits}, senders=senders)
            )
            if size in (sizes[0], sizes[-1]):
                rows += _live_rows(point, case, test.device.source)
        for case in (case for case in cases if case.design == PAPERS and len(sizes) > 1):
            claims.append(
                summary_claim(
                    f"Added latency does not depend on size ({prefix}; {test.device.source})",
                    f"that at {sizes[-1]:,} bytes over that at {sizes[0]:,}",
                    precision.ratio(
                        found[case, sizes[-1]].added_us, found[case, sizes[0]].added_us
                    ),
                    *_SAME_LATENCY,
                )
            )
    labels = {speed.MPPS: "Mpps", _GIGABITS: "Gbit/s"} | speed.LABELS
    yield Plot(draw(points, "frame, bytes", labels), f"Measured through {test.device.name}.")
    yield Comparison(f"Through {test.device.name}", rows, speed.method(test))
    yield from claims
    yield as_data("live", "prefix", "frame_bytes", points)
    yield from test.records()


def _figure_9(context: Context) -> Iterator[Part]:
    yield from if_available("the model", _modelled())
    yield from if_available("the live test", _live(context))


FIGURE_9 = Item(
    "lispp-figure-9",
    LISPP,
    "Figure 9: rate and latency by packet size",
    "UDP from an IPv4 /24 and an IPv6 /64, in frames of 100 to 1,400 bytes. Added latency is one "
    "way, beyond that of a reference which translates nothing.",
    _figure_9,
)
