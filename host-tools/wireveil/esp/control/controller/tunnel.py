"""One tunnel's life cycle. Setup, renewal, deletion and recovery are one procedure. It compares
what the ends have with what they should have, and corrects it in an order that loses no packet:

1. the receiver learns a new SA;
2. the sender switches to it, and gets any policies that it lacks;
3. once the last packets under the old SA must have arrived, the receiver forgets that one.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from wireveil.esp.control.controller import plan
from wireveil.esp.control.controller.peer import Peer, WriteError
from wireveil.esp.control.controller.session import Session
from wireveil.esp.control.entries import Installed
from wireveil.esp.control.profile import Profile
from wireveil.esp.control.protocol import Notice
from wireveil.esp.records import Entry, OutboundSa, Update
from wireveil.pki.identity import Identity

_log = logging.getLogger(__name__)

LINGER_SECONDS = 1.0
# How long a host keeps its SAs once its stream has broken, or the controller has started.
GRACE_SECONDS = 60.0
# Past this many old SAs, renewals wait, so that one tunnel cannot fill a node's table.
_MAX_LINGERING = 256
_MAX_RETRY_SECONDS = 16.0


class Attachment(NamedTuple):
    session: Session
    location: plan.Location


class _End(NamedTuple):
    peer: Peer
    wanted: plan.Wanted


async def _write_all(writes: Iterable[tuple[Peer, Sequence[Update]]]) -> None:
    """Writes to all peers concurrently, and waits for every answer even after a refusal."""
    calls = [peer.write(updates) for peer, updates in writes if updates]
    if len(calls) == 1:
        await calls[0]
    elif calls:
        for outcome in await asyncio.gather(*calls, return_exceptions=True):
            if outcome:
                raise outcome


def _deleting(entries: Iterable[Entry]) -> list[Update]:
    return [Update("delete", entry) for entry in entries]


def _switching(installed: Installed, wanted: plan.Wanted, sa: OutboundSa | None) -> list[Update]:
    switch = [Update("modify" if installed.outbound else "insert", sa)] if sa else []
    policies = [Update("insert", policy) for policy in wanted.policies - installed.policies]
    # Delete stale policies before the switch: the new SA may lead to a different peer.
    stale = _deleting(installed.policies - wanted.policies)
    return policies + stale + switch if stale else switch + policies


class Tunnel:
    """With no profile, it is being deleted; `on_gone` is called when no node has any of it."""

    def __init__(
        self, number: int, nodes: Mapping[str, Peer], on_gone: Callable[[int], object]
    ) -> None:
        self.number, self._nodes, self._on_gone = number, nodes, on_gone
        self.profile: Profile | None = None
        self.state, self.renewals = "starting", 0
        self.setup_seconds = self.renewal_seconds = self.retire_seconds = 0.0
        self.attachment: Attachment | None = None
        self.absent: Identity | None = None  # the host that was last attached
        self.kept_until = 0.0
        self._expired: set[int] = set()
        self._created: dict[int, float] = {}  # by SPI; for an inherited SA, when it was found
        self._unused_since: dict[int, float] = {}
        self._woken_at, self._retry_seconds = 0.0, 0.0
        self._is_over = False
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def wake(self) -> None:
        self._woken_at = self._woken_at or time.monotonic()
        if not (self._task or self._is_over):
            self._task = asyncio.create_task(self._work())

    def mark_expired(self, spi: int) -> None:
        """An SA has reached a limit, at either end."""
        if len(self._expired) < _MAX_LINGERING and spi not in self._unused_since:
            self._expired.add(spi)
            self.wake()

    async def settled(self) -> None:
        if self._task:
            await asyncio.wait([self._task])

    def stop(self) -> None:
        self._is_over = True
        for pending in (self._task, self._timer):
            if pending:
                pending.cancel()

    async def _work(self) -> None:
        try:
            while self._woken_at:
                started, self._woken_at = self._woken_at, 0.0
                if self._timer:
                    self._timer.cancel()
                try:
                    again_at = await self._converge(started)
                    self._retry_seconds = 0
                except WriteError as error:
                    self._set_state(f"failed: {error}")
                    self._retry_seconds = min(2 * self._retry_seconds or 1, _MAX_RETRY_SECONDS)
                    again_at = time.monotonic() + self._retry_seconds
                if again_at:
                    delay = again_at - time.monotonic()
                    self._timer = asyncio.get_running_loop().call_later(delay, self.wake)
        finally:
            self._task = None
        if not self.profile and not self._retry_seconds:
            self._is_over = True
            self._on_gone(self.number)

    def _set_state(self, state: str, *, again: bool = False) -> None:
        if self.profile and (again or state != self.state):
            if not state.startswith("waiting for node"):  # The node's link logs that, once.
                _log.info("tunnel %s: %s", self.profile.name, state)
            if self.attachment:
                self.attachment.session.outbox.put_nowait(Notice(self.profile.name, state))
        self.state = state

    async def _converge(self, started: float) -> float | None:
        """Returns when to run again."""
        number, profile, attachment = self.number, self.profile, self.attachment
        await _write_all(
            (node, _deleting(node.installed[number].entries()))
            for node in self._nodes.values()
            if number in node.installed
            and not (node.problem or (profile and node.name in profile.nodes))
        )
        if not profile:
            return None
        right = self._nodes[profile.right.name]
        is_kept = time.monotonic() < self.kept_until and right.installed[number].outbound
        if profile.host and not attachment and is_kept:
            self._set_state(f"waiting for host {profile.host}")
            return self.kept_until

        wanted = plan.wanted_by(profile, number, attachment and attachment.location)
        left = attachment and attachment.session if profile.host else self._nodes[profile.left.name]
        peers = left, right
        if any(peer and peer.is_revoked for peer in peers):
            wanted = plan.Wanted(wanted[0].policies), plan.Wanted(wanted[1].policies)
        ends = [_End(p, w) for p, w in zip(peers, wanted, strict=True) if p and not p.problem]
        # Found now, since the node may be back by the time the writes are answered.
        down = next((name for name in profile.nodes if self._nodes[name].problem), None)
        await _write_all((p, _deleting(plan.stale_sas(p.installed[number], w))) for p, w in ends)
        if len(ends) < 2:
            await self._guard(ends)
            self._set_state(f"waiting for {f'node {down}' if down else f'host {profile.host}'}")
            return None
        try:
            await self._key(ends, profile.renew_seconds, started)
        except WriteError:
            with suppress(WriteError):
                await self._guard(ends)
            raise
        finally:
            retire_at = await self._retire(ends)
        renew_at = profile.renew_seconds and min(self._created.values()) + profile.renew_seconds
        return retire_at or renew_at or None

    async def _guard(self, ends: list[_End]) -> None:
        """Policies go in even without SAs, so that their traffic is dropped, not sent in clear."""
        await _write_all((p, _switching(p.installed[self.number], w, None)) for p, w in ends)

    async def _key(self, ends: list[_End], lifetime: int, started: float) -> None:
        installed = [end.peer.installed[self.number] for end in ends]
        spis = [each.outbound.spi for each in installed if each.outbound]
        self._created = {spi: self._created.get(spi, started) for spi in spis}
        self._expired &= self._created.keys()
        if lifetime:
            self._expired |= {spi for spi, at in self._created.items() if started >= at + lifetime}
        may_renew = len(self._unused_since) < _MAX_LINGERING

        learning: list[tuple[Peer, list[Update]]] = []
        switching: list[tuple[Peer, list[Update]]] = []
        renewals, fresh = 0, []
        for near, far in ((0, 1), (1, 0)):
            (sender, sends), (receiver, receives) = ends[near], ends[far]
            old = installed[near].outbound
            is_in_sync = plan.is_in_sync(installed[near], sends, installed[far], receives)
            outbound = None
            if not is_in_sync or (old and old.spi in self._expired and may_renew):
                outbound, inbound = plan.generate_sa(sends, receives)
                learning.append((receiver, [Update("insert", inbound)]))
                fresh.append((old and old.spi, outbound.spi))
                renewals += is_in_sync
            switching.append((sender, _switching(installed[near], sends, outbound)))
        await _write_all(learning)
        await _write_all(switching)

        now = time.monotonic()
        for old_spi, spi in fresh:
            self._created.pop(old_spi or 0, None)
            self._created[spi] = now
        self.renewals += renewals
        if len(fresh) > renewals:
            self.setup_seconds = now - started
        elif renewals:
            self.renewal_seconds = now - started
        self._set_state("up", again=len(fresh) > renewals)

    async def _retire(self, ends: list[_End]) -> float | None:
        """Deletes inbound SAs that have been unused for a while. Returns when the next is due."""
        if any(peer.problem for peer, _ in ends):
            return None
        now, installed = time.monotonic(), [peer.installed[self.number] for peer, _ in ends]
        in_use = {each.outbound.spi for each in installed if each.outbound}
        since = {
            spi: self._unused_since.get(spi, now)
            for each in installed
            for spi in each.inbound.keys() - in_use
        }
        self._unused_since = since
        if due := {spi for spi, then in since.items() if now >= then + LINGER_SECONDS}:
            await _write_all(
                (peer, _deleting(each.inbound[spi] for spi in due & each.inbound.keys()))
                for (peer, _), each in zip(ends, installed, strict=True)
            )
            self.retire_seconds = time.monotonic() - now
            self._unused_since = {spi: since[spi] for spi in since.keys() - due}
            if self._expired & in_use:
                self.wake()
        return min(self._unused_since.values()) + LINGER_SECONDS if self._unused_since else None
