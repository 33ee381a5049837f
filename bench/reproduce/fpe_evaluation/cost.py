"""Table 2: which of the three ciphers is quickest."""

import ctypes
import random
from array import array
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from bench.reproduce import plots
from bench.reproduce.fpe_evaluation.entropy import CIPHERS, MESSAGE_BYTES
from bench.reproduce.lispp.modelled import estimate
from bench.reproduce.papers import FPE_EVALUATION
from bench.reproduce.parts import (
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
    need_tools,
)
from bench.reproduce.verdicts import holds, incomparable
from wireveil.card_tools.profile import chip
from wireveil.card_tools.profile.emulator import EmulatedCard
from wireveil.card_tools.profile.tracer import Tracer
from wireveil.card_tools.toolchain import COMPILER, link_image
from wireveil.fpe import BytesCipher, CipherName
from wireveil.lispp.profile import Experiment
from wireveil.native import lib, pointer
from wireveil_tables.registers import PARAMS_AES_ROUNDS, PARAMS_BITS, PARAMS_FF1, Schedule

PAPER_CLOCKS = {"FF1": 707, "FF2": 374, "FF3": 269}
_PAPER_AES_CALLS = {"FF1": 20, "FF2": 11, "FF3": 8}
_POOL_OF_13_BYTES = "2001:db8::/40"  # 88 host bits and a port


class Cost(NamedTuple):
    aes_calls: int
    cycles: float


def _schedule(name: CipherName, key: bytes) -> bytearray:
    """Only its round keys are used."""
    schedule = bytearray(ctypes.sizeof(Schedule))
    params = (
        PARAMS_BITS.pack(8 * MESSAGE_BYTES)
        | PARAMS_FF1.pack(name != "ff3")
        | PARAMS_AES_ROUNDS.pack(10)
    )
    lib.wv_schedule_build(pointer(schedule), params, key, len(key), bytes(7), 7)
    return schedule


def _cost(image: Path, name: CipherName) -> Cost:
    chance, card = random.Random(name), EmulatedCard(image)
    key, tweak, message = (chance.randbytes(size) for size in (16, 8, MESSAGE_BYTES))
    order: Literal["little", "big"] = "little" if name == "ff3" else "big"
    cut = (MESSAGE_BYTES + (name == "ff3")) // 2

    def words(text: bytes) -> list[int]:
        numbers = (
            int.from_bytes(tweak),
            *(int.from_bytes(half, order) for half in (text[:cut], text[cut:])),
        )
        return [word for number in numbers for word in divmod(number, 1 << 32)]

    given = bytearray(array("I", [CIPHERS.index(name), 0, *words(message)]))
    card.write("wv_fpe_key", 0, _schedule(name, key))
    card.write("wv_fpe_message", 0, given)
    tracer = Tracer(card)
    tracer.trace(bytes(64))
    _, aes_calls, *result = array("I", card.read("wv_fpe_message", 0, len(given))[0])
    if result != words(BytesCipher(name, key, tweak, insecure=True).encrypt(message)):
        raise RuntimeError(f"the emulated {name} gave another ciphertext than wireveil.fpe")
    return Cost(aes_calls, chip.own_cycles(tracer.events["leave"]))


def costs(directory: Path) -> dict[str, Cost]:
    need_tools(COMPILER)
    image = link_image({}, directory, Path(__file__).with_name("fpe_rounds.c"))
    return {name.upper(): _cost(image, name) for name in CIPHERS}


def _order(values: Mapping[str, float]) -> str:
    return ", ".join(sorted(values, key=values.__getitem__))


def _table_2(context: Context) -> Iterator[Part]:
    found = costs(context.directory)
    calls = {name: cost.aes_calls for name, cost in found.items()}
    cycles = {name: cost.cycles for name, cost in found.items()}
    for measure, ours in (("counted AES calls", calls), ("modelled cycles", cycles)):
        yield holds(
            f"From the quickest, the order is {_order(PAPER_CLOCKS)}",
            f"{measure} give that order",
            _order(ours),
            _order(ours) == _order(PAPER_CLOCKS),
        )
    yield incomparable("FF3 takes the fewest slices and block RAMs", "we have no FPGA design")
    figure, (axes,) = plots.panels(1, "", "cost, where FF3 is 1")
    series = (
        ("the paper's FPGA clocks", plots.PAPER, PAPER_CLOCKS),
        ("AES calls, counted", plots.GREEN, calls),
        ("microengine cycles, modelled", plots.BLUE, cycles),
    )
    plots.grouped_bars(
        axes,
        list(found),
        {label: (colour, [each[n] / each["FF3"] for n in found]) for label, colour, each in series},
    )
    yield Plot(plots.finish(figure), "The cost of one 13-byte message.")
    yield Comparison(
        "The ciphers as they are written",
        [
            Row(
                "Quickest first, by AES calls",
                "",
                _order(PAPER_CLOCKS),
                _order(calls),
                Source.MEASURED,
            ),
            Row(
                "Quickest first, by cycles",
                "",
                _order(PAPER_CLOCKS),
                _order(cycles),
                Source.MODELLED,
            ),
            *(
                Row(
                    f"{n}, AES calls",
                    "",
                    _PAPER_AES_CALLS[n],
                    calls[n],
                    Source.MEASURED,
                    "from its description",
                    0,
                )
                for n in found
            ),
            *(
                Row(
                    f"{n}, one message",
                    "cycles",
                    PAPER_CLOCKS[n],
                    cycles[n],
                    Source.MODELLED,
                    "on an FPGA",
                    0,
                )
                for n in found
            ),
        ],
        "Only the order and the ratios compare: the paper's FPGA does AES in 31 clocks, and a "
        "microengine does it in software. FF2 also expands a subkey for each message, and FF1 and "
        "FF2 reverse bytes that FF3 takes as they are.",
    )
    rows = []
    for cipher, name in (("ff1", "FF1"), ("ff3-1", "FF3")):
        stages = estimate(Experiment(_POOL_OF_13_BYTES, "t-table", "paper", cipher)).trace.counts
        rows.append(
            Row(
                f"{cipher.upper()}, 104 bits",
                "cycles",
                PAPER_CLOCKS[name],
                chip.own_cycles(stages["cipher"]),
                Source.MODELLED,
                f"{name}, on an FPGA",
                0,
            )
        )
    yield Comparison(
        "wireveil's t-table engine",
        rows,
        "FF1's first AES call of each round has a constant input, so wireveil's host works it "
        "out once. That leaves ten calls to FF3-1's eight, and most of the paper's gap between "
        "them goes.",
    )
    yield Data("costs", ["cipher", *Cost._fields], [(name, *cost) for name, cost in found.items()])


TABLE_2 = Item(
    "fpe-table-2",
    FPE_EVALUATION,
    "Table 2: the order of cost",
    "Each cipher on one 13-byte message, under the microengine model, with the ciphertext checked "
    "against wireveil.fpe. The table's slices and block RAMs have no counterpart without an FPGA.",
    _table_2,
)
