"""The LISPP paper's implementations, in p4/paper/, on BMv2."""

import os
import re
import struct
import subprocess
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from testbed import bmv2
from wireveil.card_tools.build.build import write_wrapper
from wireveil.card_tools.build.options import paper_defines
from wireveil.card_tools.build.paper import IMPLEMENTATIONS, Implementation, Macros, macros_of
from wireveil.card_tools.toolchain import SOURCE, include_options
from wireveil.config.model import Config
from wireveil_tables import p4_rules

PORTS = (2, 5)  # inside, outside
# UDP between 192.0.2.1 and itself, which must be in no pool. It passes both ways.
_LAST = (
    bytes(12)
    + struct.pack(">HBxH5xB2x", 0x0800, 0x45, 28 + len(bmv2.END), 17)
    + bytes([192, 0, 2, 1] * 2)
    + struct.pack(">4H", 9, 9, 8 + len(bmv2.END), 0)
    + bmv2.END
)


class Image(NamedTuple):
    program: Path
    tables: Sequence[p4_rules.Table]
    extern: Path | None


def write_program(implementation: Implementation, macros: Macros, directory: Path) -> Path:
    defines = {**p4_rules.program_defines((), PORTS, ()), **macros.program}
    wrapper = directory / f"{implementation.name}.p4"
    return write_wrapper(wrapper, defines, SOURCE / implementation.program)


def write_plugin(plugin: Path, macros: Macros, directory: Path) -> Path:
    defines = {**paper_defines({}), **macros.plugin}
    return write_wrapper(directory / plugin.name, defines, SOURCE / plugin)


def build_images(config: Config, directory: Path) -> dict[Implementation, Image]:
    """The plugins are compiled for this CPU. `directory` will hold the keys."""
    macros, glue = macros_of(config), directory / "glue.o"

    def program(implementation: Implementation) -> Path:
        source = write_program(implementation, macros, directory)
        done = bmv2.compile_program(source, output := source.with_suffix(".json"), "-DWV_BMV2")
        if done.returncode:
            raise RuntimeError(f"{bmv2.P4C} failed:\n{done.stderr}")
        return output

    def extern(implementation: Implementation) -> Path | None:
        if not implementation.plugin:
            return None
        source = write_plugin(implementation.plugin, macros, directory)
        library = source.with_suffix(".so")
        options = ["-O2", "-fPIC", "-fno-strict-aliasing", *include_options()]
        options.append(f"-Dpif_plugin_{implementation.extern}=wv_paper_plugin")
        subprocess.run(["gcc", *options, "-c", source, "-o", f"{source}.o"], check=True)
        bmv2.compile_extern("-shared", glue, f"{source}.o", "-o", library)
        return library

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        programs = pool.map(program, IMPLEMENTATIONS)
        model = SOURCE / "firmware/model"
        arguments = "-O1", f"-I{model / 'sdk'}", "-c", f"{model}/paper_extern.cpp", f"-o{glue}"
        pool.submit(bmv2.compile_extern, *arguments).result()
    return {
        each: Image(compiled, each.tables, extern(each))
        for each, compiled in zip(IMPLEMENTATIONS, programs, strict=True)
    }


class PaperSwitch(bmv2.Switch):
    """It is fed in one direction."""

    def __init__(
        self, directory: Path, image: Image, inbound: int = 0, unruled: Sequence[bytes] = ()
    ) -> None:
        directory.mkdir()
        self._inbound, self._batches, self._passes_seen = inbound, 0, 0
        super().__init__(
            *(directory, image.program, image.tables, PORTS, PORTS[inbound]),
            extern=image.extern,
            unruled=unruled,
        )

    def forward(self, frames: Iterable[bytes]) -> list[bmv2.Sent]:
        self.feed([*frames, _LAST])
        self._batches += 1
        left = self.take_batch(PORTS[1 - self._inbound])
        if self.take(PORTS[self._inbound]) or self.take(bmv2.OTHER_PORT):
            raise RuntimeError("a frame left by the wrong port")
        return left

    def take_passes(self) -> int:
        """Through the ingress pipeline since it was last asked, by the program's counter."""
        said = self.command("counter_read passes 0")
        (total,) = map(int, re.findall(r"(\d+) packets", said))
        passes = total - self._passes_seen - self._batches  # Each batch's last frame took one.
        self._passes_seen, self._batches = total, 0
        return passes
