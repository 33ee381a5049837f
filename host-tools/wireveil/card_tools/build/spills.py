"""Estimates how many words of each thread nfcc would have to keep outside its registers.

nfcc has no stack. Along a chain of calls, all that the callers still need and all that the last
function works on share one thread's registers. This finds the most that are ever live at once in
the MIPS32 build, whether gcc has put them in registers or on its stack. A variable's
address is left out, since a compiler that is short of registers can load it again as a constant.
"""

import re
import subprocess
from collections.abc import Callable
from functools import cache, lru_cache
from operator import and_
from pathlib import Path
from typing import NamedTuple

# A thread has 64. Assumption `run-time-share`: the run time keeps 16 across its call of the plugin.
FREE_REGISTERS = 64 - 16

# An instruction, and any relocation. A call may name its function's own section.
_LINE = re.compile(
    r"^ *\w+:\t([a-z]\S*)\t?(.*)(?:\n.*R_MIPS_(\w+)\t(?:\.text\.(?:unlikely\.)?)?(\S+))?", re.M
)
_PLACE = re.compile(r"\b(?:[vatsk]\d|at|ra|\d+\(sp\))(?!\w)")
_READS_ONLY = re.compile(r"s[bhw][lr]?|[bj].*|mult?u|mult|m(add|sub)u?|mt..|teq")
_MERGES = re.compile(r"ins|mov[nz]|lw[lr]")


_Places = int  # a set of registers and stack words, with a bit for each
_bits: dict[str, _Places] = {}


def _set_of(*places: str) -> _Places:
    return sum(_bits.setdefault(place, 1 << len(_bits)) for place in set(places))


class _Step(NamedTuple):
    writes: _Places
    reads: _Places
    following: tuple[int, ...]
    callee: str | None
    computes: bool  # it does more than copy a value or form an address


def _steps(name: str, code: str, arguments: Callable[[str], _Places]) -> list[_Step]:
    lines = _LINE.findall(code)
    # A branch takes effect after the instruction that follows it.
    for at in [at for at, line in enumerate(lines[:-1]) if line[0][0] in "bj"]:
        lines[at], lines[at + 1] = lines[at + 1], lines[at]
    # A stack word that is never stored to stands for a transfer register.
    stored = set(re.findall(r"\tsw\t\w+,(\d+\(sp\))", code))
    steps = []
    for at, (operation, operands, relocation, symbol) in enumerate(lines):
        target = re.search(r"(\w+) <.*>", operands)
        places = _PLACE.findall(operands[: target.start()] if target else operands)
        places = [place for place in places if "(" not in place or place in stored]
        writes, reads = places[:1], places[not _MERGES.fullmatch(operation) :]
        following = [] if operation in ("b", "j", "jr") else [at + 1]
        callee = symbol if relocation == "26" and symbol != name else None
        is_copy = operation in ("move", "lw", "sw") and (operation == "move" or "(sp)" in operands)
        is_address = relocation in ("HI16", "LO16") and operation in ("lui", "addiu")
        computes = not (is_address or (is_copy and len(places) == 2))
        if callee:
            writes = ["v0", "v1"]
        elif operation == "sw" and places[1:] and places[1] in stored:
            writes, reads = places[1:], places[:1]
        elif _READS_ONLY.fullmatch(operation):
            writes, reads = [], places + ["v0"] * (operation == "jr")
            following += [int(target[1], 16) // 4] if target else []
        within = tuple(step for step in following if step < len(lines))
        needed = arguments(callee) if callee else _set_of(*reads)
        steps.append(_Step(_set_of(*writes), needed, within, callee, computes))
    return steps


def _liveness(steps: list[_Step]) -> tuple[_Places, list[_Places]]:
    """What can still have an effect: on entry, and after each step. A register that is only saved
    and restored cannot."""
    before = [0] * len(steps)
    after, settled = list(before), None
    while before != settled:
        settled = list(before)
        for at, step in reversed(list(enumerate(steps))):
            for following in step.following:
                after[at] |= before[following]
            matters = step.callee or not step.writes or step.writes & after[at]
            before[at] = after[at] & ~step.writes | step.reads if matters else after[at]
    return before[0], after


def _data_after(steps: list[_Step], on_entry: _Places) -> list[_Places]:
    """What may hold more than a constant address, after each step."""
    before = [on_entry] + [0] * len(steps)
    after, settled = before[1:], None
    while after != settled:
        settled = list(after)
        for at, step in enumerate(steps):
            is_data = step.computes or step.reads & before[at]
            after[at] = before[at] | step.writes if is_data else before[at] & ~step.writes
            for following in step.following:
                before[following] |= after[at]
    return after


def live_words(plugin: Path) -> int:
    command = ["mips-linux-gnu-objdump", "-drz", "--no-show-raw-insn", str(plugin)]
    return _live_words(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


# A build measures each image twice.
@lru_cache(maxsize=1)
def _live_words(listing: str) -> int:
    functions = dict(re.findall(r"^0+ <([^.].*)>:\n((?:.+\n)+)", listing, re.M))

    @cache
    def needs(name: str) -> tuple[int, _Places]:
        """The most words, and the arguments. A memory command has an address and some data."""
        if name not in functions:
            return 0, _set_of("a0", "a1")
        steps = _steps(name, functions[name], lambda callee: needs(callee)[1])
        on_entry, after = _liveness(steps)
        after = list(map(and_, after, _data_after(steps, on_entry)))
        most = max(
            (live & ~step.writes).bit_count() + needs(step.callee)[0]
            if step.callee
            else live.bit_count()
            for step, live in zip(steps, after, strict=True)
        )
        return most, on_entry & _set_of("a0", "a1", "a2", "a3")

    return max((needs(name)[0] for name in functions), default=0)


def spilled_words(plugin: Path) -> int:
    return max(0, live_words(plugin) - FREE_REGISTERS)
