"""Decides which link of a pair to hold down, so that the routers on both sides see one fault.

A link that is held down shows nothing of its far end. So only one of the two is ever held, and
the other, which failed, is watched for its return.
"""

from collections.abc import Sequence

# A link that has come back must stay up for this long, so that its flapping does not spread.
STEADY_SECONDS = 2.0
# What a link that has been raised is given to negotiate. It doubles whenever that was too short;
# otherwise two slow links would take each other down in turn, for ever.
NEGOTIATION_SECONDS, _MOST_NEGOTIATION_SECONDS = 5.0, 80.0


class Propagation:
    def __init__(self, pair: tuple[int, int], now: float, held: int | None = None) -> None:
        """Ports are known by their numbers. It starts as if both had just been raised."""
        self.pair, self.held = pair, held
        self._patience = NEGOTIATION_SECONDS
        self._negotiating = dict.fromkeys(pair, now)  # since when
        self._last_down = now

    def other(self, port: int) -> int:
        return sum(self.pair) - port

    def step(self, now: float, is_up: Sequence[bool]) -> None:
        if self.held is None:
            self._look_for_fault(now, is_up)
        elif not is_up[self.other(self.held)]:
            self._last_down = now
        elif now - self._last_down >= STEADY_SECONDS:
            self._negotiating, self.held = {self.held: now}, None

    def _look_for_fault(self, now: float, is_up: Sequence[bool]) -> None:
        self._negotiating = {p: since for p, since in self._negotiating.items() if not is_up[p]}
        down = [port for port in self.pair if not is_up[port]]
        if not down:
            self._patience = NEGOTIATION_SECONDS
        if len(down) != 1:
            return
        if (since := self._negotiating.get(down[0])) is not None:
            if now - since < self._patience:
                return
            self._patience = min(2 * self._patience, _MOST_NEGOTIATION_SECONDS)
        self.held, self._last_down = self.other(down[0]), now
