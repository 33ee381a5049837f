"""Which port, or VLAN of a port, is each side of each pair. firmware/dpdk/wiring.h is its twin."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from wireveil.common.errors import InputError
from wireveil_tables.registers import MAX_PORTS

_MAX_PAIRS, _MAX_VLAN = MAX_PORTS // 2, 4094
_INBOX_BUFFERS = 1024  # as firmware/dpdk/hand_off.h has it
# These have no VLAN, so they count once, on the port's first side.
_LOSSES = ("missed", "unsent", "discarded")
_VLAN_OPTION = re.compile(r", *vlan=([^,]*)")


class Side(NamedTuple):
    label: str  # inside, outside, port 2, or for later pairs inside 2
    pair: int  # from 1
    port: int  # in Wiring.ports
    vlan: int | None


def _split(name: str) -> tuple[str, int | None]:
    """Takes `,vlan=N` out of a port's name."""
    if not (found := [text.strip() for text in _VLAN_OPTION.findall(name)]):
        return name, None
    if not (re.fullmatch("[0-9]{1,4}", ",".join(found)) and 1 <= int(found[0]) <= _MAX_VLAN):
        raise InputError(f"{name}: give one VLAN from 1 to {_MAX_VLAN}, as in eth0,vlan=100")
    return _VLAN_OPTION.sub("", name), int(found[0])


def _label(pair: int, number: int) -> str:
    label = ("inside", "outside")[number] if number < 2 else f"port {number}"
    return label if pair == 1 else f"{label} {pair}"


class Wiring:
    """Takes each pair's names: its inside, its outside, and any further ports of a module."""

    def __init__(self, pairs: Sequence[Sequence[str]]) -> None:
        self.names = [name for names in pairs for name in names]  # as given
        self.ports: list[str] = []  # each once
        self.sides: list[Side] = []
        self.ports_per_pair = len(pairs[0])
        for pair, names in enumerate(pairs, 1):
            for number, name in enumerate(names):
                port, vlan = _split(name)
                self.ports += [port] * (port not in self.ports)
                self.sides.append(Side(_label(pair, number), pair, self.ports.index(port), vlan))
        self._check()

    @property
    def _by_pair(self) -> list[list[Side]]:
        return [list(sides) for _, sides in groupby(self.sides, lambda side: side.pair)]

    @property
    def pairs(self) -> list[tuple[Side, Side]]:
        return [(sides[0], sides[1]) for sides in self._by_pair]

    @property
    def spare_buffers(self) -> int:
        """For the fragments that workers hand to each other."""
        return _INBOX_BUFFERS if len(self.pairs) > 1 else 0

    def has_path(self, is_up: Sequence[bool]) -> bool:
        """Whether some pair has all its ports up, as a bundle needs."""
        return any(all(is_up[side.port] for side in sides) for sides in self._by_pair)

    def is_divided(self, port: int) -> bool:
        """Whether its sides are VLANs."""
        return any(side.vlan for side in self.sides if side.port == port)

    def _check(self) -> None:
        if len(self.pairs) > _MAX_PAIRS:
            raise InputError(f"give at most {_MAX_PAIRS} pairs of --inside and --outside")
        has_vlans = any(side.vlan for side in self.sides)
        if self.ports_per_pair > 2 and (has_vlans or len(self.pairs) > 1):
            raise InputError("--port goes with one --inside and one --outside, and no VLANs")
        for inside, outside in self.pairs:
            if bool(inside.vlan) != bool(outside.vlan):
                raise InputError(f"give both {inside.label} and {outside.label} a VLAN, or neither")
        for port in range(len(self.ports)):
            vlans = [side.vlan for side in self.sides if side.port == port]
            if len(vlans) > max(1, len(set(vlans) - {None})):
                raise InputError(
                    "--inside, --outside and each --port must be different ports, "
                    f"or different VLANs of one, as in {self.ports[port]},vlan=100"
                )

    def argument(self) -> str:
        """For wireveil-nic."""
        return " ".join(
            ",".join(f"{side.port}.{side.vlan}" if side.vlan else str(side.port) for side in sides)
            for sides in self._by_pair
        )

    def rows(
        self, ports: Sequence[Mapping[str, Any]], vlans: Sequence[Mapping[str, int]]
    ) -> Iterator[dict[str, Any]]:
        """For `status`, from the counters of each port and of each side that is a VLAN."""
        own, seen = iter(vlans), set()
        for side in self.sides:
            row: dict[str, Any] = {"side": side.label, "port": self.ports[side.port]}
            if vlans or len(self.pairs) > 1:
                row |= {"pair": side.pair, "vlan": side.vlan}
            row |= ports[side.port]
            if side.vlan:
                row |= next(own)
            if side.port in seen:
                row |= dict.fromkeys(_LOSSES, 0)
            seen.add(side.port)
            yield row
