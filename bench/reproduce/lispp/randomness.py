"""Figure 10, and the runs and spectral tests, for 3 to 10 rounds of AES."""

import random
from collections.abc import Iterator, Mapping, Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np

from bench.reproduce import plots
from bench.reproduce.lispp.modelled import AES_ROUNDS
from bench.reproduce.lispp.series import (
    ADDRESSES,
    HOST_BITS,
    IDEAL_DEVIATION,
    PORTS,
    Series,
    address_series,
    shares,
)
from bench.reproduce.lispp.statistics import (
    SIGNIFICANCE,
    runs_test,
    spectral_test,
    spectrum,
    threshold,
)
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_IN_TEXT,
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
)
from bench.reproduce.verdicts import Claim, between

HOSTS = random.Random(2).sample(range(ADDRESSES), 20)
_ENOUGH_PASSES = 18


class Scores(NamedTuple):
    deviation: float
    runs_p: float
    spectral_p: float

    @classmethod
    def of(cls, series: Series) -> "Scores":
        bits = (series[:, None] >> np.arange(HOST_BITS)[::-1] & 1).ravel()
        return cls(float(shares(series).std()), runs_test(bits), spectral_test(bits))


def _passed(scores: Sequence[Scores]) -> tuple[int, int]:
    runs = sum(each.runs_p >= SIGNIFICANCE for each in scores)
    spectral = sum(each.spectral_p >= SIGNIFICANCE for each in scores)
    return runs, spectral


def _passes(name: str, paper: str, scores: Sequence[Scores]) -> Row:
    runs, spectral = _passed(scores)
    return Row(name, f"of {len(scores)}", paper, f"{runs}; {spectral}", Source.MEASURED)


def _claims(scores: Mapping[int, Sequence[Scores]], peaks: int) -> Iterator[Claim]:
    deviations = [mean(each.deviation for each in found) for found in scores.values()]
    yield between(
        "The deviation is about the same for 3 to 10 rounds",
        100 * max(abs(each / IDEAL_DEVIATION - 1) for each in deviations),
        most=3,  # Four standard errors of a mean of 20 hosts.
        unit="%",
        what="its greatest distance from that of fair draws",
    )
    yield between(
        "With 3 rounds, no frequency exceeds the threshold",
        peaks,
        most=0,
        what="the number over a threshold for the whole spectrum",
    )
    yield between(
        "The series pass the runs and spectral tests with any number of rounds",
        min(min(_passed(found)) for found in scores.values()),
        least=_ENOUGH_PASSES,
        unit=f"of {len(HOSTS)}",
        what="the least number that pass a test",
    )


def _figure_10(_context: Context) -> Iterator[Part]:
    scores = {n: [Scores.of(address_series(host, n)) for host in HOSTS] for n in AES_ROUNDS}
    deviations = {n: 1e4 * mean(v.deviation for v in found) for n, found in scores.items()}
    series = address_series(HOSTS[0], AES_ROUNDS[0])
    heights = spectrum((series - series.mean()) / series.std())
    nist, whole = threshold(0.05), threshold(0.05 / len(heights))
    yield from _claims(scores, int((heights > whole).sum()))

    figure, (left, right) = plots.panels(
        2, "AES rounds", "deviation of a share, in 10,000ths", "DFT magnitude"
    )
    left.plot(list(deviations), list(deviations.values()), "o", color=plots.BLUE, label="measured")
    left.axhline(1e4 * IDEAL_DEVIATION, color=plots.GREY, zorder=1, label="fair draws")
    frequencies = np.arange(len(heights)) / PORTS
    right.plot(frequencies, heights, ".", color=plots.BLUE, ms=1.5, mew=0, rasterized=True)
    right.axhline(nist, color=plots.ORANGE, label="NIST's threshold: 5% of dots should exceed it")
    right.axhline(whole, color=plots.GREEN, label="19 spectra in 20 stay wholly below")
    right.set_xlabel("frequency, in cycles for each port")
    yield Plot(
        plots.finish(figure),
        "Measured. (a) The standard deviation of the addresses' shares, as a mean of 20 hosts. "
        "(b) One host's spectrum with 3 rounds of AES, with a dot for each of its "
        f"{len(heights):,} frequencies; {(heights > nist).mean():.2%} are above NIST's threshold.",
    )
    yield Comparison(
        "(a) The standard deviation",
        [
            Row(f"{n} rounds", "in 10,000", "about the same", value, Source.MEASURED, decimals=3)
            for n, value in deviations.items()
        ],
        f"The paper plots these and gives no number. Fair draws give {1e4 * IDEAL_DEVIATION:.3f} "
        "with any cipher, so it cannot tell one count of rounds from another.",
    )
    yield Comparison(
        "(b) The spectrum with 3 rounds",
        [
            Row(
                "Peaks over a threshold for the whole spectrum",
                "",
                0,
                int((heights > whole).sum()),
                Source.MEASURED,
                "its threshold is not given",
                0,
            ),
            Row(
                "Peaks over NIST's threshold",
                "%",
                NOT_IN_TEXT,
                100 * (heights > nist).mean(),
                Source.MEASURED,
            ),
        ],
        "One peak in 20 of a random series exceeds NIST's threshold, so the paper's, which none "
        "exceeds, must be higher; we set one that 19 whole spectra in 20 stay below.",
    )

    twister = np.random.RandomState(3)
    controls = {
        "Control: Mersenne Twister, which is predictable": [
            twister.randint(ADDRESSES, size=PORTS) for _ in HOSTS
        ],
        "Control: the host plus the port, unencrypted": [
            (host + np.arange(PORTS)) % ADDRESSES for host in HOSTS
        ],
    }
    yield Comparison(
        "Series that pass the runs test; the spectral test",
        [
            *(_passes(f"{n} rounds", "each passes", found) for n, found in scores.items()),
            *(
                _passes(name, NOT_TESTED, list(map(Scores.of, each)))
                for name, each in controls.items()
            ),
        ],
        "At a significance of 0.01 a random series fails one time in a hundred, so 18 or more of "
        "20 is a pass. Passing shows no security: the Mersenne Twister passes, and 624 of its "
        "words predict all the rest. AES with few rounds is broken, so without --insecure a "
        "live device refuses fewer than ten, and every other command warns.",
    )
    yield Data(
        "tests",
        ["aes_rounds", "host_part", *Scores._fields],
        [(n, host, *each) for n in AES_ROUNDS for host, each in zip(HOSTS, scores[n], strict=True)],
    )
    yield Data(
        "spectrum", ["frequency_index", "magnitude"], list(enumerate(heights.round(3).tolist()))
    )


FIGURE_10 = Item(
    "lispp-figure-10",
    LISPP,
    "Figure 10: randomness with fewer AES rounds",
    "Twenty random hosts of a /23, each over its 65,536 ports, through the data plane's FF3-1. "
    "The tests are those of NIST SP 800-22, on each series' 589,824 address bits.",
    _figure_10,
)
