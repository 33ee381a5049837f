"""Table 2: TCP's throughput."""

from collections.abc import Iterator

from bench.reproduce.lispp.modelled import FAMILIES, baseline, line_mpps, modelled_row
from bench.reproduce.live.experiment import PAPERS
from bench.reproduce.live.points import Point, point_row, summary_claim
from bench.reproduce.live.tcp import TcpTest
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_TESTED,
    Cell,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Source,
    if_available,
)
from bench.reproduce.verdicts import between
from wireveil.card_tools.profile.estimate import Doubt, Estimate

_PAPER_GIGABITS = {4: 9.38, 6: 9.26}  # The same with and without the cipher.
_FRAME_BYTES = 1514
_SEGMENT_BYTES = {4: 1448, 6: 1428}  # With TCP's timestamps.
_PACKETS_FOR_A_SEGMENT = 2  # At worst each is acknowledged, and the card decrypts that too.
_FINDING, _NO_COST = "FF3-1 in Micro-C costs TCP nothing", 0.98


def _modelled() -> Iterator[Part]:
    rows = []
    for family in FAMILIES:
        link = line_mpps(_FRAME_BYTES)
        card = baseline(family).doubt(Estimate.mpps)
        translated = [min(link, mpps / _PACKETS_FOR_A_SEGMENT) for mpps in card]
        for name, rates in (("pass-through", [link] * 3), ("FF3-1 in Micro-C", translated)):
            ours = Doubt(*(mpps * _SEGMENT_BYTES[family] * 8 / 1e3 for mpps in rates))
            rows.append(
                modelled_row(f"IPv{family}, {name}", "Gbit/s", _PAPER_GIGABITS[family], ours)
            )
        shares = Doubt(*(mpps / link for mpps in translated))
        finding = f"{_FINDING} (IPv{family}; modelled from the paper's packet rate)"
        yield between(finding, shares, _NO_COST, what="its rate over pass-through's")
    yield Comparison(
        "On the modelled card",
        rows,
        "Ours is the lesser of what 10 Gbit/s Ethernet carries and what the modelled rebuild of "
        "the published firmware forwards with every segment acknowledged. It has no slow start "
        "and no loss, which a real connection pays for.",
    )


def _live(context: Context) -> Iterator[Part]:
    experiment, precision = context.rig.experiment, context.rig.experiment.precision
    with TcpTest(context) as test:
        found, device = test.gigabits(), test.device
    rows, claims, data = [], [], []
    for case, rates in found.items():
        family = case.network.version
        series = device.label(case) if case.design else "pass-through"
        figures = {
            "rate": precision.median(rates),
            "share": precision.ratio(rates, found[case.reference]),
        }
        point = Point(str(case.network) if case.design else f"IPv{family}", series, 0, figures)
        is_papers = case.design in (None, PAPERS)
        paper: Cell = _PAPER_GIGABITS[family] if is_papers else NOT_TESTED
        rows.append(point_row("TCP", "Gbit/s", paper, point, "rate", device.source))
        if case.design:
            paper = 1 if is_papers else NOT_TESTED
            rows.append(point_row("over pass-through", "", paper, point, "share", device.source))
        if case.design == PAPERS and device.source is Source.CARD:
            finding, what = f"{_FINDING} ({case.network})", "its rate over pass-through's"
            claims.append(summary_claim(finding, what, figures["share"], _NO_COST))
        data += [(point.group, series, *repeat) for repeat in enumerate(rates)]
    if context.rig.interfaces:
        rig = "The hosts, the links and the firmware are this run's, and not the paper's."
    else:
        rig = (
            "This is no card: Linux carries each packet over a veth pair, on the cores that also "
            "run both hosts, and that sets the pace far more than the cipher does."
        )
    yield from device.gaps
    yield Comparison(
        f"Through {device.name}",
        rows,
        f"{rig} Compare the rows with each other: the paper's finding is that the cipher costs TCP "
        f"nothing. We use iperf3 where it used iPerf2, for {experiment.repeats} runs of "
        f"{experiment.tcp_seconds} s, by turns. {precision}",
    )
    yield from claims
    yield Data("live", ["sources", "series", "repeat", "gigabits"], data)


def _table_2(context: Context) -> Iterator[Part]:
    yield from if_available("the model", _modelled())
    yield from if_available("the live test", _live(context))


TABLE_2 = Item(
    "lispp-table-2",
    LISPP,
    "Table 2: TCP throughput",
    "One TCP connection at an MTU of 1,500, from an IPv4 /24 and an IPv6 /64. The paper's other "
    "two columns have FF3-1 written in P4, and are in lispp-implementations.",
    _table_2,
)
