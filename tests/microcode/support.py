"""The simulator and the shipped microcode, compiled for this machine, where they run fast."""

import ctypes
import re
import subprocess
import tempfile
from ctypes import c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from functools import cache
from pathlib import Path

from tests.support.needs import need_tools
from wireveil.card_tools.build.options import parse_options
from wireveil.card_tools.microcode.assembler import assemble
from wireveil.card_tools.microcode.inline import simulated
from wireveil.card_tools.microcode.registers import BANK_SIZE
from wireveil.card_tools.profile.workload import MICROCODE_OPTIONS
from wireveil.card_tools.toolchain import SIMULATOR, define_options, include_options

# struct wv_microengine_counts
MICROCODE_EVENTS = ("instructions", "taken_branches", "filled_defer_slots", "lmem")
_KERNELS = Path(__file__).with_name("kernels.inc")
_HEADER = SIMULATOR.with_suffix(".h")
_FAULTS = re.findall(r"WV_FAULT_(\w+)", _HEADER.read_text())


def _cc(variant, *arguments, text=None):
    need_tools("cc")
    defines = parse_options(MICROCODE_OPTIONS[variant]).defines
    options = [*include_options(), *define_options(defines)]
    done = subprocess.run(["cc", *options, *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def preprocessed(variant):
    return _cc(variant, "-E", "-include", _HEADER, "-xc", _KERNELS)


@cache
def library(variant="table-anywhere"):
    with tempfile.TemporaryDirectory() as directory:
        output, text = f"{directory}/kernels.so", simulated(preprocessed(variant))
        options = ["-O1", "-shared", "-fPIC", "-o", output, SIMULATOR, "-xcpp-output", "-"]
        _cc(variant, *options, text=text)
        return ctypes.CDLL(output)


class _Operand(ctypes.Structure):
    _fields_ = (("gpr", c_uint8), ("is_input", c_uint8), ("object_size", c_uint16))


class _Routine(ctypes.Structure):
    _fields_ = (("words", c_void_p), ("operands", c_void_p), ("counts", c_uint32 * 2))


class Fault(Exception):
    pass


def run(text, **given):
    """Each variable is given a number, or a list of words to point to. Returns all of them, and
    the simulator's counts."""
    program = assemble(text)
    objects = {name: (c_uint32 * len(v))(*v) for name, v in given.items() if isinstance(v, list)}
    words = (c_uint64 * len(program.words))(*program.words)
    operands = (_Operand * len(program.registers))()
    values = (c_size_t * len(operands))()
    for index, (name, (bank, number)) in enumerate(program.registers.items()):
        size = ctypes.sizeof(objects[name]) if name in objects else 0
        operands[index] = (bank * BANK_SIZE + number, name in given, size)
        values[index] = ctypes.addressof(objects[name]) if size else given.get(name, 0)
    routine = _Routine(*map(ctypes.addressof, (words, operands)), (len(words), len(operands)))
    counts = (c_uint32 * len(MICROCODE_EVENTS))()
    if fault := library().wv_microengine_run(ctypes.byref(routine), values, counts):
        raise Fault(_FAULTS[fault])
    results = dict(zip(program.registers, values, strict=True))
    results |= {name: list(content) for name, content in objects.items()}
    return results, dict(zip(MICROCODE_EVENTS, counts, strict=True))
