"""Starts the agent's parts. However it ends, short of being killed, it removes what it added."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path

from wireveil.common.errors import WireveilError
from wireveil.common.socket_address import SocketAddress
from wireveil.device.lock import DeviceLock
from wireveil.esp.control.agent.host import Host
from wireveil.esp.control.agent.link import Link, connect
from wireveil.esp.control.agent.nat import NatSockets
from wireveil.esp.control.agent.routes import Routes
from wireveil.esp.control.agent.xfrm import Xfrm
from wireveil.esp.control.protocol import Offer
from wireveil.pki.credentials import Credentials

_log = logging.getLogger(__name__)


async def list_offers(addresses: Sequence[SocketAddress], credentials: Credentials) -> list[Offer]:
    async with connect(addresses, credentials) as (_, _, offers):
        return offers


def _lock_this_network() -> DeviceLock:
    namespace = Path("/proc/self/ns/net")
    number = namespace.stat().st_ino if namespace.exists() else 0
    return DeviceLock(f"agent-{number}", "another agent is running on this host; stop it first")


def _open_xfrm() -> Xfrm:
    try:
        return Xfrm()
    except PermissionError:
        raise WireveilError("the agent changes the kernel's IPsec; run it as root") from None
    except OSError as error:
        raise WireveilError(f"this kernel offers no IPsec (XFRM): {error.strerror}") from None


async def run_agent(
    addresses: Sequence[SocketAddress],
    credentials: Credentials,
    names: Sequence[str],
    *,
    insecure: bool,
) -> None:
    loop = asyncio.get_running_loop()
    async with AsyncExitStack() as stack:
        stack.enter_context(closing(_lock_this_network()))
        xfrm = stack.enter_context(closing(_open_xfrm()))
        nat = stack.enter_context(closing(NatSockets()))
        host = Host(xfrm, stack.enter_context(closing(Routes())), insecure=insecure)
        if was_killed := await host.take_over():
            _log.warning("an agent was killed; its networks are unreachable until they are keyed")
        stack.push_async_callback(host.clear)
        link = Link(addresses, credentials, names, host, nat.port)
        loop.add_reader(xfrm.expiries, link.send_expiries)
        stack.callback(loop.remove_reader, xfrm.expiries)
        for job in (nat.keep_alive(host.installed), host.follow_network(link.start_again)):
            stack.callback(asyncio.create_task(job).cancel)
        await link.run(must_connect=not was_killed)
