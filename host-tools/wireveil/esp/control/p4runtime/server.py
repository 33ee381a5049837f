"""The thread of `wireveil run` that serves P4Runtime."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future
from functools import partial

import grpc
from finsy.proto import p4r_grpc

from wireveil.common.errors import WireveilError
from wireveil.common.socket_address import SocketAddress
from wireveil.esp.control.grpc_tls import RECHECK_SECONDS, SERVER_OPTIONS, listen
from wireveil.esp.control.lifetime import let_calls_end
from wireveil.esp.control.p4runtime.service import Service
from wireveil.esp.tables import Tables
from wireveil.pki.credentials import Credentials

_log = logging.getLogger(__name__)

# Limit events are at most this late. Polling is faster just after one, or with tight limits.
_POLL_SECONDS, _BUSY_POLL_SECONDS = 0.02, 0.002
_BUSY_SECONDS = 10
_MAX_CALLS = 128


class P4RuntimeServer:
    def __init__(self, tables: Tables, credentials: Credentials, address: SocketAddress) -> None:
        self._tables, self._credentials = tables, credentials
        self._is_closing = False
        listening: Future[SocketAddress] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(address, listening)), name="p4runtime"
        )
        self._thread.start()
        self.address = listening.result()

    def close(self) -> None:
        self._is_closing = True
        self._thread.join()

    async def _serve(self, address: SocketAddress, listening: Future[SocketAddress]) -> None:
        try:
            service = Service(self._tables, self._credentials)
            server = grpc.aio.server(options=SERVER_OPTIONS, maximum_concurrent_rpcs=_MAX_CALLS)
            p4r_grpc.add_P4RuntimeServicer_to_server(service, server)  # type: ignore[arg-type]
            address = listen(server, address, self._credentials)
            await server.start()
            loop = asyncio.get_running_loop()
            self._tables.on_loss = partial(loop.call_soon_threadsafe, service.start_again)  # type: ignore[assignment]
        except Exception as error:
            listening.set_exception(error)
            return
        listening.set_result(address)
        try:
            await self._watch(service)
        finally:
            await server.stop(None)
            await let_calls_end()

    async def _watch(self, service: Service) -> None:
        recheck_at, busy_until, problem = 0.0, 0.0, ""
        while not self._is_closing:
            if (now := time.monotonic()) >= recheck_at:
                recheck_at = now + RECHECK_SECONDS
                service.disconnect_revoked()
            try:
                if service.limits.notify(service.arbiter.primary) or service.entities.tight:
                    busy_until = now + _BUSY_SECONDS
                problem = ""
            except (WireveilError, OSError) as error:
                if problem != (problem := str(error)):
                    _log.warning("warning: SAs' limits cannot be read: %s", error)
            await asyncio.sleep(_BUSY_POLL_SECONDS if now < busy_until else _POLL_SECONDS)
