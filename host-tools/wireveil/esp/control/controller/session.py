"""The stream of one agent."""

import asyncio
from collections import deque
from collections.abc import Sequence

from grpc import StatusCode

from wireveil.common.names import printable
from wireveil.esp.control.controller.peer import WRITE_SECONDS, WriteError
from wireveil.esp.control.controller.term import DeposedError, Term
from wireveil.esp.control.entries import InstalledTunnels, TunnelEntry
from wireveil.esp.control.grpc_tls import RETRY_STATUS
from wireveil.esp.control.protocol import Done, Notice, Write, pack
from wireveil.esp.records import Update
from wireveil.pki.identity import Identity


class Session:
    def __init__(self, identity: Identity, term: Term) -> None:
        self._term = term
        self.identity, self.name = identity, identity.name
        self.installed, self.problem = InstalledTunnels(), ""
        self.is_revoked = False  # A revoked host has no session.
        self.status = StatusCode.OK
        self.outbox: asyncio.Queue[Write | Notice] = asyncio.Queue()
        self.has_ended = asyncio.Event()
        self._unanswered: deque[asyncio.Future[Done]] = deque()

    async def write(self, updates: Sequence[Update]) -> None:
        if self._term.is_over:
            self.end(RETRY_STATUS, str(DeposedError()))
        done = Done(0, self.problem)
        if not self.problem:
            loop = asyncio.get_running_loop()
            self._unanswered.append(answer := loop.create_future())
            packed = [(kind, pack(e)) for kind, e in updates if isinstance(e, TunnelEntry)]
            self.outbox.put_nowait(Write(packed))
            timer = loop.call_later(WRITE_SECONDS, self.end, RETRY_STATUS, "it is silent")
            done = await answer
            timer.cancel()
        for update in updates[: max(done.count, 0)]:
            self.installed.record(update)
        if done.count != len(updates):
            raise WriteError(f"host {self.name}: {printable(done.problem)}")

    def answer(self, done: Done) -> None:
        if self._unanswered and not (answer := self._unanswered.popleft()).cancelled():
            answer.set_result(done)

    def end(self, status: StatusCode, problem: str) -> None:
        """The agent reconnects after RETRY_STATUS, and exits after any other."""
        if not self.problem:
            self.status, self.problem = status, problem
            self.has_ended.set()
            while self._unanswered:
                self.answer(Done(0, problem))
