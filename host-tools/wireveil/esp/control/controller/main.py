"""Starts the controller's parts, and stops them. Stopping leaves every tunnel as it is."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing

import grpc

from wireveil.common import limits
from wireveil.common.signals import notify_systemd
from wireveil.config.model import Config
from wireveil.device.lock import DeviceLock, own_directory
from wireveil.esp.config import Tunnels
from wireveil.esp.control.admin import controller_name, socket_in
from wireveil.esp.control.controller.admin_server import AdminServer
from wireveil.esp.control.controller.hosts import HostService
from wireveil.esp.control.controller.registry import Registry
from wireveil.esp.control.controller.store import Store
from wireveil.esp.control.grpc_tls import RECHECK_SECONDS, SERVER_OPTIONS, listen
from wireveil.esp.control.lifetime import run_until_signal
from wireveil.esp.control.profile_text import ProfileText
from wireveil.esp.control_config import Controller
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role

_log = logging.getLogger(__name__)


def run_controller(config: Config, new: Sequence[ProfileText], *, insecure: bool) -> None:
    if not (settings := config.section(Tunnels).controller):
        raise config.error(
            "controller", "it is missing; add [controller], with certificate and nodes"
        )
    if not settings.nodes:
        raise config.error(
            "controller.nodes", 'add it, with a line such as west = "192.0.2.1:9559"'
        )
    credentials = Credentials(config.file(settings.certificate), Role.CONTROLLER)
    lock = DeviceLock(controller_name(config.path), f"another controller is running {config.path}")
    with closing(lock):
        store = Store(config.file(settings.profiles), settings.nodes, insecure=insecure)
        store.add(new)
        run_until_signal(_serve(config, settings, credentials, store))
    _log.info("stopped; tunnels stay as they are")


async def _serve(
    config: Config, settings: Controller, credentials: Credentials, store: Store
) -> None:
    registry = Registry(settings.nodes, credentials)
    hosts = HostService(registry, credentials)
    async with AsyncExitStack() as stack:
        server = grpc.aio.server(handlers=[hosts.handler], options=SERVER_OPTIONS)
        address = listen(server, settings.listen, credentials)
        stack.callback(registry.stop)
        registry.resume(store.profiles.values())
        await server.start()
        stack.push_async_callback(server.stop, None)

        path = socket_in(own_directory(), config.path)
        admin_server = AdminServer(registry, store)
        admin = await asyncio.start_unix_server(
            admin_server.answer, path, limit=limits.ADMIN_REQUEST.most
        )
        path.chmod(0o600)
        stack.callback(path.unlink, missing_ok=True)
        stack.callback(admin.close)

        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        for node in registry.nodes.values():
            tasks.create_task(node.run())
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, lambda: tasks.create_task(admin_server.reload()))
        stack.callback(loop.add_signal_handler, signal.SIGHUP, lambda: None)
        notify_systemd("READY=1")
        count = len(store.profiles)
        _log.info(
            "%s is running with %s; agents reach it on %s",
            *(credentials.identity, f"{count:,} tunnel{'s' * (count != 1)}", address),
        )
        while True:
            await asyncio.sleep(RECHECK_SECONDS)
            hosts.disconnect_revoked()
