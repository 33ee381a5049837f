"""One of several controllers: it stands by until it is elected, and leads until it is deposed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import closing

from wireveil.common.errors import WireveilError
from wireveil.esp.control.controller.admin_server import AdminServer
from wireveil.esp.control.controller.election import ElectedTerm, Election, Keys
from wireveil.esp.control.controller.etcd_store import EtcdStore
from wireveil.esp.control.controller.term import DeposedError, Term
from wireveil.esp.control.grpc_tls import RECHECK_SECONDS
from wireveil.esp.control_config import Controller
from wireveil.etcd.client import Etcd
from wireveil.pki.credentials import Credentials

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 1

Lead = Callable[[Term], Awaitable[None]]


class Group:
    def __init__(
        self, etcd: Etcd, settings: Controller, own: Credentials, *, insecure: bool
    ) -> None:
        keys = Keys(settings.etcd_prefix)
        self.store = EtcdStore(etcd, keys, own, settings.nodes, insecure=insecure)
        self._election, self._etcd = Election(etcd, keys, own.identity), etcd
        self._credentials, self._identity, self._news = own, own.identity, ""

    def _tell(self, news: str) -> None:
        if news != self._news:
            self._news = news
            _log.info("%s", news)

    async def run(self, admin: AdminServer, lead: Lead) -> None:
        """Until it is cancelled. `lead` runs for each term, and is cancelled at its end."""
        try:
            while True:
                with closing(await self._stand_by(admin)) as term:
                    cause = await self._serve_term(admin, term, lead)
                if not isinstance(cause, DeposedError):
                    raise cause
                self._tell(f"{cause}; tunnels stay as they are")
        finally:
            # Ends the calls that threads are making, which the event loop would wait for.
            self._etcd.close()

    async def _serve_term(self, admin: AdminServer, term: ElectedTerm, lead: Lead) -> Exception:
        """Returns what ended it."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow(admin, term))
                tasks.create_task(self._watch(term))
                await lead(term)
        except* WireveilError as errors:
            cause = errors.exceptions[0]
        return cause

    async def _stand_by(self, admin: AdminServer) -> ElectedTerm:
        """It keeps its profiles current, to take over at once. It stands only with valid ones."""
        while True:
            self._credentials.recheck(self._identity)
            try:
                await asyncio.to_thread(self.store.reload)
                if leader := await asyncio.to_thread(self._election.leader):
                    admin.standing = f"{self._identity} stands by, and {leader} leads"
                    self._tell(admin.standing)
                    await asyncio.to_thread(self._election.wait)
                elif term := await asyncio.to_thread(self._campaign):
                    self._news, admin.standing = "", f"{self._identity} is changing its role"
                    return term
            except WireveilError as error:
                admin.standing = f"{self._identity} cannot lead: {error}"
                self._tell(f"warning: {admin.standing}")
                await asyncio.sleep(_RETRY_SECONDS)

    def _campaign(self) -> ElectedTerm | None:
        if term := self._election.campaign():
            try:
                self.store.lead(term)
            except BaseException:
                term.close()
                raise
        return term

    async def _follow(self, admin: AdminServer, term: ElectedTerm) -> None:
        """Takes up what `wireveil tunnel import` writes, and learns early of being deposed."""
        while True:
            try:
                await asyncio.to_thread(self._election.leader)  # Where the next wait starts.
                await asyncio.to_thread(term.confirm)
                if not await asyncio.to_thread(self.store.is_current):
                    await admin.change(self.store.reload)
                self._news = ""
                await asyncio.to_thread(self._election.wait)
            except DeposedError:
                raise
            except WireveilError as error:
                self._tell(f"warning: the tunnels stay as they were: {error}")
                await asyncio.sleep(_RETRY_SECONDS)

    async def _watch(self, term: Term) -> None:
        """etcd knows of no revocation. A leader that the nodes refuse must make way by itself."""
        while not term.is_over:
            self._credentials.recheck(self._identity)
            await asyncio.sleep(RECHECK_SECONDS)
        raise DeposedError
