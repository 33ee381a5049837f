"""Takes a box out of service on purpose: its links are down while anyone holds it drained."""

import hashlib
import logging
import threading
from collections.abc import Callable
from pathlib import Path

from wireveil.device.lock import own_directory

_log = logging.getLogger(__name__)

OPERATOR, FLEET = "operator", "fleet"
_OPERATORS_CAUSE = "`wireveil drain` was run"


class Drain:
    """Any thread may call it. The operator's hold outlives a restart, so upgrades keep it."""

    def __init__(self, inside: str, set_drained: Callable[[bool], None]) -> None:
        # The next start may have another device number, or more pairs, but has this port.
        box = [str(Path("/proc/self/ns/net").readlink()), inside]
        name = hashlib.sha256("\n".join(box).encode()).hexdigest()[:16]
        self._mark = own_directory() / f"{name}.drained"
        self._set_drained, self._lock = set_drained, threading.Lock()
        self.holders: dict[str, str] = {}  # each with its cause; replaced, never changed
        if self._mark.exists():
            self.hold(OPERATOR)

    def hold(self, holder: str, cause: str = _OPERATORS_CAUSE) -> None:
        with self._lock:
            if holder == OPERATOR:
                self._mark.touch()
            if holder not in self.holders:
                _log.warning("draining: %s", cause)
            self.holders = self.holders | {holder: cause}
            self._set_drained(True)

    def release(self, holder: str) -> None:
        with self._lock:
            if holder == OPERATOR:
                self._mark.unlink(missing_ok=True)
            if self.holders.keys() == {holder}:
                _log.info("no longer drained")
            self.holders = {key: cause for key, cause in self.holders.items() if key != holder}
            self._set_drained(bool(self.holders))
