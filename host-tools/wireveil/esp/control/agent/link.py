"""The agent's connection to the controller."""

import asyncio
import errno
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address, ip_network
from itertools import product
from typing import Any

import grpc
import msgspec

from wireveil.common.endpoint import Address
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.names import printable
from wireveil.common.socket_address import SocketAddress
from wireveil.esp.control import protocol
from wireveil.esp.control.agent.host import Host
from wireveil.esp.control.grpc_tls import (
    Server,
    open_channel,
    retry_pauses,
    verify_server,
    why_ended,
)
from wireveil.esp.control.lifetime import pause_before_retry
from wireveil.esp.control.protocol import Done, Goodbye, Hello, Notice, Offer, Offers, Worn, Write
from wireveil.esp.records import Update
from wireveil.pki.credentials import Credentials, UncheckableError
from wireveil.pki.identity import Role
from wireveil.pki.tls import CONNECT_SECONDS, UnreachableError

_log = logging.getLogger(__name__)

_GOODBYE_SECONDS = 2
_UNSUPPORTED = errno.EPROTONOSUPPORT, errno.ENOSYS, errno.ENOENT
_FINAL = (
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.ABORTED,
    grpc.StatusCode.UNIMPLEMENTED,
)


async def _find_leader(
    addresses: Sequence[SocketAddress], credentials: Credentials
) -> tuple[SocketAddress, Server]:
    """Only the leader listens. All are tried at once, since a dead one is slow to fail."""

    async def attempt(address: SocketAddress) -> tuple[SocketAddress, Server] | WireveilError:
        try:
            return address, await verify_server(address, credentials, Role.CONTROLLER)
        except WireveilError as error:
            return error

    attempts, errors = [asyncio.create_task(attempt(address)) for address in addresses], []
    try:
        for each in asyncio.as_completed(attempts):
            if not isinstance(outcome := await each, WireveilError):
                return outcome
            errors.append(outcome)
    finally:
        for task in attempts:
            task.cancel()
    if any(isinstance(error, UnreachableError) for error in errors):
        raise UnreachableError("; ".join(sorted(map(str, errors))))
    raise errors[0]


@asynccontextmanager
async def connect(
    addresses: Sequence[SocketAddress], credentials: Credentials
) -> AsyncIterator[tuple[Server, Any, list[Offer]]]:
    """Raises UnreachableError where trying again may help."""
    address, server = await _find_leader(addresses, credentials)
    try:
        async with open_channel(server, credentials) as channel:
            call = channel.unary_unary(f"/{protocol.SERVICE}/List")
            reply = await call(b"", timeout=CONNECT_SECONDS)
            yield server, channel, msgspec.json.decode(reply, type=Offers).offers
    except grpc.aio.AioRpcError as error:
        if error.code() in _FINAL:
            raise WireveilError(f"the controller says: {why_ended(error)}") from None
        raise UnreachableError(f"{address}: {why_ended(error)}") from None
    except ValueError as error:
        raise WireveilError(f"the controller is not understood: {printable(str(error))}") from None


class Link:
    def __init__(
        self,
        addresses: Sequence[SocketAddress],
        credentials: Credentials,
        names: Sequence[str],
        host: Host,
        udp_port: int,
    ) -> None:
        self._addresses, self._credentials, self._names = addresses, credentials, names
        self._host, self._udp_port = host, udp_port
        self._outbox: asyncio.Queue[Hello | Worn | Done | Goodbye | None] | None = None
        self._moved = asyncio.Event()
        self._has_attached = False
        self._problem = ""

    def send_expiries(self) -> None:
        for expired in self._host.poll_expiries():
            if self._outbox:
                self._outbox.put_nowait(Worn(*expired))

    def start_again(self) -> None:
        """A new host address kills the stream, and gRPC would be slow to notice."""
        self._moved.set()

    async def run(self, *, must_connect: bool) -> None:
        """Runs until cancelled or refused. After one successful connection it retries for ever."""
        pauses = retry_pauses()
        while True:
            try:
                async with connect(self._addresses, self._credentials) as (server, channel, offers):
                    await self._attach(server, channel, self._choose(offers, server))
            except (UnreachableError, UncheckableError, OSError) as error:
                if must_connect and not self._has_attached:
                    raise
                if not self._problem:
                    pauses = retry_pauses()
                    _log.warning("%s; tunnels stay as they are while the agent tries again", error)
                self._problem = str(error)
            await pause_before_retry(next(pauses))

    def _controllers(self, server: Server) -> set[Address]:
        """The addresses to keep out of the tunnels. No name is resolved: a forged answer would
        send any address's traffic in clear."""
        addresses = {server.address}
        for address in self._addresses:
            with suppress(ValueError):
                addresses.add(ip_address(address.host))
        return addresses

    def _choose(self, offers: list[Offer], server: Server) -> list[Offer]:
        chosen = [offer for offer in offers if offer.name in self._names or not self._names]
        missing = set(self._names) - {offer.name for offer in chosen}
        who = self._credentials.identity
        if missing and not self._has_attached:
            raise InputError(f"{who} has no tunnel {min(missing)}; --list shows those that it has")
        if not chosen:
            raise WireveilError(f"the controller has no tunnel for {who}")
        for offer in chosen:
            pairs = product(self._controllers(server), map(ip_network, offer.networks))
            if not offer.addresses and any(address in network for address, network in pairs):
                raise WireveilError(
                    f"tunnel {offer.name} would hide the controller; "
                    "its profile must lend this host an address, in left.addresses"
                )
        return chosen

    async def _attach(self, server: Server, channel: Any, offers: list[Offer]) -> None:
        host = self._host
        self._moved.clear()
        tunnels = await host.choose(offers, self._controllers(server))
        entries = [protocol.pack(e) for each in host.installed.values() for e in each.entries()]
        outbox = self._outbox = asyncio.Queue()
        outbox.put_nowait(Hello(tunnels, str(server.our_address), self._udp_port, entries))
        for expired in host.expired:
            outbox.put_nowait(Worn(*expired))

        async def requests() -> AsyncIterator[bytes]:
            while message := await outbox.get():
                yield protocol.encode(message)

        stream = channel.stream_stream(f"/{protocol.SERVICE}/Attach")(requests())
        self._has_attached = True
        receiving = asyncio.create_task(self._receive(stream, outbox))
        moved = asyncio.create_task(self._moved.wait())
        try:
            # `wait` does not cancel the read, which would cut the stream before our Goodbye.
            await asyncio.wait([receiving, moved], return_when=asyncio.FIRST_COMPLETED)
            if receiving.done():
                await receiving
            raise UnreachableError("this host's address has changed")
        except asyncio.CancelledError:
            outbox.put_nowait(Goodbye())
            with suppress(TimeoutError, WireveilError, grpc.aio.AioRpcError):
                await asyncio.wait_for(receiving, _GOODBYE_SECONDS)
            raise
        finally:
            moved.cancel()
            receiving.cancel()
            self._outbox = None
            outbox.put_nowait(None)

    async def _receive(self, stream: Any, outbox: asyncio.Queue[Any]) -> None:
        async for text in stream:
            self._problem = ""
            match protocol.FROM_CONTROLLER.decode(text):
                case Notice(name, state):
                    _log.info("tunnel %s: %s", printable(name), printable(state))
                case Write() as write:
                    # Shielded, so that `host.installed` always matches the kernel.
                    outbox.put_nowait(await asyncio.shield(self._write(write)))
        raise UnreachableError("the controller closed the stream")

    async def _write(self, write: Write) -> Done:
        for count, (kind, packed) in enumerate(write.updates):
            try:
                await self._host.apply(Update(kind, protocol.unpack(packed)))
            except WireveilError as error:
                return Done(count, str(error))
            except OSError as error:
                fix = "; it needs ESP and the suite's ciphers" * (error.errno in _UNSUPPORTED)
                return Done(count, f"its kernel says: {error.strerror}{fix}")
        return Done(len(write.updates))
