"""Mutual TLS on blocking sockets, between holders of one authority's certificates.

After the handshake a `Listener` sends one line: empty, or why it refuses the client. `connect`
reads it, so both ends can name the cause, which a TLS alert cannot carry.
"""

import logging
import os
import socket
import ssl
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from typing import Self

from cryptography import x509

from wireveil.common.errors import WireveilError
from wireveil.common.names import printable
from wireveil.common.socket_address import SocketAddress
from wireveil.pki.credentials import Credentials, UncheckableError
from wireveil.pki.identity import Identity, RefusedError, Role

_log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
_MAX_CONNECTIONS = 64
_MAX_GREETING = 1024


class UnreachableError(WireveilError):
    """The peer is not there, or has gone. It may come back."""


def _context(protocol: ssl._SSLMethod, credentials: Credentials) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.check_hostname = False  # The peer's role and name are checked instead.
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(cadata=credentials.authority.decode())
    # It reads only files, and ours may be in an encoding that OpenSSL does not accept.
    with os.fdopen(os.memfd_create("certificate"), "wb", 0) as chain:
        chain.write(credentials.key + credentials.certificate)
        context.load_cert_chain(f"/proc/self/fd/{chain.fileno()}")
    return context


def client_context(credentials: Credentials) -> ssl.SSLContext:
    """It accepts any server of our authority, so pass `peer_of` to `Credentials.admit`."""
    return _context(ssl.PROTOCOL_TLS_CLIENT, credentials)


def server_context(credentials: Credentials) -> ssl.SSLContext:
    """It accepts any client of our authority, so pass `peer_of` to `Credentials.admit`."""
    context = _context(ssl.PROTOCOL_TLS_SERVER, credentials)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.num_tickets = 0
    return context


def peer_of(connection: ssl.SSLSocket | ssl.SSLObject) -> Identity:
    return Identity.of(x509.load_der_x509_certificate(connection.getpeercert(True) or b""))


def cause_of(error: OSError) -> str:
    """Why a connection failed, in plain words."""
    if isinstance(error, TimeoutError):
        return "it does not answer"
    if isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError):
        return "it hung up"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({(error.reason or 'no reason').lower().replace('_', ' ')})"
    if error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return error.strerror or "it hung up"


def failure(peer: object, error: OSError, credentials: Credentials) -> WireveilError:
    """What to raise when a handshake with `peer` fails."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return RefusedError(
            f"{peer} is not certified by the authority in {credentials.path} "
            f"({error.verify_message})"
        )
    if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or ""):
        return RefusedError(f"{peer} refuses {credentials.identity}: {cause_of(error)}")
    return UnreachableError(f"cannot reach {peer}: {cause_of(error)}")


def check_server(
    connection: ssl.SSLSocket | ssl.SSLObject,
    address: SocketAddress,
    credentials: Credentials,
    role: Role,
    name: str | None,
) -> Identity:
    identity = peer_of(connection)
    if name not in (None, identity.name):
        raise RefusedError(f"{address} is {identity}, not {name}")
    credentials.admit(identity, role)
    return identity


def connect(
    address: SocketAddress,
    credentials: Credentials,
    role: Role,
    name: str | None = None,
    seconds: float = CONNECT_SECONDS,
) -> tuple[ssl.SSLSocket, Identity]:
    """Connects to a `Listener`. The socket keeps `seconds` as its timeout.

    Raises RefusedError if either end refuses the other, UnreachableError, or UncheckableError.
    """
    with ExitStack() as stack:
        try:
            plain = stack.enter_context(
                socket.create_connection((address.host, address.port), seconds)
            )
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection = stack.enter_context(client_context(credentials).wrap_socket(plain))
            identity = check_server(connection, address, credentials, role, name)
            with connection.makefile("rb", 0) as unbuffered:
                greeting = unbuffered.readline(_MAX_GREETING)
            if not greeting:
                raise ConnectionResetError
        except OSError as error:
            raise failure(address, error, credentials) from None
        if refusal := greeting.decode(errors="replace").strip():
            raise RefusedError(f"{identity} refuses {credentials.identity}: {printable(refusal)}")
        stack.pop_all()
    return connection, identity


def _log_refusal(message: str) -> None:
    _log.warning("warning: %s", message)


class Listener:
    """Runs `serve` in a thread for each client that has one of `roles`, until it is closed.

    `serve` gets a socket with a timeout of CONNECT_SECONDS, and need not close it. An OSError
    that it raises only ends the connection. `refused` is told of each certificate turned away.
    """

    def __init__(
        self,
        address: SocketAddress,
        credentials: Credentials,
        roles: Collection[Role],
        serve: Callable[[ssl.SSLSocket, Identity], None],
        refused: Callable[[str], None] = _log_refusal,
    ) -> None:
        self._credentials, self._roles = credentials, roles
        self._serve, self._refused = serve, refused
        self._context = server_context(credentials)
        try:
            family, *_, place = socket.getaddrinfo(address.host, address.port)[0]
            self._socket = socket.create_server(place, family=family)
        except OSError as error:
            raise WireveilError(f"cannot listen on {address}: {cause_of(error)}") from None
        self.address = SocketAddress(address.host, self._socket.getsockname()[1])
        self._lock = threading.Lock()
        self._connections: set[ssl.SSLSocket] = set()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._accept, name="listener", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also cuts every connection, and does not wait for `serve` to notice."""
        self._closed.set()
        _cut(self._socket)
        self._thread.join()
        self._socket.close()
        with self._lock:
            for connection in self._connections:
                _cut(connection)

    def _accept(self) -> None:
        while not self._closed.is_set():
            try:
                plain, (host, *_) = self._socket.accept()
                with plain:
                    plain.settimeout(CONNECT_SECONDS)
                    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    if len(self._connections) >= _MAX_CONNECTIONS:
                        continue
                    connection = self._context.wrap_socket(
                        plain, server_side=True, do_handshake_on_connect=False
                    )
            except OSError:
                self._closed.wait(0.05)  # Out of descriptors, it would otherwise spin.
                continue
            with self._lock:
                self._connections.add(connection)
            threading.Thread(target=self._attend, args=(connection, host), daemon=True).start()

    def _attend(self, connection: ssl.SSLSocket, host: str) -> None:
        try:
            with suppress(OSError):
                if peer := self._admit(connection, host):
                    self._serve(connection, peer)
        finally:
            with self._lock:
                self._connections.remove(connection)
                connection.close()

    def _admit(self, connection: ssl.SSLSocket, host: str) -> Identity | None:
        try:
            connection.do_handshake()
        except ssl.SSLCertVerificationError as error:
            self._refused(f"refused: {failure(host, error, self._credentials)}")
            return None
        try:
            peer = peer_of(connection)
            self._credentials.admit(peer, *self._roles)
        except (RefusedError, UncheckableError) as error:
            self._refused(f"refused {host}: {error}")
            connection.sendall(f"{error}\n".encode())
            return None
        connection.sendall(b"\n")
        return peer


def _cut(connection: socket.socket) -> None:
    """Wakes whoever waits on it. SSLSocket's own shutdown would let them go on in clear."""
    with suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)
