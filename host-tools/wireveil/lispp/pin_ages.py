"""Numbers the sets of keys that a device has had, since a pin's age is counted in them.

The number goes up at each rotation. It also goes up when `apply` replaces keys, so that open flows
keep the masks that `unlink` gave them, but that does not count against `pins.max_age`.
"""

from msgspec import Struct

from wireveil.common.times import Epoch
from wireveil.keys.keyring import Keyring
from wireveil.lispp.fingerprint import key_identities
from wireveil_tables.pins import PIN_EPOCH, PIN_SPAN


class PinAges(Struct, frozen=True):
    """It is stored with the pins, so its fields are part of that format."""

    number: int = 0
    span: int = 0  # for how many more numbers a pin lasts
    epoch: Epoch | None = None
    keys: frozenset[str] = frozenset()  # ids of what each pool's keys and masks derive from
    free_steps: tuple[int, ...] = ()  # the recent numbers that no rotation brought

    def then(self, keyring: Keyring, epoch: Epoch) -> "PinAges":
        """The ages for the next bank."""
        keys = key_identities(keyring)
        old = self.epoch or epoch
        rotations = max(0, epoch.start - old.start) // old.seconds
        is_replaced = not rotations and (epoch != old or not self.keys <= keys)
        number = self.number + rotations + is_replaced
        free = [step for step in self.free_steps if number - step < self.span + is_replaced]
        free += [number] * is_replaced
        span = max(1, -(-keyring.config.pins.max_age // epoch.seconds)) + len(free)
        return PinAges(number, min(span, 2**PIN_SPAN.width - 1), epoch, keys, tuple(free))

    @property
    def word(self) -> int:
        """A bank's `pin_ages`."""
        return PIN_SPAN.pack(self.span) | PIN_EPOCH.unpack(self.number)
