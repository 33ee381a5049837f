"""A planned restart: the new `run` does its slow start while the old one still forwards.

1. For `wireveil restart`, the old one starts its own command line again, with --take-over.
2. The new one asks whether it `may-take-over`, builds its bank, and starts DPDK without ports.
3. It sends `take-over`. The old one stops, but leaves its links up, and then answers.
4. The new one opens the archive and the ports, as at any start.

So the two share nothing but those requests, and may be of different releases.
"""

import logging
import os
import select
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.signals import notify_systemd
from wireveil.device.lock import own_directory
from wireveil.service.control import request
from wireveil.service.key_manager import KeyManager
from wireveil.service.scheduler import Scheduler

_log = logging.getLogger(__name__)

_OPTION = "--take-over"
_DETACH = '"$@" >&2 & echo $!'
# Less than `restart` waits for its answer.
_START_SECONDS = 100


class Predecessor:
    """The old `run`, as the new one sees it."""

    def __init__(self, device: str, ports: Sequence[str]) -> None:
        self.device, self._ports = device, "\n".join(ports)
        if "agreed" not in self._ask("may-take-over"):
            raise WireveilError(f"{device} runs an earlier release, which lacks this; stop it")

    def _ask(self, command: str) -> Message:
        socket = own_directory() / f"{self.device}.sock"
        return request(socket, command, ports=self._ports, pid=os.getpid())

    def pins(self) -> int:
        pins = self._ask("status")["pins"]
        return int(pins["flows"]) if pins else 0

    def stop(self) -> list[str]:
        """Returns the state of each link, once the device, its ports and its files are free."""
        return list(self._ask("take-over")["links"])


class _Orphan:
    """A process that init has adopted from its start.

    If systemd is told of a main process that is not its own child, it does not wait for it at
    the next stop: SIGKILL follows SIGTERM at once.
    """

    def __init__(self, command: Sequence[str]) -> None:
        self.pid = int(subprocess.check_output(["/bin/sh", "-c", _DETACH, "sh", *command]))
        self._handle: int | None = None
        with suppress(ProcessLookupError):
            self._handle = os.pidfd_open(self.pid)

    def has_ended(self) -> bool:
        return self._handle is None or bool(select.select([self._handle], [], [], 0)[0])

    def kill(self) -> None:
        if self._handle is not None:
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._handle, signal.SIGKILL)

    def close(self) -> None:
        if self._handle is not None:
            os.close(self._handle)


class Succession:
    """The old `run`'s side."""

    def __init__(self, ports: Sequence[str], key_manager: KeyManager, scheduler: Scheduler) -> None:
        self._ports, self._key_manager, self._scheduler = "\n".join(ports), key_manager, scheduler
        # The configuration when the new one began. It holds keys, so this must not keep it alive.
        self._in_force = weakref.ref(key_manager.keyring)
        self._successor: _Orphan | None = None
        self._deadline = 0.0
        self._restarted = Future[Message]()
        self._taken_over: Future[Message] | None = None

    @property
    def is_due(self) -> bool:
        """Whether the new one is waiting for this one to stop."""
        return self._taken_over is not None

    def restart(self, device: str, config: str) -> Future[Message]:
        """Its result has the new process's id, once that is taking over."""
        if self._successor:
            raise WireveilError(f"{device} is restarting already")
        self._refuse_if_scheduled()
        words, more = sys.orig_argv[1:], [_OPTION, device, "-c", config]
        if words[-len(more) :][:1] == [_OPTION] and words[-2] == "-c":  # from the last restart
            del words[-len(more) :]
        _log.info("restarting")
        self._in_force = weakref.ref(self._key_manager.keyring)
        self._successor = _Orphan([sys.executable, *words, *more])
        self._restarted, self._deadline = Future(), time.monotonic() + _START_SECONDS
        return self._restarted

    def tick(self) -> None:
        if self._successor and time.monotonic() > self._deadline:
            self._successor.kill()
        if self._successor and self._successor.has_ended():
            self._successor.close()
            self._successor = None
            problem = "the new `run` did not start, so the old one goes on"
            _log.error("%s", problem)
            self._restarted.set_exception(WireveilError(f"{problem}; its log says why"))

    def admit(self, message: Message) -> Message:
        if message.get("ports") != self._ports:
            ports = ", ".join(self._ports.splitlines())
            raise InputError(f"{_OPTION} needs the ports of the running device: {ports}")
        if self._successor and message.get("pid") != self._successor.pid:
            raise WireveilError("another `run` is taking over already")
        if "NOTIFY_SOCKET" in os.environ and not self._successor:
            raise InputError("systemd runs that device, and would start it again; use `restart`")
        self._refuse_if_scheduled()
        if message["command"] == "may-take-over" and not self._successor:
            self._in_force = weakref.ref(self._key_manager.keyring)
        if self._in_force() is not self._key_manager.keyring:
            raise WireveilError("the configuration changed after this `run` read it; restart again")
        return {"agreed": True}

    def _refuse_if_scheduled(self) -> None:
        """A new `run` finds a fleet's version in its copy, with the second agreed for it."""
        change = self._scheduler.status()
        if change and not (change["is_the_fleets"] and change["is_agreed"]):
            raise WireveilError(
                f"a change is scheduled for {change['at']}, and a new `run` would make it at "
                "once; restart after that"
            )

    def take_over(self, message: Message) -> Future[Message]:
        self.admit(message)
        self._taken_over = Future()
        if self._successor:
            notify_systemd(f"MAINPID={self._successor.pid}")
        return self._taken_over

    def finish(self, links: Sequence[str]) -> None:
        """Call it once everything is closed."""
        if self._taken_over:
            self._taken_over.set_result({"links": list(links)})
            if self._successor:
                self._restarted.set_result({"successor": self._successor.pid})
        elif self._successor:
            self._successor.kill()
