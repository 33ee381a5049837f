"""Exchanges pins with a box's peers, over mutual TLS.

Each box connects to each peer and is sent that peer's stream. It answers every frame with a line
of JSON. Threads do all the waiting; the loop of `run` only makes or takes one frame at a time for
them, so no peer can stall it.
"""

import logging
import math
import os
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import msgspec

from wireveil.common.errors import WireveilError
from wireveil.common.names import printable
from wireveil.config.model import Config
from wireveil.config.peers import PeersTable
from wireveil.lispp.pin_stream import MAGIC, Reader, StreamError, check_magic
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Identity, Role
from wireveil.pki.tls import CONNECT_SECONDS, Listener, cause_of, connect
from wireveil.service.key_manager import KeyManager
from wireveil.service.pin_receiver import LATE_SECONDS, PinReceiver

_log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.2  # between frames, once a peer has everything
# A million pins then take six seconds, and leave the workers most of the caches that they share.
_FRAME_SECONDS = 0.1
_REACH_SECONDS = 2
_RETRY_SECONDS = 1
# A copy that lacks many pins is fetched again after the first, and less often if that fails.
_RESYNC_SECONDS, _MOST_RESYNC_SECONDS = 2, 60
_MOST_START_SECONDS = 30
_MOST_LINE = 8192
_REFUSALS_KEPT = 64

_Result = TypeVar("_Result")


class _Errands:
    """Calls that other threads have the loop make."""

    def __init__(self) -> None:
        self.descriptor = os.eventfd(0, os.EFD_CLOEXEC | os.EFD_NONBLOCK)
        self.closed, self._lock = threading.Event(), threading.Lock()
        self._waiting: list[tuple[Callable[[], Any], Future[Any]]] = []

    def ask(self, call: Callable[[], _Result]) -> _Result:
        """Raises what the call does, or CancelledError once the loop has ended."""
        with self._lock:
            if self.closed.is_set():
                raise CancelledError
            self._waiting.append((call, future := Future[_Result]()))
            os.eventfd_write(self.descriptor, 1)
        return future.result()

    def run(self) -> None:
        with self._lock, suppress(BlockingIOError):
            waiting, self._waiting = self._waiting, []
            os.eventfd_read(self.descriptor)
        for call, future in waiting:
            try:
                future.set_result(call())
            except WireveilError as error:
                future.set_exception(error)

    def close(self) -> None:
        with self._lock:
            self.closed.set()
            os.close(self.descriptor)
            for _, future in self._waiting:
                future.cancel()


class _Answer(msgspec.Struct):
    problem: str | None  # why the copy is not complete
    is_in_service: bool = False  # Its box is not drained, and has its links.
    again: list[int] = []  # the entries whose pins it could not take


def _say(connection: ssl.SSLSocket, answer: _Answer) -> None:
    connection.sendall(msgspec.json.encode(answer) + b"\n")


class _Report(NamedTuple):
    """On one direction of a peering."""

    problem: str | None
    at: float = 0
    is_in_service: bool = False


class Peers:
    def __init__(self, config: Config, table: PeersTable) -> None:
        """Reads the certificate, and does no more until `start`."""
        self._table = table
        self._credentials = Credentials(config.file(table.certificate), Role.SITE)
        self._name = self._credentials.identity.name
        if self._name in table.sites:
            raise config.error(
                "peers.sites", f"{self._name} is this box, by its certificate; name the others"
            )
        self._theirs = {n: _Report(f"{n} has not been reached yet") for n in table.sites}
        self._ours = {n: _Report(f"{n} has not connected to {self._name}") for n in table.sites}
        self._awaited = set(table.sites)  # Their pins have neither all come, nor failed to.
        self._logged: dict[str, str | None] = {}
        self._refusals: set[str] = set()
        self._is_in_service = False

    def start(self, key_manager: KeyManager, stack: ExitStack) -> None:
        self._key_manager, self._started_at = key_manager, time.monotonic()
        self._errands = _Errands()
        stack.callback(self._errands.close)
        stack.enter_context(
            Listener(self._table.listen, self._credentials, [Role.SITE], self._serve, self._refused)
        )
        for name in self._table.sites:
            threading.Thread(target=self._follow, args=(name,), name=name, daemon=True).start()

    def fileno(self) -> int:
        """When it is readable, the loop must call `work`."""
        return self._errands.descriptor

    def work(self) -> None:
        self._errands.run()

    @property
    def is_starting(self) -> bool:
        """Whether a peer may have pins that this box needs before it takes traffic."""
        return bool(self._awaited) and time.monotonic() - self._started_at < _MOST_START_SECONDS

    def fetch_again(self) -> None:
        """It `is_starting` again, and only streams that begin from now on can end that."""
        self._awaited, self._started_at = set(self._table.sites), time.monotonic()

    def _refused(self, message: str) -> None:
        """A client that is refused tries again each second."""
        if message not in self._refusals and len(self._refusals) < _REFUSALS_KEPT:
            self._refusals.add(message)
            _log.warning("warning: %s", message)

    def _serve(self, connection: ssl.SSLSocket, peer: Identity) -> None:
        if (name := peer.name) not in self._table.sites:
            refusal = f"{self._name} refuses {peer}, which is not in its peers.sites"
            self._refused(refusal)
            connection.sendall(f"{refusal}\n".encode())
            return
        report = self._ours[name]
        try:
            for answer in self._send(connection, peer):
                problem = answer.problem and printable(answer.problem)
                report = self._ours[name] = _Report(problem, time.monotonic(), answer.is_in_service)
            problem = report.problem or f"{name} hung up"
        except OSError as error:
            problem = f"{self._name} has lost {name}: {cause_of(error)}"
        except (msgspec.DecodeError, UnicodeError):
            problem = f"what {name} answers is damaged"
        except (WireveilError, CancelledError) as error:
            problem = str(error)
        if self._ours[name] is report:  # Otherwise the peer has a newer connection.
            self._ours[name] = _Report(problem)

    def _send(self, connection: ssl.SSLSocket, peer: Identity) -> Iterator[_Answer]:
        """Yields the peer's answer to each frame."""
        copies, ask = self._key_manager.pinning.copies, self._errands.ask
        feed, answer = ask(copies.open_feed), _Answer(None)
        connection.sendall(MAGIC)
        with connection.makefile("rb") as answers:
            while True:
                started = time.monotonic()
                self._credentials.recheck(peer)
                connection.sendall(ask(partial(copies.next_frame, feed, answer.again)))
                if not (line := answers.readline(_MOST_LINE)):
                    return
                yield (answer := msgspec.json.decode(line, type=_Answer))
                pause = _PAUSE_SECONDS if feed.is_whole else _FRAME_SECONDS
                self._errands.closed.wait(started + pause - time.monotonic())

    def _follow(self, name: str) -> None:
        patience = _RESYNC_SECONDS
        with suppress(CancelledError):
            while True:
                receiver = self._errands.ask(
                    partial(PinReceiver, self._key_manager, self._name, name)
                )
                started, awaited = time.monotonic(), self._awaited
                if problem := self._try_to_receive(name, receiver, patience):
                    awaited.discard(name)
                    self._theirs[name] = _Report(problem)
                    self._errands.ask(receiver.end)
                    self._errands.closed.wait(_RETRY_SECONDS)
                is_chronic = not problem and time.monotonic() - started < 2 * _MOST_RESYNC_SECONDS
                patience = (
                    min(2 * patience, _MOST_RESYNC_SECONDS) if is_chronic else _RESYNC_SECONDS
                )

    def _try_to_receive(self, name: str, receiver: PinReceiver, patience: float) -> str | None:
        """Returns what ended the stream, or None if it should start again at once."""
        address = self._table.sites[name]
        try:
            connection, peer = connect(address, self._credentials, Role.SITE, name, _REACH_SECONDS)
            with connection:
                connection.settimeout(CONNECT_SECONDS)
                self._receive(connection, peer, receiver, patience)
        except EOFError:
            return f"{name} hung up"
        except OSError as error:
            return f"{self._name} has lost {name}: {cause_of(error)}"
        except StreamError as error:
            return f"what {name} sends {error}"
        except WireveilError as error:
            return str(error)
        return None

    def _receive(
        self, connection: ssl.SSLSocket, peer: Identity, receiver: PinReceiver, patience: float
    ) -> None:
        with connection.makefile("rb") as stream:
            if not (line := stream.readline(_MOST_LINE)):
                raise EOFError
            if not line.startswith(MAGIC.split()[0] + b" "):
                raise WireveilError(printable(line.decode(errors="replace").strip()))
            check_magic(line)
            reader, deadline, awaited = Reader(stream.read), math.inf, self._awaited
            while time.monotonic() < deadline and awaited is self._awaited:
                batch = reader.next()
                try:
                    self._credentials.recheck(peer)
                    problem = self._errands.ask(partial(receiver.take, batch))
                except WireveilError as error:
                    _say(connection, _Answer(str(error)))
                    raise
                self._theirs[peer.name] = _Report(problem, time.monotonic())
                _say(connection, _Answer(problem, self._is_in_service, receiver.wanted))
                if receiver.was_whole:
                    awaited.discard(peer.name)
                    if receiver.loss:
                        deadline = min(deadline, time.monotonic() + patience)

    def _problem_with(self, name: str) -> str | None:
        for problem, at, _ in (self._theirs[name], self._ours[name]):
            if problem or time.monotonic() - at > LATE_SECONDS:
                return problem or f"{name} does not answer"
        return None

    def tick(self, *, is_in_service: bool) -> None:
        """Logs each change, once the start is over."""
        self._is_in_service = is_in_service
        for name in () if self.is_starting else self._table.sites:
            if (problem := self._problem_with(name)) != self._logged.get(name, ""):
                self._logged[name] = problem
                if problem:
                    _log.warning("warning: a failover with %s is not safe: %s", name, problem)
                else:
                    _log.info("%s has the same pins", name)

    def _row(self, name: str) -> dict[str, Any]:
        problem, is_in_service = self._problem_with(name), self._ours[name].is_in_service
        return {
            "peer": name,
            "address": str(self._table.sites[name]),
            "in_sync": not problem,
            "in_service": is_in_service,
            "problem": problem
            or (None if is_in_service else f"{name} is drained, or lacks a link"),
        }

    def status(self) -> dict[str, Any]:
        """Routing may choose any peer, so all must have the pins, and one must be there for it."""
        rows = [self._row(name) for name in self._table.sites]
        is_safe = all(row["in_sync"] for row in rows) and any(row["in_service"] for row in rows)
        return {"failover_safe": is_safe, "peers": rows}
