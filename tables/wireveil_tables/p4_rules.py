"""The rules of p4/wireveil.p4's tables, as the card's p4cfg and as BMv2's commands."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

_WHOLE_FIELD = 0xFFFFFFFF


class Port(int):
    """A physical port's number, which p4cfg spells by name."""


class Masked(NamedTuple):
    value: int
    mask: int


class Traffic(NamedTuple):
    """An ethertype behind at most two tags, and perhaps the fixed IP header's protocol."""

    ethertype: int
    protocol: int | None = None


@dataclass(frozen=True)
class Rule:
    """Keys and parameters are in the program's order, since BMv2 goes by position."""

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


def _crossing(name: str, source: int, destination: int, inbound: bool) -> Rule:
    return Rule(
        name,
        {"standard_metadata.ingress_port": Port(source)},
        "forward",
        {"port": Port(destination), "inbound": int(inbound)},
    )


def _discarding(number: int, traffic: Traffic) -> Rule:
    protocol = Masked(0, 0) if traffic.protocol is None else Masked(traffic.protocol, _WHOLE_FIELD)
    # Assumption `rule-names`: this is how p4cfg spells a field of nested metadata.
    match: dict[str, int | Masked] = {
        "wv.ethertype": Masked(traffic.ethertype, _WHOLE_FIELD),
        "choice.protocol": protocol,
    }
    return Rule(f"drop{number}", match, "discard")


def tables(inside: int, outside: int, dropped: Sequence[Traffic] = ()) -> list[Table]:
    """Rules that overlap share an action, so it cannot matter which way priorities run."""
    crossings = [
        _crossing("outbound", inside, outside, inbound=False),
        _crossing("inbound", outside, inside, inbound=True),
    ]
    return [
        Table("ports", "discard", crossings),
        Table("modules", "use_lispp", [_discarding(*pair) for pair in enumerate(dropped)]),
    ]


def _p4cfg_value(value: int | Masked) -> dict[str, str]:
    if isinstance(value, Masked):
        return {"value": hex(value.value), "mask": hex(value.mask)}
    return {"value": f"p{value}" if isinstance(value, Port) else hex(value)}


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
        if table.rules:
            entry["rules"] = [_p4cfg_rule(rule, n) for n, rule in enumerate(table.rules, 1)]
    return json.dumps({"tables": entries}, indent=2) + "\n"


def _bmv2_value(value: int | Masked) -> str:
    return f"{value.value:#x}&&&{value.mask:#x}" if isinstance(value, Masked) else hex(value)


def as_bmv2_commands(filled: Sequence[Table]) -> str:
    """For simple_switch_CLI."""
    lines = []
    for table in filled:
        lines.append(f"table_set_default ingress.{table.name} ingress.{table.default_action}")
        for priority, rule in enumerate(table.rules, 1):
            words = ["table_add", f"ingress.{table.name}", f"ingress.{rule.action}"]
            words += [*map(_bmv2_value, rule.match.values()), "=>"]
            words += map(_bmv2_value, rule.parameters.values())
            lines.append(" ".join([*words, str(priority)] if rule.is_ternary else words))
    return "\n".join(lines) + "\n"
