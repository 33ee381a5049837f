"""The rules of the P4 programs' tables, as the card's p4cfg and as BMv2's commands."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wireveil_tables import aes
from wireveil_tables.modules import MODULES

_WHOLE_FIELD = 0xFFFFFFFF


class Group(int):
    """A multicast group's number, and its physical ports."""

    ports: Sequence[int] = ()


class Masked(NamedTuple):
    value: int
    mask: int


class Traffic(NamedTuple):
    """What `filters` matches: the ethertype after up to two tags, and optionally an IP protocol."""

    ethertype: int
    protocol: int | None = None


@dataclass(frozen=True)
class Rule:
    """Keys and parameters must be in the program's order, since BMv2 takes them by position."""

    name: str
    match: dict[str, int | Masked]
    action: str
    parameters: dict[str, int] = field(default_factory=dict)

    @property
    def is_ternary(self) -> bool:
        return any(isinstance(key, Masked) for key in self.match.values())


class Table(NamedTuple):
    name: str
    default_action: str
    rules: list[Rule]


def _dropping(name: str, traffic: Traffic) -> Rule:
    protocol = Masked(0, 0) if traffic.protocol is None else Masked(traffic.protocol, _WHOLE_FIELD)
    # Assumption `rule-names`: this is how p4cfg spells a field of nested metadata.
    match: dict[str, int | Masked] = {
        "wv.ethertype": Masked(traffic.ethertype, _WHOLE_FIELD),
        "filter.protocol": protocol,
    }
    return Rule(name, match, "discard")


def _multicasting(egress: int, ports: Sequence[int]) -> Rule:
    """`egress` has a bit for each port, and is also the number of their group."""
    group = Group(egress)
    group.ports = [port for number, port in enumerate(ports) if egress >> number & 1]
    return Rule(f"to{egress:04b}", {"wv.egress": egress}, "multicast", {"group": group})


def program_defines(
    modules: Collection[str], ports: Sequence[int], dropped: Sequence[Traffic]
) -> dict[str, int]:
    """The macros that build the P4 program. `ports` are physical: inside, outside, and any more."""
    defines = {f"WV_WITH_{m.name.upper()}": int(m.name in modules) for m in MODULES}
    defines["WV_FANS_OUT"] = int(any(m.fans_out for m in MODULES if m.name in modules))
    defines |= {f"WV_PORT{number}": port for number, port in enumerate(ports)}
    return defines | {"WV_PORTS": len(ports), "WV_FILTERS": int(bool(dropped))}


def tables(ports: Sequence[int], dropped: Sequence[Traffic]) -> list[Table]:
    """Only drop rules can overlap, so it does not matter how a target orders priorities."""
    drops = [_dropping(f"drop{n}", traffic) for n, traffic in enumerate(dropped)]
    sets = (egress for egress in range(2 ** len(ports) - 1) if egress.bit_count() > 1)
    groups = [_multicasting(egress, ports) for egress in sets]
    filled = Table("filters", "admit", drops), Table("fan_out", "discard", groups)
    return [table for table in filled if table.rules]


def aes_tables() -> list[Table]:
    """The five of p4/paper/pure_p4.p4. They do not depend on the key."""

    def table(name: str, key: str, words: Sequence[int]) -> Table:
        rules = [Rule(f"byte{n}", {key: n}, "mix", {"word": word}) for n, word in enumerate(words)]
        return Table(name, "discard", rules)

    t_tables = [table(f"t{row}", f"column.row{row}", aes.t_table(row)) for row in range(4)]
    return [*t_tables, table("s_box", "column.row0", aes.s_box())]


def multicast_groups(filled: Sequence[Table]) -> list[Group]:
    rules = (rule for table in filled for rule in table.rules)
    return [v for rule in rules for v in rule.parameters.values() if isinstance(v, Group)]


def _p4cfg_value(value: int | Masked) -> dict[str, str]:
    if isinstance(value, Masked):
        return {"value": hex(value.value), "mask": hex(value.mask)}
    if isinstance(value, Group):
        return {"value": f"mg{value}"}  # Assumption `multicast`.
    return {"value": hex(value)}


def _p4cfg_rule(rule: Rule, priority: int = 0) -> dict[str, Any]:
    entry: dict[str, Any] = {"name": rule.name, "action": {"type": f"ingress::{rule.action}"}}
    if rule.parameters:
        entry["action"]["data"] = {k: _p4cfg_value(v) for k, v in rule.parameters.items()}
    if rule.match:
        entry["match"] = {k: _p4cfg_value(v) for k, v in rule.match.items()}
    if rule.is_ternary:
        entry["priority"] = priority
    return entry


def as_p4cfg(filled: Sequence[Table]) -> str:
    entries: dict[str, dict[str, Any]] = {}
    for table in filled:
        entry = entries[f"ingress::{table.name}"] = {}
        entry["default_rule"] = _p4cfg_rule(Rule("default", {}, table.default_action))
        entry["rules"] = [_p4cfg_rule(rule, n) for n, rule in enumerate(table.rules, 1)]
    document: dict[str, Any] = {"tables": entries}
    if groups := multicast_groups(filled):
        document["multicast"] = {
            f"mg{group}": {"group_id": group, "ports": [f"p{port}" for port in group.ports]}
            for group in groups
        }
    return json.dumps(document, indent=2) + "\n"
