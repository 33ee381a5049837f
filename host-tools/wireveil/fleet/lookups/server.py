"""The port on which `run` takes look-ups.

It only passes bytes along. A process of its own does each request's work, since a thread would
compete with the loop of `run` for Python's lock, and could take it down for want of memory.
"""

import logging
import os
import select
import ssl
import subprocess
import sys
import threading
from collections.abc import Callable

import msgspec
from msgspec import Struct

from wireveil.common.errors import WireveilError
from wireveil.common.socket_address import SocketAddress
from wireveil.config.model import Config
from wireveil.fleet.lookups.protocol import HEARTBEAT_SECONDS, End, encode, framed, read_frame
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Identity, Role
from wireveil.pki.tls import Listener

_log = logging.getLogger(__name__)

_AT_ONCE = 2
_PIPE_BYTES = 1 << 16
# With -P, it imports nothing from the current folder.
_PROGRAM = [sys.executable, "-P", "-m", "wireveil.fleet.lookups.answer"]
_HEARTBEAT = framed(b"")


class Job(Struct):
    """What that process reads. TLS has vouched for all but the request."""

    path: bytes
    text: str
    aes_rounds: int
    role: Role
    proven: dict[str, str]  # for the audit log
    request: bytes


class LookUpServer(Listener):
    def __init__(
        self, address: SocketAddress, credentials: Credentials, running: Callable[[], Config]
    ) -> None:
        self._running, self._turns = running, threading.Semaphore(_AT_ONCE)
        super().__init__(address, credentials, (Role.LOOKUP, Role.OPERATOR), self._answer)

    def _answer(self, connection: ssl.SSLSocket, peer: Identity) -> None:
        host = connection.getpeername()[0]
        proven = {"certificate": str(peer), "serial": f"{peer.serial:x}", "from": host}
        try:
            with connection.makefile("rb") as stream:
                request = read_frame(stream)
        except WireveilError as error:
            connection.sendall(encode(End(str(error))))
            return
        while not self._turns.acquire(timeout=HEARTBEAT_SECONDS):
            connection.sendall(_HEARTBEAT)
        try:
            config = self._running()
            path = os.fsencode(config.path)
            job = Job(path, config.text, config.aes_rounds, peer.role, proven, request)
            if status := _relay(job, connection):
                _log.error("a request of %s failed, with status %s", peer, status)
        finally:
            self._turns.release()


def _relay(job: Job, connection: ssl.SSLSocket) -> int:
    # In a file, so that handing it over does not wait for the process to start.
    with os.fdopen(os.memfd_create("job"), "w+b") as source:
        source.write(msgspec.msgpack.encode(job))
        source.seek(0)
        process = subprocess.Popen(
            _PROGRAM, bufsize=0, stdin=source, stdout=subprocess.PIPE, start_new_session=True
        )
    with process:
        assert process.stdout
        try:
            waiting = select.poll()
            waiting.register(process.stdout, select.POLLIN)
            # Only until it begins to write, since a later heartbeat could fall within a frame.
            while not waiting.poll(HEARTBEAT_SECONDS * 1000):
                connection.sendall(_HEARTBEAT)
            while content := process.stdout.read(_PIPE_BYTES):
                connection.sendall(content)
        except OSError:
            process.kill()
            raise
    return process.returncode
