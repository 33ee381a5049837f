"""Takes one stream of a peer's pins into a software device, and says how complete the copy is."""

from wireveil.common.errors import WireveilError
from wireveil.common.times import Epoch
from wireveil.lispp.pin_stream import Batch, Terms
from wireveil.service.key_manager import KeyManager

# A peer sends a frame several times a second, so this much delay or skew is a fault.
LATE_SECONDS = 5
# With more pins than this that it cannot take, it needs a new stream.
_MOST_WANTED = 512


def _in_step(one: Epoch | None, other: Epoch | None, now: float) -> bool:
    """No two boxes rotate at the same instant, and a frame may be on its way when they do."""
    if one == other or not (one and other):
        return one == other
    earlier, later = sorted((one, other))
    return earlier.end == later.start and abs(now - later.start) <= LATE_SECONDS


class PinReceiver:
    """Its messages name both boxes, so that each can show them."""

    def __init__(self, key_manager: KeyManager, own: str, peer: str) -> None:
        self._key_manager, self._pinning = key_manager, key_manager.pinning
        self._own, self._peer, self._both = own, peer, f"{peer} and {own}"
        self._tables = self._pinning.copies.tables
        self._heard_at: float | None = None
        self._whole_at: float | None = None
        # Why pins are missing that only a new stream would bring.
        self.loss: str | None = None
        # The peer's entries that could not be taken, and why. They are asked for again whenever
        # the stream is whole, and are missing at least until it next is.
        self._refused: set[int] = set()
        self._refusal: str | None = None
        self.wanted: list[int] = []

    @property
    def was_whole(self) -> bool:
        return self._whole_at is not None

    def take(self, batch: Batch) -> str | None:
        """Returns why a failover is not safe. Raises, with nothing changed, to refuse the peer."""
        manager, pinning, theirs = self._key_manager, self._pinning, batch.terms
        self._refuse(pinning.copies.terms, theirs)
        if batch.records and theirs.former:
            pinning.expect_pins_in(theirs.former)
            manager.watch(pinning.coming)
        if batch.records:
            self._adopt(batch)
        self.wanted = []
        if batch.is_whole:
            self.wanted, self._refused = sorted(self._refused), set()
            self._refusal = self._refusal if self.wanted else None
        now = manager.clock.now()
        self._whole_at = now if batch.is_whole else self._whole_at
        if abs(now - batch.second) > LATE_SECONDS:
            self.loss = self._untimely(batch.second, now)
        self._heard_at = now
        if self._tables != pinning.copies.tables:
            self.loss = self.loss or self._incomplete()
        if not _in_step(theirs.ages.epoch, pinning.copies.terms.ages.epoch, now):
            return self.loss or f"{self._both} have the keys of different epochs"
        is_recent = self._whole_at is not None and now - self._whole_at <= LATE_SECONDS
        return self.loss or self._refusal or (None if is_recent else self._incomplete())

    def _untimely(self, second: int, now: float) -> str:
        """A frame that was made during the silence before it was delayed, by a cut or a stall."""
        if self._heard_at is not None and self._heard_at - 1 <= second < now:
            return f"the pins of {self._peer} took over {LATE_SECONDS} seconds to reach {self._own}"
        return f"the clocks of {self._both} differ by over {LATE_SECONDS} seconds"

    def _incomplete(self) -> str:
        return f"{self._own} is still receiving the pins of {self._peer}"

    def _refuse(self, ours: Terms, theirs: Terms) -> None:
        if ours.seed != theirs.seed:
            raise WireveilError(
                f"{self._both} have different seeds (ids {theirs.seed} and {ours.seed})"
            )
        if ours.fingerprint != theirs.fingerprint:
            raise WireveilError(f"the configurations of {self._both} map differently")
        if ours.has_pins != theirs.has_pins:
            raise WireveilError(f"{self._peer if ours.has_pins else self._own} keeps no pins")

    def _adopt(self, batch: Batch) -> None:
        imported = self._pinning.adopt(self._key_manager.keyring, batch)
        if imported is None:
            self.loss = self._incomplete()
            return
        if imported.without_room:
            self._refusal = (
                f"{self._own} has no room for the pins of {self._peer}; raise its pins.flows or "
                "pins.per_subscriber"
            )
        elif imported.conflicts:
            self._refusal = f"{self._both} have pinned different busy flows to the same endpoints"
        self._refused.update(imported.refused)
        if len(self._refused) > _MOST_WANTED:
            self.loss, self._refused = self._refusal, set()

    def end(self) -> None:
        if self._heard_at is not None:
            self._pinning.lose_peer(max(0, self._key_manager.clock.now() - self._heard_at))
