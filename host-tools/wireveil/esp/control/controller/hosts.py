"""The gRPC service for agents. A host learns only of the tunnels whose profiles name it."""

import asyncio
import logging
import time
from collections import Counter
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote

import grpc
from grpc import StatusCode

from wireveil.common.endpoint import Address, Endpoint
from wireveil.common.names import printable
from wireveil.esp.control import protocol
from wireveil.esp.control.controller.plan import Location
from wireveil.esp.control.controller.registry import Registry
from wireveil.esp.control.controller.session import Session
from wireveil.esp.control.controller.tunnel import GRACE_SECONDS, Attachment, Tunnel
from wireveil.esp.control.grpc_tls import RETRY_STATUS, client_of
from wireveil.esp.control.profile import Ip, Profile
from wireveil.esp.control.protocol import Done, Goodbye, Hello, Offer, Offers, Worn
from wireveil.esp.records import Update
from wireveil.pki.credentials import Credentials, UncheckableError
from wireveil.pki.identity import Identity, RefusedError, Role
from wireveil.pki.tls import CONNECT_SECONDS

_log = logging.getLogger(__name__)

MAX_STREAMS_OF_A_HOST = 16


def _seen_at(context: Any) -> Address:
    return Endpoint.parse_logged(unquote(context.peer()).partition(":")[2]).address


def locate(profile: Profile, hello: Hello, seen: Address) -> Location:
    """Raises ValueError. What a host claims must never decide whose traffic it gets."""
    own, gateway = Ip.parse(hello.tunnels[profile.name]).address, profile.right.public_endpoint
    if not gateway or own.version != gateway.version or not 0 < hello.udp_port < 65536:
        raise ValueError(f"{own} cannot reach the gateway of {profile.name}")
    is_behind_nat = seen != ip_address(hello.address) and seen.version == own.version == 4
    if not profile.left.networks and own != seen:
        raise ValueError(
            f"the controller sees this host at {seen}, not at {own}, so the profile of "
            f"{profile.name} must lend it an address, in left.addresses"
        )
    return Location(own, seen if is_behind_nat else own, hello.udp_port)


def _offer(profile: Profile, tunnel: int) -> Offer:
    return Offer(
        profile.name,
        tunnel,
        str(profile.right.public_endpoint),
        tuple(map(str, profile.right.networks)),
        tuple(str(network.network_address) for network in profile.left.networks),
        profile.suite,
    )


class HostService:
    def __init__(self, registry: Registry, credentials: Credentials) -> None:
        self._registry, self._credentials = registry, credentials
        self._streams: Counter[str] = Counter()
        self._absent: set[Tunnel] = set()
        self.handler = grpc.method_handlers_generic_handler(
            protocol.SERVICE,
            {
                "List": grpc.unary_unary_rpc_method_handler(self._list),
                "Attach": grpc.stream_stream_rpc_method_handler(self._attach),
            },
        )

    def disconnect_revoked(self) -> None:
        for session in self._registry.sessions:
            try:
                self._credentials.recheck(session.identity)
            except RefusedError as error:
                session.end(StatusCode.PERMISSION_DENIED, str(error))
        self._absent = {t for t in self._absent if t.kept_until > time.monotonic()}
        for tunnel in self._absent:
            if tunnel.absent and self._credentials.is_revoked(tunnel.absent.serial):
                tunnel.kept_until = 0
                tunnel.wake()

    async def _admit(self, context: Any) -> Identity:
        try:
            identity = client_of(context)
            self._credentials.admit(identity, Role.HOST)
        except RefusedError as error:
            _log.warning("refused %s: %s", _seen_at(context), error)
            await context.abort(StatusCode.PERMISSION_DENIED, str(error))
        except UncheckableError as error:
            await context.abort(RETRY_STATUS, str(error))
        return identity

    async def _list(self, _request: bytes, context: Any) -> bytes:
        tunnels = self._registry.of_host((await self._admit(context)).name).values()
        return protocol.encode(Offers([_offer(t.profile, t.number) for t in tunnels if t.profile]))

    async def _attach(self, _requests: Any, context: Any) -> None:
        session = Session(await self._admit(context), self._registry.term)
        if self._streams[session.name] >= MAX_STREAMS_OF_A_HOST:
            await context.abort(RETRY_STATUS, "this host has too many agents")
        self._streams[session.name] += 1
        self._registry.sessions.add(session)
        tasks = [asyncio.create_task(job(session, context)) for job in (self._listen, self._send)]
        try:
            await session.has_ended.wait()
        finally:
            session.end(RETRY_STATUS, "its stream broke")
            for task in tasks:
                task.cancel()
            self._streams[session.name] -= 1
            self._detach(session)
        if session.status != StatusCode.OK:
            await context.abort(session.status, session.problem)

    async def _send(self, session: Session, context: Any) -> None:
        try:
            while True:
                await context.write(protocol.encode(await session.outbox.get()))
        except (grpc.aio.BaseError, RuntimeError):
            session.end(RETRY_STATUS, "its stream broke")

    async def _listen(self, session: Session, context: Any) -> None:
        try:
            tunnels, timeout = None, CONNECT_SECONDS
            while (text := await asyncio.wait_for(context.read(), timeout)) is not grpc.aio.EOF:
                match protocol.FROM_AGENT.decode(text):
                    case Hello() as hello if tunnels is None and not session.problem:
                        tunnels = self._on_hello(session, hello, _seen_at(context))
                        timeout = None  # type: ignore[assignment]
                    case Done() as done if tunnels:
                        session.answer(done)
                    case Worn(number, spi) if tunnels and number in tunnels:
                        tunnels[number].mark_expired(spi)
                    case Goodbye():
                        session.end(StatusCode.OK, "it has left")
                    case _:
                        raise ValueError("a message is out of turn")
        except (ValueError, RecursionError) as error:
            session.end(StatusCode.INVALID_ARGUMENT, printable(str(error)))
        except (TimeoutError, grpc.aio.BaseError):
            pass
        session.end(RETRY_STATUS, "its stream broke")

    def _on_hello(self, session: Session, hello: Hello, seen: Address) -> dict[int, Tunnel]:
        allowed, places = self._registry.of_host(session.name), {}
        for name in hello.tunnels:
            tunnel = allowed.get(name)
            if not (tunnel and tunnel.profile):
                session.end(RETRY_STATUS, "it asked for a tunnel that it does not have")
                return {}
            places[tunnel] = locate(tunnel.profile, hello, seen)
        tunnels = {tunnel.number: tunnel for tunnel in places}
        for entry in map(protocol.unpack, hello.held):
            if entry.tunnel in tunnels:
                session.installed.record(Update("insert", entry))
        _log.info("%s has come, from %s", session.identity, seen)
        for tunnel, location in places.items():
            if tunnel.attachment:
                tunnel.attachment.session.end(StatusCode.ABORTED, "another agent took its tunnel")
            tunnel.attachment, tunnel.state = Attachment(session, location), "starting"
            tunnel.wake()
        return tunnels

    def _detach(self, session: Session) -> None:
        self._registry.sessions.remove(session)
        _log.info("%s: %s", session.identity, session.problem)
        may_return = session.status == RETRY_STATUS
        for tunnel in self._registry.of_host(session.name).values():
            if tunnel.attachment and tunnel.attachment.session is session:
                tunnel.attachment, tunnel.absent = None, session.identity
                tunnel.kept_until = time.monotonic() + GRACE_SECONDS if may_return else 0
                self._absent.add(tunnel)
                tunnel.wake()
