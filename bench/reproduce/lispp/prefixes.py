"""The paper's finding that speed does not depend on the prefix's length."""

from collections.abc import Iterable, Iterator

from bench.reproduce import plots
from bench.reproduce.lispp.modelled import delay, estimate
from bench.reproduce.live import speed
from bench.reproduce.live.device import need_own_pools
from bench.reproduce.live.experiment import Case, Design, Sweep
from bench.reproduce.live.points import as_data, colours, draw, summary_claim
from bench.reproduce.live.udp import UdpTest
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    Comparison,
    Context,
    Data,
    Gap,
    Item,
    Part,
    Plot,
    Row,
    Source,
    if_available,
    measured_row,
)
from bench.reproduce.verdicts import between
from wireveil.card_tools.profile.estimate import Doubt, Estimate
from wireveil.common.errors import InputError
from wireveil.lispp.profile import Experiment

_SAME = 0.9, 1.1
_PAPER = "the same rate"
_WORST = "For each design and family, this is the prefix whose rate is furthest from the first's."


def _swept(sweeps: Iterable[Sweep]) -> list[Case]:
    return [case for sweep in sweeps for case in sweep.cases]


def _lines(cases: Iterable[Case]) -> dict[tuple[Design, int], list[Case]]:
    """By design and family."""
    lines: dict[tuple[Design, int], list[Case]] = {}
    for case in cases:
        if case.design:
            lines.setdefault((case.design, case.network.version), []).append(case)
    return lines


def _finding(design: Design, family: int, where: str) -> str:
    return f"The prefix's length does not change the rate (IPv{family}; {design}; {where})"


def _ratio(case: Case, first: Case) -> str:
    """Of the prefix that differs most."""
    return f"the rate of a /{case.network.prefixlen} over a /{first.network.prefixlen}'s"


def _modelled_ratio(card: Estimate, first: Estimate) -> Doubt:
    return card.doubt(lambda end: end.mpps() / Estimate(first.trace, end.calibration).mpps())


def _modelled(context: Context) -> Iterator[Part]:
    cards = {}
    for case in _swept(sweep for sweep in context.rig.experiment.sweeps if sweep.modelled):
        assert case.design
        try:
            cards[case] = estimate(
                Experiment(str(case.network), case.design.engine, case.design.mapping)
            )
        except InputError as error:
            yield Gap(f"the model of {case.design}, for {case.network}: {error}")
    if not (lines := _lines(cards)):
        return
    colour_of = colours([str(design) for design, _ in lines])
    for family in dict.fromkeys(family for _, family in lines):
        figure, (rate, latency) = plots.panels(2, "prefix length", "Mpps", "added latency, µs")
        for design in (design for design, each in lines if each == family):
            cases = sorted(lines[design, family], key=lambda case: case.network.prefixlen)
            lengths, look = [c.network.prefixlen for c in cases], ("o-", colour_of[str(design)])
            rates = [cards[case].doubt(Estimate.mpps) for case in cases]
            label = f"{design}: IPv{family}, modelled"
            plots.ranged_line(rate, lengths, rates, *look, label)
            plots.ranged_line(latency, lengths, [delay(cards[c]) for c in cases], *look, label)
        for axes in rate, latency:
            axes.set_xticks([c.network.prefixlen for c in cards if c.network.version == family])
        yield Plot(
            plots.finish(figure),
            f"IPv{family} on the modelled card, with no link to limit it. Where round tables "
            "serve, a shorter prefix has larger ones, which must lie in slower memory.",
        )
    rows = []
    for (design, family), (first, *others) in lines.items():
        if ratios := {case: _modelled_ratio(cards[case], cards[first]) for case in others}:
            worst = max(ratios, key=lambda case: abs(ratios[case].likely - 1))
            finding = _finding(design, family, "modelled")
            yield between(finding, ratios[worst], *_SAME, what=_ratio(worst, first))
            least, likely, most = ratios[worst]
            quantity = f"{design}: {_ratio(worst, first)}"
            rows.append(Row(quantity, "times", _PAPER, likely, Source.MODELLED, span=(least, most)))
    yield Comparison("On the modelled card", rows, _WORST)
    yield Data(
        "modelled",
        ["design", "prefix", "least_mpps", "mpps", "most_mpps", "least_us", "added_us", "most_us"],
        [
            (str(case.design), str(case.network), *card.doubt(Estimate.mpps), *delay(card))
            for case, card in cards.items()
        ],
    )


def _live(context: Context) -> Iterator[Part]:
    need_own_pools(context, "to change the prefix")
    precision, size = context.rig.experiment.precision, context.rig.experiment.usual_bytes
    cases = _swept(context.rig.experiment.sweeps)
    with UdpTest(context) as test:
        found = {c: each for (c, _), each in speed.speeds(test, cases, [size]).items()}
    points = [
        found[each].point(
            precision, f"IPv{case.network.version}", test.label(each), case.network.prefixlen
        )
        for case in found
        if case.design
        for each in (case.reference, case)
    ]
    points = list({point[:3]: point for point in points}.values())
    yield Plot(
        draw(points, "prefix length", speed.LABELS),
        f"Frames of {size:,} bytes through {test.device.name}. {speed.method(test)}",
    )
    rows = []
    for (design, family), (first, *others) in _lines(found).items():
        if ratios := {c: precision.ratio(found[c].mpps, found[first].mpps) for c in others}:
            worst = max(ratios, key=lambda case: abs(ratios[case].median - 1))
            yield summary_claim(
                _finding(design, family, test.device.source),
                _ratio(worst, first),
                ratios[worst],
                *_SAME,
                is_senders=found[first].is_senders and found[worst].is_senders,
            )
            row = measured_row(f"{design}: {_ratio(worst, first)}", "times", _PAPER, ratios[worst])
            rows.append(row._replace(source=test.device.source))
    yield Comparison(f"Through {test.device.name}", rows, _WORST)
    yield as_data("live", "family", "prefix_length", points)
    yield from test.records()


def _prefixes(context: Context) -> Iterator[Part]:
    yield from if_available("the model", _modelled(context))
    yield from if_available("the live test", _live(context))


PREFIXES = Item(
    "lispp-prefixes",
    LISPP,
    "Speed against the prefix's length",
    "The paper finds the same speed at every length, since each Feistel round is one AES call. "
    "That reason holds for its own design, and not for round tables, which grow with the pool.",
    _prefixes,
)
