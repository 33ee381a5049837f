"""Compiles the card's plugin for MIPS32, a big-endian RISC that stands in for a microengine."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from wireveil.card_tools.microcode.inline import simulated
from wireveil.common.errors import WireveilError
from wireveil.native import PACKAGE_DIRECTORY

COMPILER = "mips-linux-gnu-gcc"
SOURCE = PACKAGE_DIRECTORY / "source"
# In the installed copy. A function that takes a `tree` looks for the same files in a checkout.
LINKER_SCRIPT = SOURCE / "firmware/model/image.ld"
PLUGIN = SOURCE / "firmware/nfp/plugin.c"
SIMULATOR = SOURCE / "firmware/model/microengine.c"
RUNTIME = (SOURCE / "firmware/model/runtime.c", SOURCE / "firmware/model/io.c", SIMULATOR)
PREPROCESSED = "microcode.i"  # the plugin with its __asm blocks, if it has any

_OPTIONS = (
    "-g1 -O2 -march=mips32r2 -G0 -fno-pic -mno-abicalls -ffreestanding -fno-strict-aliasing "
    # A microengine has no memory for a jump table, and no library to turn a loop into.
    "-fno-jump-tables -fno-tree-loop-distribute-patterns "
    # So that the budget can tell which function a call is to.
    "-ffunction-sections "
    # The card caches only the start of a key schedule, and its pointers have 40 bits.
    "-Wall -Wextra -Wno-array-bounds -Wno-int-to-pointer-cast -Wno-pointer-to-int-cast"
)


def within(tree: Path, path: Path) -> Path:
    return tree / path.relative_to(SOURCE) if path.is_relative_to(SOURCE) else path


def include_options(tree: Path = SOURCE) -> list[str]:
    """The generated headers are always the installed ones, like the tables that Python reads."""
    folders = [tree / name for name in ("firmware/model/sdk", "firmware/nfp", "microc")]
    return ["-include", "nfp.h", *(f"-I{folder}" for folder in (*folders, SOURCE / "tables"))]


def define_options(defines: dict[str, int]) -> list[str]:
    return [f"-D{name}={value}" for name, value in defines.items()]


def _compile(*arguments: str | Path) -> None:
    if not shutil.which(COMPILER):
        raise WireveilError(f"this needs {COMPILER}; on Debian, install gcc-mips-linux-gnu")
    done = subprocess.run([COMPILER, *_OPTIONS.split(), *arguments], capture_output=True, text=True)
    if done.returncode:
        raise WireveilError(f"the plugin does not compile:\n{done.stderr}")


def compile_plugin(
    defines: dict[str, int],
    directory: Path,
    source: Path = PLUGIN,
    options: Sequence[str] = (),
    tree: Path = SOURCE,
) -> Path:
    """`defines` are those of firmware/nfp/options.h. Returns the object file."""
    output, source = directory / "plugin.o", within(tree, source)
    options = [*options, *include_options(tree), *define_options(defines)]
    if defines.get("WV_MICROCODE"):
        text, header = directory / PREPROCESSED, within(tree, SIMULATOR.with_suffix(".h"))
        _compile(*options, "-include", header, "-E", source, "-o", text)
        source = directory / "plugin.i"
        source.write_text(simulated(text.read_text()))
    _compile(*options, "-c", source, "-o", output)
    return output


def _compile_runtime(defines: dict[str, int], directory: Path, tree: Path) -> Iterator[Path]:
    """A file at a time, which is how a compiler cache can keep them."""
    for source in RUNTIME:
        output = directory / f"{source.stem}.o"
        options = [*include_options(tree), *define_options(defines)]
        _compile(*options, "-c", within(tree, source), "-o", output)
        yield output


def link_image(
    defines: dict[str, int], directory: Path, source: Path = PLUGIN, tree: Path = SOURCE
) -> Path:
    """The plugin in its stand-in run time, for a bare emulator."""
    plugin, output = compile_plugin(defines, directory, source, tree=tree), directory / "image.elf"
    runtime = _compile_runtime(defines, directory, tree)
    options = ["-nostdlib", "-static", "-Wl,--build-id=none", f"-T{within(tree, LINKER_SCRIPT)}"]
    _compile(*options, plugin, *runtime, "-o", output)
    return output
