"""Being told to stop at the very moment that a connection breaks, as when a machine shuts down."""

import asyncio
from contextlib import asynccontextmanager

from wireveil.esp.control.agent import link as agent_link
from wireveil.esp.control.controller.node_link import NodeLink
from wireveil.esp.control.controller.term import Term
from wireveil.esp.control_config import NodeAddress
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role
from wireveil.pki.tls import UnreachableError


async def ends_cancelled(task):
    await asyncio.wait([task], timeout=20)
    return task.cancelled()


def test_the_controller_stops_as_a_node_goes(folder, west):
    async def scene():
        address = NodeAddress.parse(west.address)
        credentials = Credentials(folder / "pki/main.pem", Role.CONTROLLER)
        link = NodeLink("west", address, credentials, lambda _: None, lambda *_: None, Term())
        listen = link._listen

        async def listen_until_both(stream):
            await asyncio.to_thread(west.close)
            try:
                await listen(stream)
            finally:
                task.cancel()

        link._listen = listen_until_both
        task = asyncio.create_task(link.run())
        return await ends_cancelled(task)

    assert asyncio.run(scene())


def test_the_agent_stops_as_the_controller_goes(monkeypatch):
    calls = []

    @asynccontextmanager
    async def connect(*_):
        if not calls:
            calls.append(asyncio.current_task().cancel())
            try:
                await asyncio.sleep(0)
            finally:
                raise UnreachableError("the connection is lost")
        await asyncio.Event().wait()
        yield

    async def scene():
        link = agent_link.Link(None, None, [], None, 0)
        return await ends_cancelled(asyncio.create_task(link.run(must_connect=False)))

    monkeypatch.setattr(agent_link, "connect", connect)
    assert asyncio.run(scene())
