"""Figure 11: packet rate and latency with fewer rounds of AES."""

from collections.abc import Iterator, Mapping

from bench.calibration import PAPER_MPPS, aes_percent
from bench.reproduce import plots
from bench.reproduce.lispp.modelled import (
    AES_ROUNDS,
    FAMILIES,
    FITTED,
    baseline,
    delay,
    modelled_row,
    rate,
)
from bench.reproduce.live import speed
from bench.reproduce.live.device import need_own_pools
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
from bench.reproduce.verdicts import near
from wireveil.card_tools.profile.estimate import Doubt

_PAPER_LATENCY_US = {3: 30, 10: 60}
_PAPER_BEST_MPPS = 4.5
_PAPER_THREE_ROUNDS: dict[int, Cell] = {4: "almost doubled", 6: _PAPER_BEST_MPPS}
_PAPER_AES_PERCENT = 54
_TOLERANCE = 0.15
_CLEARLY_FASTER = 1.1

Figures = Mapping[tuple[int, int], tuple[Doubt, Doubt]]  # Mpps and µs, by family and rounds


def _plot(figures: Figures) -> Plot:
    figure, row = plots.panels(2, "AES rounds", "Mpps", "added latency, µs")
    for column, axes in enumerate(row):
        for family, colour in plots.FAMILY_COLOURS.items():
            values = [figures[family, rounds][column] for rounds in AES_ROUNDS]
            plots.ranged_line(axes, AES_ROUNDS, values, "o-", colour, f"IPv{family}, modelled")
    row[0].plot([3, 10, 10], [_PAPER_BEST_MPPS, *PAPER_MPPS.values()], **plots.PAPER_MARK)
    row[1].plot(
        *zip(*_PAPER_LATENCY_US.items(), strict=True),
        **plots.PAPER_MARK,
        label="the paper's text",
    )
    return Plot(plots.finish(figure), "Modelled: our rebuild of the published design.")


def _rows(figures: Figures) -> list[Row]:
    return [
        *(
            modelled_row(f"IPv{f}, 10 rounds", "Mpps", PAPER_MPPS[f], figures[f, 10][0], FITTED)
            for f in FAMILIES
        ),
        modelled_row("IPv4, 3 rounds", "Mpps", _PAPER_THREE_ROUNDS[4], figures[4, 3][0]),
        modelled_row(
            "IPv6, 3 rounds", "Mpps", _PAPER_BEST_MPPS, figures[6, 3][0], "its best; taken as IPv6"
        ),
        *(
            modelled_row(
                f"IPv{f}, added latency with {rounds} rounds",
                "µs",
                paper,
                figures[f, rounds][1],
                FITTED if rounds == 10 else "",
                1,
            )
            for rounds, paper in reversed(_PAPER_LATENCY_US.items())
            for f in FAMILIES
        ),
    ]


def _modelled() -> Iterator[Part]:
    cards = {
        (family, rounds): baseline(family, rounds) for family in FAMILIES for rounds in AES_ROUNDS
    }
    figures = {case: (rate(card), delay(card)) for case, card in cards.items()}
    yield _plot(figures)
    shares = [
        modelled_row(
            f"IPv{f}, AES's share of the time",
            "%",
            _PAPER_AES_PERCENT,
            aes_percent(cards[f, 10]),
            "for no stated family",
            0,
        )
        for f in FAMILIES
    ]
    yield Comparison(
        "Our rebuild of the published design, on the modelled card",
        [*_rows(figures), *shares],
        "The 3-round figures and AES's share are the model's predictions, and show its errors. "
        "It is not fitted to them.",
    )
    finding = "With 3 rounds the card forwards 4.5 Mpps at best (modelled)"
    yield near(finding, figures[6, 3][0], _PAPER_BEST_MPPS, _TOLERANCE, "Mpps", "IPv6's rate")
    for f in FAMILIES:
        finding = f"With 3 rounds it adds 30 µs (IPv{f}; modelled)"
        yield near(finding, figures[f, 3][1], _PAPER_LATENCY_US[3], _TOLERANCE, "µs")
    yield Data(
        "modelled",
        [
            "family",
            "aes_rounds",
            "mpps",
            "added_latency_us",
            "least_mpps",
            "most_mpps",
            "least_us",
            "most_us",
        ],
        [
            (*case, mpps.likely, us.likely, *mpps[::2], *us[::2])
            for case, (mpps, us) in figures.items()
        ],
    )


def _live_rows(point: Point, case: Case, source: Source) -> Iterator[Row]:
    """The paper's values are of its own design."""
    family, rounds = case.network.version, case.aes_rounds
    mpps: Cell = {10: PAPER_MPPS[family], 3: _PAPER_THREE_ROUNDS[family]}.get(rounds, NOT_IN_TEXT)
    us: Cell = _PAPER_LATENCY_US.get(rounds, NOT_IN_TEXT)
    if case.design != PAPERS:
        mpps = us = NOT_TESTED
    yield point_row(f"{rounds} rounds", "Mpps", mpps, point, speed.MPPS, source)
    yield point_row(f"added with {rounds} rounds", "µs", us, point, speed.ADDED, source)


def _live(context: Context) -> Iterator[Part]:
    need_own_pools(context, "to change the number of rounds")
    experiment = context.rig.experiment
    precision, size = experiment.precision, experiment.usual_bytes
    counts = sorted(experiment.aes_rounds)
    asked = [case._replace(aes_rounds=n) for case in experiment.cases for n in counts]
    with UdpTest(context) as test:
        found = {case: each for (case, _), each in speed.speeds(test, asked, [size]).items()}
    rows: list[Row] = []
    points, claims = [], []
    for prefix, (reference, *cases) in test.by_prefix(found).items():
        points += [
            found[reference].point(precision, prefix, test.label(reference), n) for n in counts
        ]
        for case in cases:
            points.append(found[case].point(precision, prefix, test.label(case), case.aes_rounds))
            if case.aes_rounds in (counts[0], counts[-1]):
                rows += _live_rows(points[-1], case, test.device.source)
            if case.design == PAPERS and case.aes_rounds == counts[0] != counts[-1]:
                most = found[case._replace(aes_rounds=counts[-1])]
                claims.append(
                    summary_claim(
                        f"Fewer rounds raise the rate ({prefix}; {test.device.source})",
                        f"the rate with {counts[0]} rounds over that with {counts[-1]}",
                        precision.ratio(found[case].mpps, most.mpps),
                        _CLEARLY_FASTER,
                        is_senders=most.is_senders,
                    )
                )
    yield Plot(
        draw(points, "AES rounds", speed.LABELS),
        f"Frames of {size:,} bytes through {test.device.name}.",
    )
    yield Comparison(
        f"Through {test.device.name}",
        rows,
        f"{speed.method(test)} The round-table engine runs no AES for a packet, so its rate cannot "
        "depend on the rounds.",
    )
    yield from claims
    yield as_data("live", "prefix", "aes_rounds", points)
    yield from test.records()


def _figure_11(context: Context) -> Iterator[Part]:
    yield from if_available("the model", _modelled())
    yield from if_available("the live test", _live(context))


FIGURE_11 = Item(
    "lispp-figure-11",
    LISPP,
    "Figure 11: speed with fewer AES rounds",
    "100-byte UDP packets, with 3 to 10 rounds of AES inside FF3-1. Fewer than ten are not secure.",
    _figure_11,
)
