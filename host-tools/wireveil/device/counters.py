"""A device's counters, summed over its workers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from wireveil_tables.reasons import REASONS, Action, Reason
from wireveil_tables.registers import Stats

DIRECTIONS = ("out", "in")


class Count(NamedTuple):
    direction: str
    reason: Reason
    packets: int
    bytes: int


class Counters:
    def __init__(self, copies: Iterable[bytes | bytearray], held: int = 0) -> None:
        """Each copy is laid out as `Stats.counters` is."""
        self.held = held
        # No 64-bit sum overflows, so one long addition makes them all.
        total = sum(int.from_bytes(copy, "little") for copy in copies)
        sums = iter(memoryview(total.to_bytes(Stats.counters.size, "little")).cast("Q"))
        self.counts = [
            Count(direction, reason, next(sums), next(sums))
            for direction in DIRECTIONS
            for reason in REASONS
        ]

    def _by_reason(self, action: Action) -> dict[str, int]:
        packets: dict[str, int] = {}
        for count in self.counts:
            if count.packets and count.reason.action is action:
                packets[count.reason.name] = packets.get(count.reason.name, 0) + count.packets
        return packets

    def exposed_by_rule(self) -> dict[str, int]:
        """Every rule that lets a real pool address out, with the packets that it has."""
        exposing = (c for c in self.counts if c.direction == "out" and c.reason.exposes)
        return {count.reason.name: count.packets for count in exposing}

    def summary(self) -> dict[str, Any]:
        """Packets in both directions together: read = translated + passed + dropped + held."""
        settled = sum(count.packets for count in self.counts)
        dropped = self._by_reason(Action.DROPPED)
        merged = sum(count.packets for count in self.counts if count.reason.merges)
        return {
            "read": settled + self.held,
            "written": settled - merged - sum(dropped.values()),
            "translated": sum(self._by_reason(Action.TRANSLATED).values()),
            "exposed": sum(self.exposed_by_rule().values()),
            "passed": self._by_reason(Action.PASSED),
            "dropped": dropped,
            "held": self.held,
        }

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                "direction": count.direction,
                "action": count.reason.action.value,
                "reason": count.reason.name,
                "packets": count.packets,
                "bytes": count.bytes,
            }
            for count in self.counts
            if count.packets
        ]
