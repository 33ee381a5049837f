"""Answers `wireveil tunnel`."""

import asyncio
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wireveil.common.errors import WireveilError, in_words
from wireveil.common.json_socket import Message, error_reply
from wireveil.esp.control.controller.plan import tunnel_number
from wireveil.esp.control.controller.profiles import Profiles
from wireveil.esp.control.controller.registry import Registry
from wireveil.esp.control.controller.tunnel import Tunnel
from wireveil.esp.control.profile import Profile, Side
from wireveil.esp.control.profile_text import ProfileText

_log = logging.getLogger(__name__)

# How long a change waits for the ends, before it answers with the state so far.
_SETTLE_SECONDS = 30


def _describe_side(side: Side, tunnel: Tunnel) -> Message:
    endpoint = side.public_endpoint or (tunnel.attachment and tunnel.attachment.location.public)
    return {
        "node" if side.endpoint else "host": side.name,
        "endpoint": endpoint and str(endpoint),
        "networks": list(map(str, side.networks)),
    }


def _describe(profile: Profile, tunnel: Tunnel) -> Message:
    return {
        "name": profile.name,
        "type": "host-to-site" if profile.host else "site-to-site",
        "number": tunnel.number,
        "left": _describe_side(profile.left, tunnel),
        "right": _describe_side(profile.right, tunnel),
        "suite": profile.suite,
        "state": tunnel.state,
        "renewals": tunnel.renewals,
        "setup_ms": round(tunnel.setup_seconds * 1000, 3) or None,
        "renewal_ms": round(tunnel.renewal_seconds * 1000, 3) or None,
        "cleanup_ms": round(tunnel.retire_seconds * 1000, 3) or None,
    }


class AdminServer:
    def __init__(self, store: Profiles) -> None:
        self._store = store
        self.registry: Registry | None = None  # only while this controller leads
        self.standing = "the controller is starting"  # why it has none
        self._changing = asyncio.Lock()

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """A client that misbehaves only loses its answer."""
        with suppress(OSError, ValueError, KeyError, TypeError, asyncio.CancelledError):
            message = json.loads(await reader.readline())
            try:
                reply = await self._handle(message)
            except (WireveilError, OSError) as error:
                reply = error_reply(error)
            writer.write(json.dumps(reply).encode() + b"\n")
            await writer.drain()
        writer.close()

    async def reload(self) -> None:
        try:
            await self._change_and_settle(self._store.reload)
        except (WireveilError, OSError) as error:
            _log.error("the tunnels stay as they were: %s", in_words(error))
        else:
            _log.info("read the profiles again")

    async def _handle(self, message: Message) -> Message:
        if not (registry := self.registry):
            raise WireveilError(f"{self.standing}; run this on the leader")
        names, store = message.get("names"), self._store
        if message["command"] == "add":
            texts = [ProfileText(*each) for each in message["profiles"]]
            names = [Path(text.path).stem for text in texts]
            await self._change_and_settle(lambda: store.add(texts, replace=message["replace"]))
        elif message["command"] == "remove":
            await self._change_and_settle(lambda: store.remove(message["names"]))
        known = registry.tunnels
        tunnels = filter(None, map(known.get, map(tunnel_number, names) if names else known))
        described = [_describe(tunnel.profile, tunnel) for tunnel in tunnels if tunnel.profile]
        return {
            "tunnels": sorted(described, key=lambda each: each["name"]),
            "nodes": [
                {"name": node.name, "address": str(node.address), "problem": node.problem or None}
                for node in registry.nodes.values()
            ],
        }

    async def change(self, change: Callable[[], None]) -> list[Tunnel]:
        """Makes a change to the store, and returns the tunnels that it sets to work."""
        async with self._changing:
            before = self._store.profiles.copy()
            try:
                # In a thread, so that a slow disk holds up no renewal.
                await asyncio.to_thread(change)
            finally:
                # Even if the disk failed midway, the tunnels follow the store.
                after = self._store.profiles
                names = [*before.keys() - after.keys()]
                names += [
                    name for name, profile in after.items() if before.get(name) is not profile
                ]
                registry = self.registry
                tunnels = [registry.set_profile(n, after.get(n)) for n in names] if registry else []
        return tunnels

    async def _change_and_settle(self, change: Callable[[], None]) -> None:
        tunnels = await self.change(change)
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                for tunnel in tunnels:
                    await tunnel.settled()
