"""The controller's P4Runtime connection to one node."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import grpc
from finsy.proto import U128, p4r, p4r_grpc, rpc_code, rpc_status

from wireveil.common.errors import WireveilError
from wireveil.common.socket_address import SocketAddress
from wireveil.esp.control.controller.peer import WRITE_SECONDS, WriteError
from wireveil.esp.control.controller.term import TERM_SHIFT, DeposedError, Term
from wireveil.esp.control.entries import InstalledTunnels
from wireveil.esp.control.grpc_tls import (
    RECHECK_SECONDS,
    open_channel,
    retry_pauses,
    verify_server,
    why_ended,
)
from wireveil.esp.control.lifetime import pause_before_retry
from wireveil.esp.control.p4runtime import codec
from wireveil.esp.control.p4runtime.limits import limits_in
from wireveil.esp.control.p4runtime.schema import DETAILS_KEY, DEVICE_ID, DIGEST_ID, VERSION
from wireveil.esp.records import Update
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Identity, RevokedError, Role
from wireveil.pki.tls import CONNECT_SECONDS, UnreachableError

_log = logging.getLogger(__name__)

# A refusal lists every update's outcome, and must fit in gRPC's limit on metadata.
_UPDATES_IN_A_WRITE = 128
_READ_SECONDS = 120


class _Job(NamedTuple):
    updates: Sequence[Update]
    done: asyncio.Future[str]  # with its problem, if any


def _outcomes(error: Any) -> list[p4r.Error]:
    """Each update's outcome. If the node lists none, `error` is raised again."""
    details = dict(iter(error.trailing_metadata() or ())).get(DETAILS_KEY)
    if error.code() != grpc.StatusCode.UNKNOWN or not details:
        raise error
    return [p4r.Error.FromString(d.value) for d in rpc_status.Status.FromString(details).details]


class NodeLink:
    def __init__(
        self,
        name: str,
        address: SocketAddress,
        credentials: Credentials,
        on_change: Callable[["NodeLink"], None],
        on_limit: Callable[[int, int], None],
        term: Term,
    ) -> None:
        self.name, self.address, self._credentials = name, address, credentials
        self._on_change, self._on_limit = on_change, on_limit
        self._term = term
        self.installed, self.problem = InstalledTunnels(), "not reached yet"
        self.is_revoked = False
        self._identity: Identity | None = None  # as of the last handshake
        # From the clock, so that a restarted controller outbids its own stale stream.
        self._election_id = term.number << TERM_SHIFT | time.time_ns()
        self._jobs: list[_Job] = []
        self._has_jobs = asyncio.Event()

    async def write(self, updates: Sequence[Update]) -> None:
        problem = str(DeposedError()) if self._term.is_over else self.problem
        if not problem:
            job = _Job(updates, asyncio.get_running_loop().create_future())
            self._jobs.append(job)
            self._has_jobs.set()
            problem = await job.done
        if problem:
            raise WriteError(f"node {self.name}: {problem}")

    async def run(self) -> None:
        """Stays connected, until it is cancelled."""
        pauses = retry_pauses()
        while True:
            try:
                await self._connect()
            except* (WireveilError, grpc.aio.AioRpcError, TimeoutError) as errors:
                cause = errors.exceptions[0]
            problem, was_revoked = why_ended(cause), self.is_revoked
            self.is_revoked |= isinstance(cause, RevokedError) or bool(
                self._identity and self._credentials.is_revoked(self._identity.serial)
            )
            if not self.problem:
                pauses = retry_pauses()
                self._election_id += 1
            if (problem, was_revoked) != (self.problem, self.is_revoked):
                self.problem = problem
                _log.warning("node %s: %s", self.name, problem)
                self._on_change(self)
            for job in self._jobs:
                if not job.done.cancelled():
                    job.done.set_result(problem)
            self._jobs.clear()
            await pause_before_retry(next(pauses))

    async def _connect(self) -> None:
        server = await verify_server(self.address, self._credentials, Role.NODE, self.name)
        self._identity, self.is_revoked = server.identity, False
        async with open_channel(server, self._credentials) as channel:
            stub = p4r_grpc.P4RuntimeStub(channel)
            stream = stub.StreamChannel()
            async with asyncio.timeout(CONNECT_SECONDS):
                await self._become_primary(stream)
                await self._prepare(stub)
            self.installed = await self._read(stub)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listen(stream))
                tasks.create_task(self._send_jobs(stub))
                self.problem = ""
                _log.info("node %s is connected", self.name)
                self._on_change(self)
                while True:
                    await asyncio.sleep(RECHECK_SECONDS)
                    self._credentials.recheck(server.identity)

    async def _become_primary(self, stream: Any) -> None:
        while True:
            bid = p4r.MasterArbitrationUpdate(
                device_id=DEVICE_ID, election_id=U128.encode(self._election_id)
            )
            await stream.write(p4r.StreamMessageRequest(arbitration=bid))
            answer = (await _next_message(stream)).arbitration
            if answer.status.code == rpc_code.OK:
                # A node that has restarted knows of no later leader. From now on it will refuse
                # our writes once one has bid, and if it restarts again this stream ends.
                await asyncio.to_thread(self._term.confirm, self._election_id)
                return
            highest = U128.decode(answer.election_id)
            if answer.status.code != rpc_code.NOT_FOUND or highest == 2**128 - 1:
                raise UnreachableError(f"another client has it: {answer.status.message}")
            # That may be a later leader's, which has lost its stream for a moment.
            await asyncio.to_thread(self._term.confirm, highest + 1)
            self._election_id = highest + 1

    async def _prepare(self, stub: Any) -> None:
        request = p4r.GetForwardingPipelineConfigRequest(device_id=DEVICE_ID)
        package = (await stub.GetForwardingPipelineConfig(request)).config.p4info.pkg_info
        if (package.name, package.version) != ("wireveil", VERSION):
            raise UnreachableError(f"its pipeline is not version {VERSION} of wireveil's")
        write = self._new_write()
        write.updates.add(type=p4r.Update.INSERT).entity.digest_entry.digest_id = DIGEST_ID
        try:
            await stub.Write(write)
        except grpc.aio.AioRpcError as error:
            if _outcomes(error)[0].canonical_code != rpc_code.ALREADY_EXISTS:
                raise

    async def _read(self, stub: Any) -> InstalledTunnels:
        installed, everything = InstalledTunnels(), p4r.Entity(table_entry=p4r.TableEntry())
        request = p4r.ReadRequest(device_id=DEVICE_ID, entities=[everything])
        async for reply in stub.Read(request, timeout=_READ_SECONDS):
            for entity in reply.entities:
                installed.record(Update("insert", codec.decode(entity.table_entry)))
        return installed

    async def _listen(self, stream: Any) -> None:
        while True:
            message = await _next_message(stream)
            if message.arbitration.status.code != rpc_code.OK:
                raise UnreachableError(
                    f"another client has it: {message.arbitration.status.message}"
                )
            for limit in limits_in(message.digest):
                self._on_limit(limit.tunnel, limit.spi)

    def _new_write(self) -> p4r.WriteRequest:
        if self._term.is_over:
            raise DeposedError
        return p4r.WriteRequest(device_id=DEVICE_ID, election_id=U128.encode(self._election_id))

    async def _send_jobs(self, stub: Any) -> None:
        """Batches the waiting jobs into shared requests. A job stays listed until answered."""
        while True:
            await self._has_jobs.wait()
            self._has_jobs.clear()
            jobs = self._jobs.copy()
            updates = [update for job in jobs for update in job.updates]
            problems: list[str] = []
            for start in range(0, len(updates), _UPDATES_IN_A_WRITE):
                problems += await self._send(stub, updates[start : start + _UPDATES_IN_A_WRITE])
            del self._jobs[: len(jobs)]
            remaining = iter(problems)
            for job in jobs:
                own = [next(remaining) for _ in job.updates]
                if not job.done.cancelled():
                    job.done.set_result(next(filter(None, own), ""))

    async def _send(self, stub: Any, updates: Sequence[Update]) -> list[str]:
        request = self._new_write()
        for kind, entry in updates:
            message = request.updates.add(type=codec.UPDATE_TYPES[kind]).entity.table_entry
            (codec.encode_key if kind == "delete" else codec.encode)(entry, message)
        try:
            await stub.Write(request, timeout=WRITE_SECONDS)
            problems = [""] * len(updates)
        except grpc.aio.AioRpcError as error:
            problems = [outcome.message for outcome in _outcomes(error)]
        for update, problem in zip(updates, problems, strict=True):
            if not problem:
                self.installed.record(update)
        return problems


async def _next_message(stream: Any) -> p4r.StreamMessageResponse:
    message: p4r.StreamMessageResponse = await stream.read()
    if message is grpc.aio.EOF:
        raise UnreachableError("it closed the stream")
    return message
