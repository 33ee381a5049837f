"""Builds the emulated card and the stand-in libnfp, once for each set of options."""

import atexit
import re
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tests.support.needs import need_tools
from wireveil.card_tools.toolchain import (
    COMPILER,
    RUNTIME,
    SOURCE,
    compile_plugin,
    define_options,
    include_options,
)

ISLANDS = (32, 33, 34, 35, 36)
_HERE = Path(__file__).parent
_ENTRY = "pif_plugin_wv_pipeline"
_REPORT_ACCESSES = ("-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0")


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _new_directory():
    directory = Path(tempfile.mkdtemp(prefix="wireveil-card-"))
    atexit.register(shutil.rmtree, directory)
    return directory


@cache
def libnfp(year=2019):
    need_tools("cc")
    library = _new_directory() / "libnfp.so"
    _run("cc", "-O2", "-shared", "-fPIC", f"-DYEAR={year}", _HERE / "card_libnfp.c", "-o", library)
    return library


def _exports(plugin):
    """Each exported variable's size, and whether the memory that it is in is an island's."""
    for line in _run("mips-linux-gnu-objdump", "-t", plugin).splitlines():
        if line.split()[1:3] == ["g", "O"]:
            *_, section, size, name = line.split()
            yield name, int(size, 16), ".cls." in section or ".ctm." in section


def chip_symbols(program: Path) -> dict[str, range]:
    """The addresses of each variable that the whole chip shares."""
    rows = (line.split() for line in _run("mips-linux-gnu-nm", "-S", program).splitlines())
    return {
        name: range(int(start, 16), int(start, 16) + int(size, 16))
        for start, size, kind, name in (row for row in rows if len(row) == 4)
        if kind == "V" and name.startswith("wv_")
    }


def stand_in_headers(defines):
    """For each header that the plugin can reach, its fields and their widths, in order."""
    need_tools(COMPILER)
    sdk = SOURCE / "firmware/model/sdk"
    options = ["-E", "-P", "-ffreestanding", f"-I{sdk}", *define_options(defines)]
    text = _run(COMPILER, *options, sdk / "pif_plugin.h")
    types = {name: body for body, name in re.findall(r"typedef struct {([^}]*)} (\w+);", text)}
    types |= {new: types[old] for old, new in re.findall(r"typedef (PIF_\w+) (\w+);", text)}
    return {
        name: [
            (field, int(bits or 32))
            for field, bits in re.findall(r"(\w+)(?: : (\d+))?[,;]", types[f"PIF_PLUGIN_{name}_T"])
        ]
        for name in re.findall(r"unsigned int has_(\w+) :", text)
    }


def _fields(defines):
    """Each field's name in P4, with its member of `struct wv_sdk_headers`."""
    for name in ("inbound", "ethertype", "network", "egress"):
        yield f"wv.{name}", name
    for header, fields in stand_in_headers(defines).items():
        yield f"{header}.$valid$", f"has_{header}"
        yield from ((f"{header}.{field}",) * 2 for field, _ in fields)


def _linker_script() -> str:
    """Gathers each kind of memory, and marks its bounds for card_threads.c."""
    local = "".join(
        f"thread_{n} = .; *i{n}.o(.thread.*) engine_{n} = .; *i{n}.o(.lmem.*) end_{n} = .;\n"
        for n in ISLANDS
    )
    return f"""SECTIONS {{
        .local : {{ {local} runtime_data = .; *(.runtime) island_memory = .; }}
        .island : {{ *(.cls.* .bss.ctm.*) }}
        .imem : {{ chip_memory = .; *(.imem.*) }}
        .emem : {{ *(.bss.emem.*) memory_end = .; }}
    }} INSERT BEFORE .bss;"""


class Fault(NamedTuple):
    """A change to one header of firmware/nfp, to show that a test can fail."""

    header: str
    old: str
    new: str

    def plant(self, directory: Path) -> None:
        text = (SOURCE / "firmware/nfp" / self.header).read_text()
        assert text.count(self.old) == 1
        (directory / self.header).write_text(text.replace(self.old, self.new))


@cache
def server(fault=None, **defines):
    """Each island gets its own copy of the plugin, sharing only what is in IMEM and EMEM."""
    need_tools(COMPILER, "qemu-mips")
    directory = _new_directory()
    if fault:
        fault.plant(directory)
    # The budget and the profiler have the -O2 build, which takes half as long again to make.
    options = ["-O1", f"-I{directory}"]
    plugin = compile_plugin(defines, directory, options=[*options, *_REPORT_ACCESSES])
    exports = list(_exports(plugin))
    shared = [(name, size) for name, size, per_island in exports if not per_island]
    own = [(name, size) for name, size, per_island in exports if per_island]
    symbols = [f'X("_{name}", {name}, {size})' for name, size in shared]
    for island in ISLANDS:
        symbols += [f'X("i{island}._{name}", i{island}_{name}, {size})' for name, size in own]
        _run(
            "mips-linux-gnu-objcopy",
            *(f"--redefine-sym={name}=i{island}_{name}" for name in [_ENTRY, *dict(own)]),
            *(f"--weaken-symbol={name}" for name, _ in shared),
            plugin,
            directory / f"i{island}.o",
        )
    fields = [f'X("{name}", {member})' for name, member in _fields(defines)]
    (directory / "card_contents.h").write_text(
        f"#define FIELDS(X) {' '.join(fields)}\n"
        f"#define SYMBOLS(X) {' '.join(symbols)}\n"
        f"#define ISLANDS(X) {' '.join(f'X({island})' for island in ISLANDS)}\n"
    )
    (directory / "memories.ld").write_text(_linker_script())
    # A fortified _longjmp refuses to change stacks.
    options += ["-U_FORTIFY_SOURCE", "-fno-pic", "-fno-strict-aliasing", f"-I{RUNTIME[0].parent}"]
    options += [*include_options(), *define_options(defines)]
    sources = _HERE / "card_server.c", _HERE / "card_threads.c", *RUNTIME
    objects = [directory / f"{source.stem}.o" for source in sources]
    for source, output in zip(sources, objects, strict=True):
        _run(COMPILER, *options, "-c", source, "-o", output)
    _run(
        COMPILER,
        f"-Wl,-T,{directory / 'memories.ld'}",
        *("-static", "-Wl,--gc-sections"),
        *objects,
        *(directory / f"i{island}.o" for island in ISLANDS),
        f"-o{directory / 'card'}",
    )
    return directory / "card"
