"""The paper's two measurements, which several items take: rate under a flood, and latency."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from bench.reproduce.live.experiment import Case
from bench.reproduce.live.points import Point
from bench.reproduce.live.rates import Rate, forwarding_rate, mostly
from bench.reproduce.live.udp import Offer, UdpTest
from bench.reproduce.repeats import Precision

MPPS, LATENCY, ADDED = "mpps", "latency_us", "added_latency_us"
LABELS = {MPPS: "Mpps", LATENCY: "one-way latency, µs", ADDED: "added latency, µs"}


class Speed(NamedTuple):
    """Each list has a value for each repeat."""

    mpps: list[float]
    is_senders: bool
    latency_us: list[float]
    reference_us: list[float] | None  # None for the reference itself.

    @property
    def added_us(self) -> list[float]:
        pairs = zip(self.latency_us, self.reference_us or self.latency_us, strict=True)
        return [ours - reference for ours, reference in pairs]

    def point(self, precision: Precision, group: str, series: str, x: float) -> Point:
        figures = {MPPS: precision.median(self.mpps), LATENCY: precision.median(self.latency_us)}
        if self.reference_us:
            figures[ADDED] = precision.difference(self.latency_us, self.reference_us)
        return Point(group, series, x, figures, [MPPS] * self.is_senders)


def speeds(
    test: UdpTest, cases: Iterable[Case], sizes: Sequence[int]
) -> dict[tuple[Case, int], Speed]:
    def measure(offer: Offer, size: int) -> tuple[Rate, float]:
        rate = forwarding_rate(partial(offer, size))
        return rate, offer(size, test.experiment.loads_mpps[0], timed=True).percentile_us(50)

    found = test.compare(cases, sizes, measure)
    return {
        (case, size): Speed(
            [rate.mpps for rate, _ in repeats],
            mostly([rate.is_senders for rate, _ in repeats]),
            [us for _, us in repeats],
            [us for _, us in found[case.reference, size]] if case.design else None,
        )
        for (case, size), repeats in found.items()
    }


def method(test: UdpTest) -> str:
    return (
        "The rate is what arrives when the sender offers all it can. Latency is a trial's median "
        f"at {test.experiment.loads_mpps[0]:g} Mpps; added latency is that less the reference's in "
        f"the same repeat. {test.method}"
    )
