"""The NAME=VALUE options of `make firmware` and `make load`; see docs/developing/firmware.md."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wireveil.card_tools.build.paper import IMPLEMENTATIONS, Implementation
from wireveil.common.errors import InputError
from wireveil_tables import card, modules
from wireveil_tables.p4_rules import Traffic

MODULES = modules.NAMES
_ENGINES = ("t-table", "round-table", "baseline")
_MAX_PORT = 63
_MAX_DROP_RULES = 64

_PLUGIN_NUMBERS = {o.name: o.allowed for o in (*card.OPTIONS, *modules.declared("OPTIONS"))}
_DEFAULTS = {
    "MODULES": ",".join(module.name for module in modules.MODULES if module.is_default),
    "ENGINES": "t-table,round-table",
    "INSIDE_PORT": "0",
    "OUTSIDE_PORT": "1",
    "PORT2": "",
    "PORT3": "",
    "DROP": "",
    "MAC_COMMAND": "0",
    "SHARED_CODE_STORE": "",
    "SKU": "AMDA0096-0001:0",
    "PLATFORM": "lithium",
    "SDK": "/opt/netronome",
    "OUTPUT": "build/card",
    "RTE_HOST": "",
    "RTE_PORT": "",
    "PAPER": "",
    "CONFIG": "wireveil.toml",
}
NAMES = (*_DEFAULTS, *_PLUGIN_NUMBERS)
_NOT_FOR_PAPER = {"MODULES", "ENGINES", "PORT2", "PORT3", "DROP", *_PLUGIN_NUMBERS}


@dataclass(frozen=True)
class Options:
    defines: dict[str, int]
    modules: list[str]
    ports: dict[str, int]  # physical ones, by option, in the order of the data plane's
    dropped: list[Traffic]
    mac_command: bool
    shared_code_store: bool | None  # None: if the code needs it
    sku: str
    platform: str
    sdk: Path
    output: Path
    rte_host: str | None
    rte_port: int | None
    paper: Implementation | None  # built in place of wireveil's own image
    config: Path  # its pools and keys


def _number(name: str, text: str, allowed: range) -> int:
    if re.fullmatch(r"0x[0-9a-fA-F]+|0|[1-9][0-9]*", text) and int(text, 0) in allowed:
        return int(text, 0)
    kind = "a number" if allowed.step == 1 else f"a multiple of {allowed.step}"
    raise InputError(f"{name}: '{text}' is not {kind} from {allowed[0]} to {allowed[-1]}")


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _selection(name: str, text: str, known: tuple[str, ...]) -> dict[str, int]:
    chosen = _words(text)
    for word in chosen or [""]:
        if word not in known:
            raise InputError(f"{name}: '{word}' is not one of: {', '.join(known)}")
    return {f"WV_WITH_{word.upper().replace('-', '_')}": int(word in chosen) for word in known}


def _traffic(text: str) -> Traffic:
    first, slash, second = text.partition("/")
    ethertype = _number("DROP", first, range(0x10000))
    if slash and ethertype not in (0x0800, 0x86DD):
        raise InputError(f"DROP: in '{text}', only 0x0800 and 0x86dd can have a protocol")
    return Traffic(ethertype, _number("DROP", second, range(0x100)) if slash else None)


def _defines(given: dict[str, str]) -> dict[str, int]:
    defines = _selection("MODULES", given["MODULES"], MODULES)
    defines |= _selection("ENGINES", given["ENGINES"], _ENGINES)
    if not defines["WV_WITH_T_TABLE"] and not defines["WV_WITH_BASELINE"]:
        raise InputError("ENGINES: the known-answer test needs t-table or baseline")
    for name, allowed in _PLUGIN_NUMBERS.items():
        if name in given:
            defines[f"WV_{name}"] = _number(name, given[name], allowed)
    for module in modules.MODULES:
        parts = [o.name for o in module.declared("OPTIONS") if o.name.startswith("WITH_")]
        for name in parts + ["PORT2", "PORT3"] * module.has_extra_ports:
            is_asked_for = defines.get(f"WV_{name}", given.get(name))
            if is_asked_for and module.name not in _words(given["MODULES"]):
                raise InputError(f"{name}: it is for {module.name}, which MODULES does not name")
    if defines.get("WV_MICROCODE"):
        # Named outright, so that the build does not give the table up for room.
        if not defines.setdefault("WV_LMEM_TABLES", 1) or not defines["WV_WITH_T_TABLE"]:
            raise InputError("MICROCODE: it needs t-table in ENGINES, and LMEM_TABLES above 0")
    elif defines.get("WV_TABLE_AT_ZERO"):
        raise InputError("TABLE_AT_ZERO: it is for MICROCODE=1")
    return defines


def _ports(given: dict[str, str]) -> dict[str, int]:
    if given["PORT3"] and not given["PORT2"]:
        raise InputError("PORT3: give PORT2 first")
    ports: dict[str, int] = {}
    for name in ("INSIDE_PORT", "OUTSIDE_PORT", *filter(given.get, ("PORT2", "PORT3"))):
        number = _number(name, given[name], range(_MAX_PORT + 1))
        for earlier in (other for other in ports if ports[other] == number):
            raise InputError(f"{earlier} and {name} must differ")
        ports[name] = number
    return ports


def _paper(named: dict[str, str]) -> Implementation | None:
    if not (name := named.get("PAPER")):
        if "CONFIG" in named:
            raise InputError("CONFIG: it is for PAPER; `wireveil apply` configures any other image")
        return None
    known = {each.name: each for each in IMPLEMENTATIONS}
    if name not in known:
        raise InputError(f"PAPER: '{name}' is not one of: {', '.join(known)}")
    usable = {"LMEM_TABLES", "CLS_TABLES"} if known[name].plugin else set()
    for option in sorted(named.keys() & _NOT_FOR_PAPER - usable):
        raise InputError(f"{option}: PAPER={name} has no such option")
    return known[name]


def paper_defines(given: dict[str, int]) -> dict[str, int]:
    """By default the T-tables lie as in the paper: one in Local Memory, and the rest in CLS."""
    local = given.get("WV_LMEM_TABLES", 1)
    return {"WV_LMEM_TABLES": local, "WV_CLS_TABLES": given.get("WV_CLS_TABLES", 4 - local)}


def parse_options(assignments: Iterable[str]) -> Options:
    named = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or name not in NAMES:
            raise InputError(f"'{assignment}' does not set any of: {', '.join(sorted(NAMES))}")
        named[name] = value
    paper = _paper(named)
    given = _DEFAULTS | ({"OUTPUT": f"build/{paper.name}"} if paper else {}) | named

    def number(name: str, allowed: range) -> int:
        return _number(name, given[name], allowed)

    for name in ("SKU", "PLATFORM", "SDK", "OUTPUT", "CONFIG"):
        if not given[name]:
            raise InputError(f"{name}: it cannot be empty")
    ports = _ports(given)
    defines = _defines(given) | ({"WV_PORTS": len(ports)} if len(ports) > 2 else {})
    options = Options(
        defines=paper_defines(defines) if paper else defines,
        modules=_words(given["MODULES"]),
        ports=ports,
        dropped=list(dict.fromkeys(map(_traffic, _words(given["DROP"])))),
        mac_command=bool(number("MAC_COMMAND", range(2))),
        shared_code_store=bool(number("SHARED_CODE_STORE", range(2)))
        if given["SHARED_CODE_STORE"]
        else None,
        sku=given["SKU"],
        platform=given["PLATFORM"],
        sdk=Path(given["SDK"]).absolute(),
        output=Path(given["OUTPUT"]).absolute(),
        rte_host=given["RTE_HOST"] or None,
        rte_port=number("RTE_PORT", range(1, 0x10000)) if given["RTE_PORT"] else None,
        paper=paper,
        config=Path(given["CONFIG"]),
    )
    if len(options.dropped) > _MAX_DROP_RULES:
        raise InputError(f"DROP: the table holds {_MAX_DROP_RULES} rules")
    return options
