"""P4Runtime's six calls. Each requires a controller's certificate."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from finsy.proto import p4i, p4r, rpc_code, rpc_status
from grpc import StatusCode

from wireveil.common.errors import WireveilError
from wireveil.esp.control.grpc_tls import RETRY_STATUS, client_of
from wireveil.esp.control.p4runtime.arbitration import Arbiter, CallError, Client, check_target
from wireveil.esp.control.p4runtime.entities import Entities, error_of
from wireveil.esp.control.p4runtime.limits import Limits
from wireveil.esp.control.p4runtime.schema import DETAILS_KEY, p4info
from wireveil.esp.tables import Tables
from wireveil.pki.credentials import Credentials, UncheckableError
from wireveil.pki.identity import Identity, RefusedError, Role

_log = logging.getLogger(__name__)

API_VERSION = "1.4.1"
_ENTITIES_IN_A_REPLY = 512
_NO_CAUSE = rpc_code.OK, rpc_code.ABORTED
_Set, _Get = p4r.SetForwardingPipelineConfigRequest, p4r.GetForwardingPipelineConfigRequest


async def _abort_with(context: Any, outcomes: list[p4r.Error]) -> None:
    status = rpc_status.Status(code=rpc_code.UNKNOWN)
    status.message = next(o.message for o in outcomes if o.canonical_code not in _NO_CAUSE)
    for outcome in outcomes:
        status.details.add().Pack(outcome)
    await context.abort(
        StatusCode.UNKNOWN, status.message, ((DETAILS_KEY, status.SerializeToString()),)
    )


def _without_sizes(info: p4i.P4Info) -> p4i.P4Info:
    copy = p4i.P4Info()
    copy.CopyFrom(info)
    for table in copy.tables:
        table.size = 0
    return copy


class Service:
    def __init__(self, tables: Tables, credentials: Credentials) -> None:
        self._credentials = credentials
        self.arbiter = Arbiter()
        self._cookie: int | None = None
        self.entities = Entities(tables)
        self.limits = Limits(self.entities)

    def start_again(self) -> None:
        """The device has lost entries. Its clients must read again, so their streams end."""
        for client in self.arbiter.clients:
            client.end(RETRY_STATUS, "the firmware was loaded again")

    def disconnect_revoked(self) -> None:
        for client in self.arbiter.clients:
            try:
                self._credentials.recheck(client.identity)
            except RefusedError as error:
                client.end(StatusCode.PERMISSION_DENIED, str(error))

    @asynccontextmanager
    async def _call(self, context: Any) -> AsyncIterator[Identity]:
        try:
            identity = client_of(context)
            self._credentials.admit(identity, Role.CONTROLLER)
            yield identity
        except RefusedError as error:
            await context.abort(StatusCode.PERMISSION_DENIED, str(error))
        except UncheckableError as error:
            await context.abort(RETRY_STATUS, str(error))
        except CallError as error:
            await context.abort(error.code, str(error))

    async def Capabilities(self, _request: Any, context: Any) -> p4r.CapabilitiesResponse:
        async with self._call(context):
            return p4r.CapabilitiesResponse(p4runtime_api_version=API_VERSION)

    async def Write(self, request: p4r.WriteRequest, context: Any) -> p4r.WriteResponse:
        async with self._call(context) as identity:
            check_target(request.device_id, request.role)
            self.arbiter.check_primary(identity, request.election_id)
            if request.atomicity not in (request.CONTINUE_ON_ERROR, request.ROLLBACK_ON_ERROR):
                raise CallError(StatusCode.UNIMPLEMENTED, "packets see each update as it is made")
            all_or_none = request.atomicity == request.ROLLBACK_ON_ERROR
            if outcomes := self.entities.write(request.updates, all_or_none=all_or_none):
                await _abort_with(context, outcomes)
            return p4r.WriteResponse()

    async def Read(self, request: p4r.ReadRequest, context: Any) -> None:
        async with self._call(context):
            check_target(request.device_id, request.role)
            outcomes = []
            for wanted in request.entities:
                try:
                    found = list(self.entities.read(wanted))
                    outcomes.append(p4r.Error())
                except WireveilError as error:
                    found = []
                    outcomes.append(error_of(error))
                for start in range(0, len(found), _ENTITIES_IN_A_REPLY):
                    some = found[start : start + _ENTITIES_IN_A_REPLY]
                    await context.write(p4r.ReadResponse(entities=some))
            if any(outcome.canonical_code for outcome in outcomes):
                await _abort_with(context, outcomes)

    async def GetForwardingPipelineConfig(
        self, request: p4r.GetForwardingPipelineConfigRequest, context: Any
    ) -> p4r.GetForwardingPipelineConfigResponse:
        async with self._call(context):
            check_target(request.device_id)
            reply = p4r.GetForwardingPipelineConfigResponse()
            if request.response_type in (_Get.ALL, _Get.P4INFO_AND_COOKIE):
                reply.config.p4info.CopyFrom(p4info(self.entities.tables.capacity))
            if self._cookie is not None:
                reply.config.cookie.cookie = self._cookie
            return reply

    async def SetForwardingPipelineConfig(
        self, request: p4r.SetForwardingPipelineConfigRequest, context: Any
    ) -> p4r.SetForwardingPipelineConfigResponse:
        """Many clients insist on this call, so it accepts the one fixed pipeline."""
        async with self._call(context) as identity:
            check_target(request.device_id, request.role)
            self.arbiter.check_primary(identity, request.election_id)
            if request.action not in (
                _Set.VERIFY,
                _Set.VERIFY_AND_COMMIT,
                _Set.RECONCILE_AND_COMMIT,
            ):
                raise CallError(StatusCode.UNIMPLEMENTED, "a pipeline cannot be saved for later")
            if _without_sizes(request.config.p4info) != p4info(0):
                raise CallError(
                    StatusCode.INVALID_ARGUMENT,
                    "the pipeline is fixed; `wireveil tunnel p4info` prints its P4Info",
                )
            if request.action == _Set.VERIFY_AND_COMMIT:
                self.entities.clear()
            if request.action != _Set.VERIFY:
                self._cookie = request.config.cookie.cookie
            return p4r.SetForwardingPipelineConfigResponse()

    async def StreamChannel(self, requests: Any, context: Any) -> None:
        async with self._call(context) as identity:
            client = Client(identity)
            self.arbiter.join(client)
            listening = asyncio.create_task(self._listen(client, requests))
            try:
                while not isinstance(message := await client.outbox.get(), CallError):
                    await context.write(message)
                if message.code != StatusCode.OK:
                    raise message
            finally:
                listening.cancel()
                if client is self.arbiter.primary:
                    _log.info("%s has gone; tunnels stay as they are", identity)
                self.arbiter.leave(client)

    async def _listen(self, client: Client, requests: Any) -> None:
        try:
            async for request in requests:
                if request.HasField("arbitration"):
                    was_primary = client is self.arbiter.primary
                    self.arbiter.bid(client, request.arbitration)
                    if client is self.arbiter.primary and not was_primary:
                        _log.info("%s is in control", client.identity)
                elif not request.HasField("digest_ack"):
                    error = p4r.StreamError(
                        canonical_code=rpc_code.UNIMPLEMENTED, message="a node takes no packets"
                    )
                    client.send(p4r.StreamMessageResponse(error=error))
        except CallError as error:
            client.outbox.put_nowait(error)
        finally:
            client.end(StatusCode.OK, "")
