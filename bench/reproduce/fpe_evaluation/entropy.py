"""Table 1: the entropy of 13-byte messages with some bytes held constant."""

import math
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import numpy as np

from bench.reproduce import plots
from bench.reproduce.papers import FPE_EVALUATION
from bench.reproduce.parts import (
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Gap,
    Item,
    Part,
    Plot,
    Row,
    Source,
)
from bench.reproduce.verdicts import Claim, between
from wireveil.fpe import BytesCipher, CipherName

MESSAGE_BYTES, MESSAGES, TRIALS = 13, 4000, 20
CIPHERS: tuple[CipherName, ...] = ("ff1", "ff2", "ff3")
_COLUMNS = ("plaintext", "FF1", "FF2", "FF3")
PAPER = {
    "3 Front": (7.240370, 7.996331, 7.996487, 7.996388),
    "3 Random": (7.240221, 7.99654, 7.996503, 7.996498),
    "6 Front": (6.402844, 7.996482, 7.996472, 7.996564),
    "6 Random": (6.402425, 7.996358, 7.996373, 7.996502),
    "9 Front": (5.448800, 7.996368, 7.996341, 7.996511),
    "9 Random": (5.448699, 7.996375, 7.996554, 7.996432),
    "12 Front": (4.256321, 7.942249, 7.939892, 7.942226),
    "12 Random": (4.256166, 7.996518, 7.996558, 7.996404),
    "All Random": (7.996332, 7.996460, 7.996348, 7.996424),
}


def entropy(content: bytes) -> float:
    """In bits for each byte."""
    counts = np.bincount(np.frombuffer(content, np.uint8))
    shares = counts[counts > 0] / len(content)
    return float(-(shares * np.log2(shares)).sum())


def entropy_by_ent(content: bytes, directory: Path) -> float:
    (directory / "sample").write_bytes(content)
    done = subprocess.run(["ent", "-t", directory / "sample"], capture_output=True, check=True)
    return float(done.stdout.splitlines()[1].split(b",")[2])


def expected_entropy(*independent_bytes: int) -> float:
    """Of uniform bytes: each stage of sampling loses 255 / (2 N ln 2) bits (Miller, 1955)."""
    return 8 - sum(255 / (2 * count * math.log(2)) for count in independent_bytes)


def messages(scenario: str, chance: np.random.Generator) -> list[bytes]:
    """As in the paper's Figure 6, where `Random` places the constant bytes afresh in each."""
    count, placing = scenario.split()
    rows = chance.integers(256, size=(MESSAGES, MESSAGE_BYTES), dtype=np.uint8)
    if count != "All":
        rows[:, : int(count)] = chance.integers(256, size=int(count))
    if placing == "Random":
        rows = chance.permuted(rows, axis=1)
    return [row.tobytes() for row in rows]


def _trial(scenario: str, chance: np.random.Generator) -> Iterator[bytes]:
    plain, key, tweak = messages(scenario, chance), chance.bytes(16), chance.bytes(8)
    yield b"".join(plain)
    for name in CIPHERS:
        yield b"".join(BytesCipher(name, key, tweak, insecure=True).encrypt_many(plain))


def _plot(means: dict[str, list[float]]) -> Plot:
    figure, (whole, close) = plots.panels(
        2, "", "plaintext, bits a byte", "ciphertext, bits a byte"
    )
    places = np.arange(len(PAPER))
    whole.bar(
        places, [row[0] for row in means.values()], color=plots.GREY, label="plaintext, measured"
    )
    whole.plot(
        places, [row[0] for row in PAPER.values()], **plots.PAPER_MARK, label="the paper's Table 1"
    )
    for column, colour in enumerate((plots.BLUE, plots.ORANGE, plots.GREEN), 1):
        shifted = places + 0.27 * (column - 2)
        close.bar(
            shifted,
            [row[column] for row in means.values()],
            0.25,
            color=colour,
            label=f"{_COLUMNS[column]}, measured",
        )
        close.plot(shifted, [row[column] for row in PAPER.values()], **plots.PAPER_MARK, ms=2.5)
    close.set_ylim(7.92, 8)
    for axes in (whole, close):
        axes.set_xticks(places, PAPER, rotation=35, ha="right")
    return Plot(
        plots.finish(figure, from_zero=False),
        "Measured: the mean of 20 trials. The right axis starts at 7.92.",
    )


def _dip(means: dict[str, list[float]], chance: np.random.Generator) -> Comparison:
    plain, cipher = messages("12 Front", chance), BytesCipher("ff1", chance.bytes(16))
    counted = b"".join(cipher.encrypt(message, n.to_bytes(8)) for n, message in enumerate(plain))
    ideal = expected_entropy(256 * MESSAGE_BYTES, MESSAGES * MESSAGE_BYTES)
    return Comparison(
        'The "12 Front" dip',
        [
            Row(
                "Different messages in a file",
                "",
                4000,
                len(set(plain)),
                Source.MEASURED,
                "as its method says",
                0,
            ),
            Row(
                "The three ciphers",
                "bits a byte",
                7.94,
                mean(means["12 Front"][1:]),
                Source.MEASURED,
                decimals=4,
            ),
            Row(
                "A perfect cipher, by calculation",
                "bits a byte",
                NOT_TESTED,
                ideal,
                Source.MODELLED,
                decimals=4,
            ),
            Row(
                "FF1, with a counter as the tweak",
                "bits a byte",
                NOT_TESTED,
                entropy(counted),
                Source.MEASURED,
                decimals=4,
            ),
        ],
        "The paper reads the dip as a limit of FPE, but it is the sample's size. With twelve "
        "bytes fixed in place only 256 messages exist, so a file repeats the same 3,328 bytes of "
        "ciphertext, and any deterministic cipher would measure the same. Scattering the fixed "
        "bytes makes the messages differ, and so does a tweak that varies. What does leak is "
        "which messages are equal.",
    )


def _claims(means: dict[str, list[float]]) -> Iterator[Claim]:
    """Each bound is about four standard errors of the difference between two means of 20."""
    gaps = {name: float(np.abs(np.subtract(means[name], PAPER[name]))[1:].max()) for name in PAPER}
    dip, what = gaps.pop("12 Front"), "our greatest distance from its table"
    finding = "In eight scenarios every cipher gives the entropy of random bytes"
    yield between(finding, max(gaps.values()), most=0.0004, unit="bits a byte", what=what)
    finding = "With 12 bytes fixed at the front, it dips to 7.94"
    yield between(finding, dip, most=0.006, unit="bits a byte", what=what)


def _table_1(context: Context) -> Iterator[Part]:
    chance, has_ent = np.random.default_rng(2014), shutil.which("ent")
    found, data, disagreement = defaultdict(list), [], 0.0
    for scenario in PAPER:
        for trial in range(TRIALS):
            for column, content in zip(_COLUMNS, _trial(scenario, chance), strict=True):
                found[scenario, column].append(ours := entropy(content))
                theirs = entropy_by_ent(content, context.directory) if has_ent else ours
                disagreement = max(disagreement, abs(ours - theirs))
                data.append((scenario, trial, column, round(ours, 7), theirs if has_ent else ""))
    means = {name: [mean(found[name, column]) for column in _COLUMNS] for name in PAPER}
    yield from _claims(means)
    yield _plot(means)
    yield Comparison(
        "Mean entropy",
        [
            Row(f"{name}, {column}", "bits a byte", paper, ours, Source.MEASURED, decimals=6)
            for name in PAPER
            for column, paper, ours in zip(_COLUMNS, PAPER[name], means[name], strict=True)
        ],
        "Perfectly random files of this size measure "
        f"{expected_entropy(MESSAGES * MESSAGE_BYTES):.4f}, give or take 0.0003 each (0.005 for "
        "12 Front's), so the last digits are chance: the keys and the data are not the paper's. "
        "Its FF1 and FF3 are a 2013 draft's and ours the final standard's, which entropy cannot "
        "tell apart. Nor is entropy a measure of security: FF3 is broken. A plaintext file "
        "varies more, since two of its constant bytes may happen to be equal.",
    )
    yield _dip(means, chance)
    if not has_ent:
        yield Gap("the check against ent: it needs ent")
    elif disagreement > 1e-6:
        yield Gap(f"our entropy differs from ent's by {disagreement:g}", failed=True)
    else:
        yield Comparison(
            "Checked against ent",
            [
                Row(
                    f"Greatest difference over {len(data)} files",
                    "bits a byte",
                    "it used ent",
                    disagreement,
                    Source.MEASURED,
                    decimals=7,
                )
            ],
            "ent prints six decimals, so it may differ from ours by half of the sixth.",
        )
    yield Data("trials", ["scenario", "trial", "content", "entropy", "entropy_by_ent"], data)


TABLE_1 = Item(
    "fpe-table-1",
    FPE_EVALUATION,
    "Table 1: entropy in nine scenarios",
    "Twenty files for each scenario, each of 4,000 messages of 13 bytes, in which 3 to 12 bytes "
    "are constant, at the front or scattered. wireveil.fpe encrypts them in radix 256 with "
    "AES-128. FF2 has no published vectors; ours follows the paper's Algorithm 2.",
    _table_1,
)
