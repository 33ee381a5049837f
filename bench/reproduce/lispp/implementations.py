"""Table 2's three implementations, on BMv2."""

import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from scapy.layers.inet import IP, TCP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from bench.measure import UnavailableError
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Row,
    Source,
    measured_row,
)
from bench.reproduce.repeats import Precision, take_turns
from bench.reproduce.verdicts import between, incomparable
from testbed import bmv2
from testbed.in_memory import InMemoryBox
from testbed.paper_switch import PaperSwitch, build_images
from wireveil.card_tools.build.paper import IMPLEMENTATIONS, Implementation
from wireveil.common.files import create_secret
from wireveil.config.load import load_config
from wireveil.keys.keyring import Keyring

_PURE_P4, _AES_IN_MICRO_C, _FF3_IN_MICRO_C = IMPLEMENTATIONS
_PAPER_MEGABITS = {
    _PURE_P4: {4: 156, 6: 149},
    _AES_IN_MICRO_C: {4: 7270, 6: 6970},
    _FF3_IN_MICRO_C: {4: 9380, 6: 9260},
}
_PAPER_PASS_THROUGH = {4: 9380, 6: 9260}
_PAPER_RESUBMITS = {_PURE_P4: 432, _AES_IN_MICRO_C: 8, _FF3_IN_MICRO_C: 0}
_POOLS = {4: "198.51.100.0/24", 6: "2001:db8:1:7::/64"}
_SUBSCRIBER, _OUTSIDER = {4: "198.51.100.7", 6: "2001:db8:1:7::7"}, {4: "192.0.2.7", 6: "3fff::7"}
_SERVER = {4: "203.0.113.9", 6: "2001:db8:2::9"}
_SEGMENT_BYTES = {4: 1448, 6: 1428}  # At an MTU of 1,500, with TCP's timestamps.
_REPEATS, _BATCH_SECONDS, _FEWEST_FRAMES = 7, 0.1, 8


class _Case(NamedTuple):
    implementation: Implementation
    family: int
    is_translated: bool = True

    def __str__(self) -> str:
        name = self.implementation.title if self.is_translated else "pass-through"
        return f"IPv{self.family}, {name}"

    @property
    def paper_megabits(self) -> int:
        column = _PAPER_MEGABITS[self.implementation] if self.is_translated else _PAPER_PASS_THROUGH
        return column[self.family]

    def segment(self) -> bytes:
        source = (_SUBSCRIBER if self.is_translated else _OUTSIDER)[self.family]
        ip = (IP if self.family == 4 else IPv6)(src=source, dst=_SERVER[self.family])
        tcp = TCP(sport=40000, dport=5001, flags="A", options=[("Timestamp", (1, 1))])
        ethernet = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
        return bytes(ethernet / ip / tcp / bytes(_SEGMENT_BYTES[self.family]))


_CASES = [
    case
    for family in _POOLS
    for case in (
        *(_Case(each, family) for each in IMPLEMENTATIONS),
        _Case(_FF3_IN_MICRO_C, family, is_translated=False),
    )
]


def _write_config(directory: Path) -> Path:
    chance, path = random.Random(1), directory / "wireveil.toml"
    create_secret(directory / "pool.key", chance.randbytes(16).hex().encode())
    rest = f'mapping = "paper"\nkey_file = "pool.key"\ntweak = "{chance.randbytes(7).hex()}"\n'
    path.write_text("".join(f'[[pool]]\nprefix = "{pool}"\n{rest}' for pool in _POOLS.values()))
    return path


class _Trial:
    """One case on its switch. Every frame that leaves must equal wireveil's own."""

    def __init__(self, case: _Case, switch: PaperSwitch, twin: InMemoryBox) -> None:
        self._case, self._switch, self._segment = case, switch, case.segment()
        (self._expected,) = twin.send([self._segment])
        self._count = _FEWEST_FRAMES
        first_rate = self.packets_a_second()
        self.passes = switch.take_passes() / self._count
        self._count = max(_FEWEST_FRAMES, round(first_rate * _BATCH_SECONDS))

    def packets_a_second(self) -> float:
        left = self._switch.forward([self._segment] * self._count)
        if [sent.frame for sent in left] != [self._expected] * self._count:
            raise RuntimeError(f"{self._case}: what left BMv2 is not what wireveil sends")
        return (len(left) - 1) / (left[-1].time - left[0].time)


def _measure(directory: Path) -> tuple[dict[_Case, float], dict[_Case, list[float]]]:
    """Each case's passes a packet, and its packets a second in each repeat."""
    config = load_config(_write_config(directory))
    twin = InMemoryBox(Keyring(config), 0)
    with ExitStack() as stack:
        switches = {
            each: stack.enter_context(PaperSwitch(directory / each.name, image))
            for each, image in build_images(config, directory).items()
        }
        trials = {case: _Trial(case, switches[case.implementation], twin) for case in _CASES}
        rates = take_turns(_CASES, lambda case: trials[case].packets_a_second(), _REPEATS)
    return {case: trial.passes for case, trial in trials.items()}, rates


def _passes(passes: dict[_Case, float]) -> Iterator[Part]:
    rows = []
    for case in filter(lambda case: case.is_translated, _CASES):
        paper = 1 + _PAPER_RESUBMITS[case.implementation]
        rows.append(Row(str(case), "passes", paper, passes[case], Source.MEASURED, decimals=0))
    yield Comparison(
        "Passes through the ingress pipeline, for each packet",
        rows,
        "A counter in each program counts them. A packet makes one pass, and one more for each "
        "resubmit: the paper gives 432 for pure P4, and one for each of FF3-1's eight rounds "
        "where only AES is in Micro-C.",
    )
    paper = _PAPER_RESUBMITS[_PURE_P4]
    for family in _POOLS:
        finding = f"With five tables, pure P4 resubmits an IPv{family} packet {paper} times"
        yield between(finding, passes[_Case(_PURE_P4, family)] - 1, paper, paper, what="the count")


def _rates(rates: dict[_Case, list[float]]) -> Iterator[Part]:
    precision, rows = Precision(), []
    for case, repeats in rates.items():
        megabits = [rate * _SEGMENT_BYTES[case.family] * 8 / 1e6 for rate in repeats]
        for unit, paper, ours, decimals in (
            ("Mbit/s", case.paper_megabits, megabits, 2),
            ("packets/s", NOT_TESTED, repeats, 0),
        ):
            rows.append(measured_row(str(case), unit, paper, precision.median(ours), "", decimals))
    yield Comparison(
        "The paper's card, and BMv2 on this CPU",
        sorted(rows, key=lambda row: row.unit),
        "BMv2 interprets P4, so only the order of the rows can be compared. Ours is the payload "
        "of full TCP segments in one direction, with no acknowledgements. Pass-through is the "
        f"third program with an address in no pool. {precision}",
    )
    yield incomparable("The throughputs of Table 2", "they are a card's, and ours are BMv2's")

    rows = []
    for family in _POOLS:
        for slower, faster in (_PURE_P4, _AES_IN_MICRO_C), (_AES_IN_MICRO_C, _FF3_IN_MICRO_C):
            before, after = _Case(slower, family), _Case(faster, family)
            gain = precision.ratio(rates[after], rates[before])
            theirs = after.paper_megabits / before.paper_megabits
            rows.append(measured_row(f"{after}, over {slower.title}", "times", theirs, gain, "", 1))
            finding = f"{after} is faster than {slower.title}"
            yield between(finding, gain.interval, least=1, what="the ratio of their rates")
    yield Comparison(
        "What each move to Micro-C gains",
        rows,
        "On BMv2 a rate follows the number of passes, and no link limits it. The paper's third "
        "implementation fills its 10 Gbit/s link, which caps that gain.",
    )
    samples = [(str(case), n, rate) for case in rates for n, rate in enumerate(rates[case], 1)]
    yield Data("repeats", ("case", "repeat", "packets_a_second"), samples)


def _implementations(context: Context) -> Iterator[Part]:
    if lacking := bmv2.lacking():
        raise UnavailableError(f"it runs on BMv2, and needs {lacking}")
    passes, rates = _measure(context.directory)
    yield from _passes(passes)
    yield from _rates(rates)


THREE_IMPLEMENTATIONS = Item(
    "lispp-implementations",
    LISPP,
    "Table 2: pure P4, AES in Micro-C, and FF3-1 in Micro-C",
    "The three programs of p4/paper, written from the paper's section 4.2, take turns on BMv2's "
    "simple_switch, with their Micro-C compiled for this CPU. The pools are an IPv4 /24 and an "
    "IPv6 /64. Every frame that leaves is checked against wireveil's own data plane.",
    _implementations,
)
