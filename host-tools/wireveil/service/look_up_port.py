"""Keeps a site's port for look-ups as its file says. A failure here stops nothing else."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack

from wireveil.common.errors import WireveilError, in_words
from wireveil.config.fleet import Fleet
from wireveil.config.model import Config

_log = logging.getLogger(__name__)

# The address may belong to an interface that is not up yet.
_RETRY_SECONDS = 2.0


class LookUpPort:
    def __init__(self, running: Callable[[], Config]) -> None:
        self._running, self._open = running, ExitStack()
        self._settings: Fleet | None = None
        self._retry_at = 0.0
        self._problem: str | None = None

    def follow(self, fleet: Fleet | None) -> None:
        if fleet == self._settings and not (self._problem and time.monotonic() >= self._retry_at):
            return
        self.close()
        self._settings, said, self._problem = fleet, self._problem, None
        if not (fleet and fleet.listen and fleet.certificate):
            return
        from wireveil.fleet.lookups.server import LookUpServer
        from wireveil.pki.credentials import Credentials
        from wireveil.pki.identity import Role

        try:
            credentials = Credentials(self._running().file(fleet.certificate), Role.SITE)
            self._open.enter_context(LookUpServer(fleet.listen, credentials, self._running))
        except (WireveilError, OSError) as error:
            self._problem = f"it answers no look-ups: {in_words(error)}"
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            if self._problem != said:
                _log.error("site %s: %s", fleet.site, self._problem)

    def close(self) -> None:
        self._open.close()
        self._settings = None
