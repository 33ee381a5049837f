"""Keeps a card keyed, though its firmware can be loaded again or unloaded at any moment."""

import logging
from contextlib import ExitStack
from typing import Any

from wireveil.common.clock import Clock
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.signals import caught_signals
from wireveil.device.card.memory import CardMemory, open_card
from wireveil.device.registers import Registers
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.recorder import BoxName
from wireveil.lispp.module import Lispp
from wireveil.service.drain import Drain
from wireveil.service.handover import Succession
from wireveil.service.key_manager import KeyManager
from wireveil.service.loop import Metrics, Supervisor
from wireveil.service.scheduler import Scheduler

_log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
# Loading a design first unloads the old one, so a gap is not yet a failure.
MISSED_POLLS = 60


class CardWatch:
    def __init__(
        self, memory: CardMemory, keyring: Keyring, clock: Clock, box: str | None = None
    ) -> None:
        if keyring.config.section(Lispp).peers:
            problem = "a card cannot take pins while it forwards; use the software NIC"
            raise keyring.config.error("peers", problem)
        self._memory = memory
        self.key_manager = KeyManager(
            self._find_firmware(), keyring, clock, BoxName.of(memory.name, chosen=box)
        )
        self.scheduler = Scheduler(self.key_manager)
        self._is_lost = False
        self._missed_polls = 0
        self.watched: list[int] = []
        self.drain: Drain | None = None
        self.succession: Succession | None = None

    def check(self) -> None:
        """A card has no descriptor to watch: `tick` looks at it."""

    def tick(self) -> float:
        """Looks at the card, and rotates if it is time. Returns the seconds until the next call."""
        name = self._memory.name
        try:
            self._restore()
            wait = min(self.scheduler.tick(), self.key_manager.tick())
        except InputError as error:
            raise WireveilError(f"{name}'s new firmware cannot be keyed: {error}") from None
        except WireveilError as error:
            self._is_lost = True
            self._missed_polls += 1
            if self._missed_polls > MISSED_POLLS:
                raise WireveilError(f"{name} has not come back: {error}") from None
            if self._missed_polls == 1:
                _log.warning("lost %s, and waiting a minute for it: %s", name, error)
            return _POLL_SECONDS
        self._missed_polls = 0
        return min(wait, _POLL_SECONDS)

    def admit(self, keyring: Keyring) -> None:
        self._restore()

    def status(self) -> dict[str, Any]:
        self._restore()
        return {"configured": True, "islands": self._memory.islands(), **self.key_manager.status()}

    def _find_firmware(self) -> Registers:
        # An old handle would write the keys to the addresses of the old image's symbols.
        self._memory.reopen()
        registers = Registers(self._memory)
        self._memory.check_symbols(registers.control)
        return registers

    def _restore(self) -> None:
        """Writes the configuration again unless the card still holds it."""
        registers = self._find_firmware()
        is_ours = registers.generation == self.key_manager.generation and registers.is_open()
        if self._is_lost or not is_ours:
            self._is_lost = True
            self.key_manager.move_to(registers)
            self._is_lost = False
            _log.warning("%s was reloaded or out of reach; it is keyed again", self._memory.name)


def supervise_card(name: str, keyring: Keyring, metrics: Metrics, box: str | None) -> None:
    with ExitStack() as stack:
        signals = stack.enter_context(caught_signals())
        memory = stack.enter_context(open_card(name, writable=True))
        watch = CardWatch(memory, keyring, Clock(), box)
        stack.callback(watch.key_manager.close)
        supervisor = Supervisor(name, watch, metrics, stack)
        _log.info("%s is keyed, in islands %s", name, ", ".join(map(str, memory.islands())))
        supervisor.run(signals)
    _log.info("stopped; %s goes on with the keys that it has, and they will not rotate", name)
