"""gRPC over mutual TLS, at both ends."""

import asyncio
import random
from collections.abc import Iterator
from functools import lru_cache
from ipaddress import ip_address
from typing import Any, NamedTuple

import grpc
from cryptography import x509

from wireveil.common import limits
from wireveil.common.endpoint import Address
from wireveil.common.errors import WireveilError
from wireveil.common.names import printable
from wireveil.common.socket_address import SocketAddress
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Identity, Role, pin_of
from wireveil.pki.tls import CONNECT_SECONDS, check_server, client_context, failure

# How often connected peers are checked against the list of revoked certificates.
RECHECK_SECONDS = 0.25
_MAX_RETRY_SECONDS = 5
# Ends a call that may be retried. Not UNAVAILABLE, which gRPC uses for its own cryptic errors.
RETRY_STATUS = grpc.StatusCode.FAILED_PRECONDITION

# A peer that falls silent is given up within 30 seconds.
_OPTIONS = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_receive_message_length", limits.GRPC_MESSAGE.most),
    # A refused write lists every update's outcome there.
    ("grpc.max_metadata_size", 128 << 10),
]
SERVER_OPTIONS = [
    *_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.server_handshake_timeout_ms", CONNECT_SECONDS * 1000),
    ("grpc.so_reuseport", 0),  # Or a second server would quietly take half of the clients.
]


def listen(server: Any, address: SocketAddress, credentials: Credentials) -> SocketAddress:
    """Returns the address with the port that it got."""
    secured = grpc.ssl_server_credentials(
        [(credentials.key, credentials.certificate)],
        root_certificates=credentials.authority,
        require_client_auth=True,
    )
    try:
        return SocketAddress(address.host, server.add_secure_port(str(address), secured))
    except RuntimeError:
        raise WireveilError(
            f"cannot listen on {address}: it is in use, or not an address of this machine"
        ) from None


@lru_cache(maxsize=256)
def _identity(certificate: bytes) -> Identity:
    return Identity.of(x509.load_pem_x509_certificate(certificate))


def client_of(context: Any) -> Identity:
    return _identity(context.auth_context()["x509_pem_cert"][0])


class Server(NamedTuple):
    identity: Identity
    address: Address
    port: int
    our_address: Address


async def verify_server(
    address: SocketAddress, credentials: Credentials, role: Role, name: str | None = None
) -> Server:
    """Checks a server's certificate, which gRPC does not show to a client."""
    context = client_context(credentials)
    context.set_alpn_protocols(["h2"])
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            _, writer = await asyncio.open_connection(address.host, address.port, ssl=context)
    except OSError as error:
        raise failure(address, error, credentials) from None
    theirs, ours = (ip_address(writer.get_extra_info(end)[0]) for end in ("peername", "sockname"))
    try:
        connection = writer.get_extra_info("ssl_object")
        identity = check_server(connection, address, credentials, role, name)
    finally:
        writer.transport.abort()
    return Server(identity, theirs, address.port, ours)


def open_channel(server: Server, credentials: Credentials) -> Any:
    """It will accept no certificate but the one that `verify_server` checked."""
    secured = grpc.ssl_channel_credentials(
        credentials.authority, credentials.key, credentials.certificate
    )
    options = [
        *_OPTIONS,
        ("grpc.ssl_target_name_override", pin_of(server.identity.serial)),
        ("grpc.enable_http_proxy", 0),
        ("grpc.enable_retries", 0),
        ("grpc.use_local_subchannel_pool", 1),
    ]
    target = SocketAddress(str(server.address), server.port)
    return grpc.aio.secure_channel(f"ipv{server.address.version}:{target}", secured, options)


def why_ended(error: BaseException) -> str:
    if isinstance(error, grpc.aio.AioRpcError):
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            return "the connection is lost"
        return printable(str(error.details()))
    return "it does not answer" if isinstance(error, TimeoutError) else printable(str(error))


def retry_pauses() -> Iterator[float]:
    """Exponential backoff, with jitter so that many clients do not all return at once."""
    seconds = 0.05
    while True:
        yield seconds * random.uniform(0.5, 1)
        seconds = min(seconds * 1.5, _MAX_RETRY_SECONDS)
