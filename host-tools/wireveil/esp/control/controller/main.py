"""Starts the controller's parts, and stops them. Stopping leaves every tunnel as it is."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import grpc

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.signals import notify_systemd
from wireveil.common.socket_address import SocketAddress
from wireveil.config.model import Config
from wireveil.device.lock import DeviceLock, own_directory
from wireveil.esp.config import Tunnels
from wireveil.esp.control.admin import controller_name, socket_in
from wireveil.esp.control.controller.admin_server import AdminServer
from wireveil.esp.control.controller.hosts import HostService
from wireveil.esp.control.controller.profiles import Profiles
from wireveil.esp.control.controller.registry import Registry
from wireveil.esp.control.controller.store import Store, read_folder
from wireveil.esp.control.controller.term import Term
from wireveil.esp.control.grpc_tls import RECHECK_SECONDS, SERVER_OPTIONS, listen
from wireveil.esp.control.lifetime import run_until_signal
from wireveil.esp.control.profile_text import ProfileText
from wireveil.esp.control_config import Controller
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role

if TYPE_CHECKING:
    from wireveil.esp.control.controller.group import Group

_log = logging.getLogger(__name__)


def _settings_of(config: Config) -> tuple[Controller, Credentials]:
    if not (settings := config.section(Tunnels).controller):
        raise config.error(
            "controller", "it is missing; add [controller], with certificate and nodes"
        )
    if not settings.nodes:
        raise config.error(
            "controller.nodes", 'add it, with a line such as west = "192.0.2.1:9559"'
        )
    return settings, Credentials(config.file(settings.certificate), Role.CONTROLLER)


@contextmanager
def _open_group(settings: Controller, own: Credentials, *, insecure: bool) -> Iterator["Group"]:
    """A lone controller needs no client of etcd, so it is imported only here."""
    from wireveil.esp.control.controller.group import Group
    from wireveil.etcd.client import Etcd

    with Etcd(settings.etcd, own) as etcd:
        yield Group(etcd, settings, own, insecure=insecure)


def _etcd_settings_of(config: Config) -> tuple[Controller, Credentials]:
    settings, credentials = _settings_of(config)
    if not settings.etcd:
        raise config.error("controller.etcd", 'it is missing; add etcd = ["192.0.2.1:2379", ...]')
    return settings, credentials


def import_folder(config: Config, folder: Path | None, *, replace: bool, insecure: bool) -> int:
    """Adds a folder's profiles to those in etcd, and returns their number."""
    settings, credentials = _etcd_settings_of(config)
    if not (folder := folder or config.file(settings.profiles)).is_dir():
        raise InputError(f"{folder}: there is no such folder; to start with no tunnel, make it")
    texts = read_folder(folder)
    with _open_group(settings, credentials, insecure=insecure) as group:
        group.store.add(texts, replace=replace, may_be_first=True)
    return len(texts)


def export_folder(config: Config, folder: Path) -> int:
    settings, credentials = _etcd_settings_of(config)
    if read_folder(folder):
        raise InputError(f"{folder}: it has profiles already; name a new folder")
    with _open_group(settings, credentials, insecure=True) as group:
        group.store.reload()
    texts = list(group.store.texts.values())
    folder.mkdir(parents=True, exist_ok=True)
    Store(folder, settings.nodes, insecure=True).add(texts)
    return len(texts)


def run_controller(config: Config, new: Sequence[ProfileText], *, insecure: bool) -> None:
    settings, credentials = _settings_of(config)
    lock = DeviceLock(controller_name(config.path), f"another controller is running {config.path}")
    with closing(lock), ExitStack() as stack:
        group = None
        if settings.etcd:
            group = stack.enter_context(_open_group(settings, credentials, insecure=insecure))
        store = (
            group.store
            if group
            else Store(config.file(settings.profiles), settings.nodes, insecure=insecure)
        )
        if new:
            store.add(new)
        run_until_signal(_serve(config, settings, credentials, store, group))
    _log.info("stopped; tunnels stay as they are")


async def _serve(
    config: Config,
    settings: Controller,
    credentials: Credentials,
    store: Profiles,
    group: "Group | None",
) -> None:
    async with AsyncExitStack() as stack:
        path = socket_in(own_directory(), config.path)
        admin_server = AdminServer(store)
        admin = await asyncio.start_unix_server(
            admin_server.answer, path, limit=limits.ADMIN_REQUEST.most
        )
        path.chmod(0o600)
        stack.callback(path.unlink, missing_ok=True)
        stack.callback(admin.close)

        loop, reloads = asyncio.get_running_loop(), set[asyncio.Task[None]]()

        def reload() -> None:
            reloads.add(task := asyncio.create_task(admin_server.reload()))
            task.add_done_callback(reloads.discard)

        stack.callback(lambda: [task.cancel() for task in reloads])
        loop.add_signal_handler(signal.SIGHUP, reload)
        stack.callback(loop.add_signal_handler, signal.SIGHUP, lambda: None)

        lead = partial(_lead, settings, credentials, store, admin_server)
        if group:
            # Only the leader listens. A wrong address should show now, and not at a takeover.
            async with _listening(settings, credentials):
                pass
            notify_systemd("READY=1")
            _log.info("%s is running as one of a group", credentials.identity)
            await group.run(admin_server, lead)
        else:
            await lead(Term())


@asynccontextmanager
async def _listening(
    settings: Controller, credentials: Credentials, *handlers: Any
) -> AsyncIterator[SocketAddress]:
    server = grpc.aio.server(handlers=handlers, options=SERVER_OPTIONS)
    address = listen(server, settings.listen, credentials)
    await server.start()
    try:
        yield address
    finally:
        await server.stop(None)


async def _lead(
    settings: Controller, credentials: Credentials, store: Profiles, admin: AdminServer, term: Term
) -> None:
    """Keeps the tunnels keyed, until it is cancelled."""
    registry = Registry(settings.nodes, credentials, term)
    hosts = HostService(registry, credentials)
    async with AsyncExitStack() as stack:
        stack.callback(registry.stop)
        registry.resume(list(store.profiles.values()))
        admin.registry = registry
        stack.callback(setattr, admin, "registry", None)
        address = await stack.enter_async_context(_listening(settings, credentials, hosts.handler))
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        for node in registry.nodes.values():
            tasks.create_task(node.run())
        notify_systemd("READY=1")
        count = len(store.profiles)
        _log.info(
            "%s %s with %s; agents reach it on %s",
            credentials.identity,
            f"leads in term {term.number}," if term.number else "is running",
            *(f"{count:,} tunnel{'s' * (count != 1)}", address),
        )
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            hosts.disconnect_revoked()
