"""What stands in for nfcc. Each check returns its complaints about one image's source."""

import graphlib
import json
import re
import subprocess
from collections import Counter
from functools import cache
from pathlib import Path

from tests.support.needs import ROOT, need_tools
from wireveil_tables.c_header import write_headers
from wireveil_tables.modules import NAMES

PLUGIN = ROOT / "firmware/nfp/plugin.c"
_STAND_IN = ROOT / "firmware/model/sdk"
_AS_NFCC = ("-D__NFP_LANG_MICROC", f"-I{Path(__file__).with_name('nfcc')}")
_CLANG = ("clang", "--target=mips-linux-gnu", "-ffreestanding", "-std=c89")

# flowenv's functions, types and globals, and the prefixes of its libraries.
_TAKEN = re.compile(
    r"ctx|ctx_swap|sig_done|kill|voluntary|bpt|sleep|halt|ffs|bit_test|rot[lr]32|SIGNAL|signal_t"
    r"|sync_t|sem|pkt|p_(len|isl|pnum|bls|is_split|muptr)|(esp|eth|ip4|ip6|udp|tcp)_hdr"
    r"|(crc|PKT|PIF|mem|cls|reg|pif(?!_plugin_wv_))_\w*"
)
# The words that public Micro-C is seen to use.
_DECLSPEC_WORDS = re.compile(
    r"gp_reg|local_mem|cls|ctm|imem|emem|mem|addr40|shared|export|packed|(read|write|read_write)_reg"
    r"|aligned\(\d+\)|scope\((island|global)\)"
)


class Image:
    def __init__(self, directory, defines, source=PLUGIN):
        need_tools("clang")
        write_headers(directory)
        folders = (_STAND_IN, ROOT / "firmware/nfp", ROOT / "microc", directory)
        self.source = source
        self.options = [f"-I{folder}" for folder in folders]
        self.options += [f"-D{name}={value}" for name, value in defines.items()]

    def clang(self, *options, as_nfcc=False, check=False):
        dialect = _AS_NFCC if as_nfcc else ("-include", "nfp.h")
        command = [*_CLANG, *dialect, *self.options, *options, self.source]
        done = subprocess.run(command, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done

    def errors(self, *options, as_nfcc=False):
        done = self.clang("-fsyntax-only", *options, as_nfcc=as_nfcc)
        errors = re.findall(r".*error: .*", done.stderr)
        assert bool(errors) == bool(done.returncode), done.stderr
        return errors


def strict_c89(image):
    return image.errors("-pedantic-errors", "-Wno-long-long", "-Wall", "-Wextra", "-Werror")


def regions(image):
    return image.errors("-DWV_CHECK_REGIONS", "-Werror")


def _function_complaints(name, text, functions):
    if re.search(r"\b(half|float|double)\b(?![\w.])", re.sub(r"[%@][\w.]+", "", text)):
        yield f"{name} uses floating point"
    for operation, divisor in re.findall(r"= ([us](?:div|rem)) .*, (\S+)", text):
        if not divisor.isdigit() or int(divisor).bit_count() != 1:
            yield f"{name} has a division ({operation} by {divisor})"
    if re.search(r"\bcall [^@\n]*%\w+\(", text):
        yield f"{name} calls through a function pointer"
    for taken in functions.intersection(re.findall(r"@([\w.]+)(?![\w.(])", text)):
        yield f"{name} makes a function pointer to {taken}"
    if "...)" in text:
        yield f"{name} has variable arguments"


def packet_path(image):
    """Reads LLVM's code before any pass, since an optimiser hides some of these."""
    options = ["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-o", "-"]
    code = image.clang(*options, check=True).stdout
    bodies = dict(re.findall(r"^define [^@]*@([\w.]+)(\(.*?)^}", code, re.M | re.S))
    assert any(name.startswith("pif_plugin_wv_") for name in bodies)
    data = "\n".join(re.findall(r"^@.*", code, re.M))
    complaints = [
        complaint
        for name, text in (bodies | {"static data": data}).items()
        for complaint in _function_complaints(name, text, set(bodies))
    ]
    calls = {name: set(re.findall(r"@([\w.]+)\(", text)) for name, text in bodies.items()}
    for name in set().union(*calls.values()) - set(bodies) - set(_stand_in_names()):
        if not name.startswith("llvm."):
            complaints.append(f"{name} is a library call")
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as cycle:
        complaints.append(f"recursion: {' <- '.join(cycle.args[1])}")
    return complaints


def _declared(*command):
    """Every name that is declared or defined as a macro, as often as it is."""
    names = Counter()

    def note(node):
        if node.get("kind", "").endswith("Decl") and "loc" in node and "name" in node:
            names[node["name"]] += 1

    def output(*options):
        return subprocess.run([*command, *options], capture_output=True, check=True).stdout

    json.loads(output("-fsyntax-only", "-Xclang", "-ast-dump=json"), object_hook=note)
    names.update(re.findall(r"^#define (\w+)", output("-E", "-dD").decode(), re.M))
    return names


def _whole_stand_in():
    return [word for header in sorted(_STAND_IN.rglob("*.h")) for word in ("-include", header)]


@cache
def _stand_in_names():
    modules = [f"-DWV_WITH_{name.upper()}=1" for name in NAMES]
    options = [*modules, "-DWV_PAPER=1", f"-I{_STAND_IN}", *_whole_stand_in()]
    return _declared(*_CLANG, *options, "-xc", "/dev/null")


def taken_names(image):
    command = image.clang("-fsyntax-only", *_whole_stand_in(), check=True).args
    ours = _declared(*(word for word in command if word != "-fsyntax-only")) - _stand_in_names()
    assert any(name.startswith("wv_aes_") for name in ours)
    return [f"the SDK has taken {name}" for name in ours if _TAKEN.fullmatch(name)]


def nfcc_branches(image):
    """What nfcc alone would read parses, and has none of GCC's words or unheard-of ones."""
    pieces = re.split(
        r'^# \d+ "(.*)".*\n', image.clang("-E", as_nfcc=True, check=True).stdout, flags=re.M
    )
    text = "".join(
        piece
        for path, piece in zip(pieces[1::2], pieces[2::2], strict=True)
        if not Path(path).is_relative_to(_STAND_IN) and "/clang/" not in path
    )
    specifiers = re.findall(r"__declspec\(((?:[^()]|\([^()]*\))*)\)", text)
    assert specifiers
    words = {word for specifier in specifiers for word in specifier.replace(",", " ").split()}
    foreign = re.findall(r"\b(?:__attribute__|__builtin_\w+|__inline__|__asm__)|#pragma.*", text)
    erased = ["-D__declspec(words)=", "-D__forceinline=", "-D__noinline="]
    return [
        *(f"no public code has __declspec({w})" for w in words if not _DECLSPEC_WORDS.fullmatch(w)),
        *(f"nfcc may not know {word}" for word in set(foreign)),
        *image.errors(*erased, "-pedantic-errors", "-Wno-long-long", as_nfcc=True),
    ]
