"""Section 5.1: what each function costs, by the number of bits k, and on the modelled card."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from bench.ibf import start_forwarder
from bench.reproduce import plots
from bench.reproduce.lispp.modelled import modelled_row
from bench.reproduce.papers import SECURE_IBF
from bench.reproduce.parts import (
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    if_available,
    measured_row,
    need_tools,
)
from bench.reproduce.repeats import Precision, take_turns
from bench.reproduce.secure_ibf.latency import CIPHER_IS_SMALL, NAMES, PAPER_ADDED_NS, SMALL_SHARE
from bench.reproduce.verdicts import Claim, Interval, between, near
from bench.tunnel_lanes import check_available
from testbed.namespace import Namespace
from wireveil.card_tools.profile.calibration import FROZEN
from wireveil.card_tools.profile.estimate import Doubt, Estimate
from wireveil.card_tools.toolchain import COMPILER
from wireveil.ibf.config import FunctionName
from wireveil.ibf.profile import IbfExperiment, run_ibf_experiment

_PRECISION, _REPEATS = Precision(), 11
_BITS, _PAPER_K = (1, 5, 8, 12, 16), 5
_COLOURS: dict[FunctionName, str] = {"aes": plots.BLUE, "moustique": plots.ORANGE}
_CLOCK_NS = 8
_K_LABEL = "k, the bits for each link"


def _paper_ns(function: str, k: int) -> int:
    return _CLOCK_NS * (12 if function == "aes" else 8 * k)


@cache
def _card(function: FunctionName, k: int = _PAPER_K) -> Estimate:
    need_tools(COMPILER)
    return Estimate(run_ibf_experiment(IbfExperiment(function, k)), FROZEN)


def _delays_us(function: FunctionName, k: int = _PAPER_K) -> list[float]:
    """The likely figure, and that at each end of the calibration, so that they can be paired."""
    card = _card(function, k)
    return [each.added_latency_us() for each in (card, *card.ends)]


def _doubt(values: Sequence[float]) -> Doubt:
    return Doubt(min(values), values[0], max(values))


def _growth(costs: Mapping[int, Sequence[float]]) -> list[float]:
    return [most / half for most, half in zip(costs[16], costs[8], strict=True)]


def _claims(where: str, aes: Interval, moustique: Interval) -> Iterator[Claim]:
    what = f"{where}, a frame's cost with k = 16 over that with 8"
    yield near("With AES, k can grow to 16 at no cost", aes, 1, 0.25, what=what)
    yield near("Moustique's cost is in proportion to k", moustique, 2, 0.25, what=what)


def _measured(context: Context) -> Iterator[Part]:
    check_available()
    cases = [(function, k) for function in _COLOURS for k in _BITS]
    with Namespace("ibf") as namespace:
        runners = {
            (f, k): start_forwarder(
                namespace, context.directory / f"{f}{k}.toml", {"function": f, "k": k}
            )
            for f, k in cases
        }
        turns = take_turns(cases, lambda case: 1e3 / runners[case].take_turn(), _REPEATS)
    growths = (_growth({k: turns[function, k] for k in _BITS}) for function in _COLOURS)
    yield from _claims("on the software NIC", *(_PRECISION.median(g).interval for g in growths))
    costs = {case: _PRECISION.median(values) for case, values in turns.items()}
    figure, row = plots.panels(2, _K_LABEL, "ns", "ns")
    for axes, (function, colour) in zip(row, _COLOURS.items(), strict=True):
        line = [costs[function, k] for k in _BITS]
        intervals, wide = [c.interval for c in line], [c.too_wide for c in line]
        plots.interval_line(axes, _BITS, intervals, colour, f"{NAMES[function]}: a frame", wide)
        paper = [_paper_ns(function, k) for k in _BITS]
        axes.plot(_BITS, paper, **plots.PAPER_MARK, label="the paper's FPGA: the cipher alone")
        axes.set(title=NAMES[function], xticks=_BITS)
    yield Plot(plots.finish(figure), "Measured: one core's time for each frame, from memory.")
    yield Comparison(
        "A frame on the software NIC",
        [
            measured_row(f"{NAMES[f]}, k = {k}", "ns", _paper_ns(f, k), cost, "the cipher alone", 0)
            for (f, k), cost in costs.items()
        ],
        "The paper's are its clocks of 8 ns: 12 for AES, and 8k for Moustique. Its FPGA has a "
        "cipher for each port and matches in one clock. A core takes the three links in turn and "
        "tests a link's bits one by one, and our figure is the whole frame's.",
    )
    rows = [(*case, n, ns) for case, values in turns.items() for n, ns in enumerate(values)]
    yield Data("turns", ["function", "k", "repeat", "ns"], rows)


def _modelled() -> Iterator[Part]:
    delays = {function: {k: _delays_us(function, k) for k in _BITS} for function in _COLOURS}
    yield from _claims("on the modelled card", *(_doubt(_growth(each)) for each in delays.values()))
    figure, row = plots.panels(2, _K_LABEL, "added latency, µs", "added latency, µs")
    for axes, (function, colour) in zip(row, _COLOURS.items(), strict=True):
        line = list(map(_doubt, delays[function].values()))
        plots.ranged_line(axes, _BITS, line, "o--", colour, f"{NAMES[function]}, modelled")
        axes.set(title=NAMES[function], xticks=_BITS)
    yield Plot(plots.finish(figure), "Modelled for an Agilio CX, with the model's range.")
    yield Comparison(
        "Added latency on the modelled card",
        [
            modelled_row(
                f"{NAMES[f]}, k = {k}",
                "µs",
                _paper_ns(f, k) / 1e3,
                _doubt(us),
                "the cipher alone",
                1,
            )
            for f, line in delays.items()
            for k, us in line.items()
        ],
        "A microengine runs each cipher in software, for each of three links. Our Moustique, here "
        "and on the software NIC, works on 32 bits at once and has the first 8 at no cost. So "
        "between these points it rises in steps, at k = 2, 6, 10 and 14.",
    )


def _against_k(context: Context) -> Iterator[Part]:
    yield from if_available("the software NIC", _measured(context))
    yield from if_available("the modelled card", _modelled())


def _on_the_card(_context: Context) -> Iterator[Part]:
    functions: list[FunctionName] = ["static", "aes", "moustique"]
    delays = {function: _delays_us(function) for function in functions}
    rates = {function: _card(function).doubt(Estimate.mpps) for function in functions}
    own = {f: [a - b for a, b in zip(delays[f], delays["static"], strict=True)] for f in _COLOURS}
    slower = [a / b for a, b in zip(own["moustique"], own["aes"], strict=True)]
    what = "Moustique's own delay over AES's"
    yield between("AES is faster than Moustique", _doubt(slower), least=1, unit="times", what=what)
    what = f"allowing {SMALL_SHARE}% of those 3 µs, AES's own delay"
    yield between(
        CIPHER_IS_SMALL, _doubt(own["aes"]), most=0.03 * SMALL_SHARE, unit="µs", what=what
    )

    figure, (left, right) = plots.panels(2, "", "added latency, µs", "Mpps")
    groups = [NAMES[function] for function in functions]
    paper = {
        "the paper's NetFPGA": (
            plots.PAPER,
            [Doubt.none(PAPER_ADDED_NS[f] / 1e3) for f in functions],
        )
    }
    label = "Agilio CX, modelled"
    ours = {label: (plots.BLUE, list(map(_doubt, delays.values())))}
    plots.ranged_bars(left, groups, paper | ours, "{:.1f}")
    plots.ranged_bars(right, groups, {label: (plots.BLUE, list(rates.values()))}, "{:.1f}")
    yield Plot(plots.finish(figure), "Modelled, not measured on a card. Whiskers are its range.")
    yield Comparison(
        "With k = 5, four ports and frames of 100 bytes",
        [
            *(
                modelled_row(
                    f"{NAMES[f]}, added latency",
                    "µs",
                    PAPER_ADDED_NS[f] / 1e3,
                    _doubt(us),
                    "over a wire",
                    1,
                )
                for f, us in delays.items()
            ),
            *(
                modelled_row(
                    f"{NAMES[f]}, beyond static",
                    "µs",
                    _paper_ns(f, _PAPER_K) / 1e3,
                    _doubt(us),
                    "from its clocks",
                    1,
                )
                for f, us in own.items()
            ),
            *(modelled_row(f"{NAMES[f]}, rate", "Mpps", NOT_TESTED, r) for f, r in rates.items()),
        ],
        "The paper's latency is its whole board's; ours is what the plugin adds to a card that "
        "passes frames through. Its FPGA does a round of AES in a clock, at every port at once. "
        "The rates are the chip's, whatever its ports can carry.",
    )


AGAINST_K = Item(
    "ibf-k",
    SECURE_IBF,
    "Section 5.1: cost against k",
    "A forwarder of four ports with each cipher and each k, and every frame for one link. The "
    f"software NICs share a core by turns, {_REPEATS} times. {_PRECISION}",
    _against_k,
)
CARD = Item(
    "ibf-card",
    SECURE_IBF,
    "Table 1 on the modelled card",
    "The card's plugin runs under an emulator, as in wireveil profile --module ibf. The model's "
    "constants come from the LISPP paper, and none from this one.",
    _on_the_card,
)
