"""A box in memory that follows a fleet, as `run` does, by the real clock."""

import select
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from testbed.in_memory import InMemoryBox, ManualClock
from wireveil.cli.options import open_live_keyring
from wireveil.common.json_socket import Message
from wireveil.config.model import AES_128_ROUNDS
from wireveil.keys.keyring import Keyring
from wireveil.service.fleet_membership import Membership

_LONGEST_SLEEP_SECONDS = 1.0


class RunningClock(ManualClock):
    def __init__(self, skew: float) -> None:
        super().__init__(time.time() - time.monotonic() + skew)

    def _uptime(self) -> float:
        return time.monotonic()


class Holds(dict[str, str]):
    """Stands in for the links that a drain takes down."""

    def hold(self, holder: str, cause: str) -> None:
        self[holder] = cause

    def release(self, holder: str) -> None:
        self.pop(holder, None)


class InMemorySite(InMemoryBox):
    """It runs in a thread of its own. Others touch it only while it is `paused`."""

    def __init__(
        self,
        config: Path,
        skew: float = 0,
        device: str = "soft:0",
        turns: "threading.RLock | None" = None,
    ) -> None:
        """Sites that share `turns` run their loops one at a time."""
        keyring = open_live_keyring(config, AES_128_ROUNDS, insecure=False)
        super().__init__(keyring, RunningClock(skew))
        self.config, self.drain, self._name = config, Holds(), device
        self.membership = Membership(self, self.status)
        self._lock, self._is_closed = turns or threading.RLock(), False
        self._tick()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def admit(self, keyring: Keyring) -> None:
        """It has no ports to check."""

    def status(self) -> Message:
        return {
            "device": self._name,
            "fleet": self.membership.status(),
            **self.key_manager.status(),
        }

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            yield
            self._tick()

    def _tick(self) -> float:
        waits = self.scheduler.tick(), self.key_manager.tick(), self.membership.tick()
        return min(*waits, _LONGEST_SLEEP_SECONDS)

    def _run(self) -> None:
        while True:
            with self._lock:
                if self._is_closed:
                    return
                seconds, waiting = self._tick(), select.poll()
                for descriptor in self.membership.watched:
                    waiting.register(descriptor, select.POLLIN)
            waiting.poll(1000 * seconds)

    def close(self) -> None:
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self.membership.close()
                self.key_manager.close()
