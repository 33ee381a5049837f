"""The loop of `wireveil run`, for either kind of device. It is the device's only writer."""

import logging
import select
import signal
import socket
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Literal, Protocol

from wireveil.common.endpoint import Endpoint
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.signals import notify_systemd
from wireveil.device.module import warnings
from wireveil.keys.keyring import Keyring
from wireveil.service.control import ControlServer, absolute, request
from wireveil.service.drain import OPERATOR, Drain
from wireveil.service.fleet_membership import Membership
from wireveil.service.handover import Succession
from wireveil.service.key_manager import KeyManager
from wireveil.service.metrics import serve_metrics
from wireveil.service.reloads import Reloads
from wireveil.service.scheduler import Accepted, Scheduler

_log = logging.getLogger(__name__)


# Where to serve metrics; None is the default port on loopback.
Metrics = Endpoint | Literal["off"] | None


class LiveDevice(Protocol):
    key_manager: KeyManager
    scheduler: Scheduler
    # Descriptors that make `check` be called when they are readable.
    watched: list[int]

    # A card has neither: its links are its own, and it forwards while no `run` does.
    @property
    def drain(self) -> Drain | None: ...
    @property
    def succession(self) -> Succession | None: ...
    def tick(self) -> float: ...
    def admit(self, keyring: Keyring) -> None: ...
    def status(self) -> dict[str, Any]: ...
    def check(self) -> None: ...


class Supervisor:
    def __init__(self, name: str, device: LiveDevice, metrics: Metrics, stack: ExitStack) -> None:
        """The caller holds the device's lock."""
        self._name, self._device = name, device
        self._reloads = Reloads(device.scheduler, device.admit)
        self._fleet = Membership(device, self.status)
        stack.callback(self._fleet.close)
        self._metrics_url = None
        self._server = ControlServer(name)
        if metrics != "off":
            # Through the socket, so that the device is still touched by this thread alone.
            ask = partial(request, self._server.path, "status")
            self._metrics_url = serve_metrics(stack, name, metrics, ask)
        stack.callback(self._server.close)
        for part in device.key_manager.parts.values():
            part.serve(stack)
        self._announce_config()
        self._server.listen()

    def handle(self, message: Message) -> Message | Future[Message]:
        reloads = self._reloads
        match message["command"]:
            case "identify":
                return self._identity()
            case "dry-run":
                return self._device.scheduler.dry_run(*reloads.read(message), message.get("at"))
            case "apply" if message.get("wait", True):
                return self._once_in_force(reloads.reload(message))
            case "apply":
                said = reloads.reload_soon(message)
            case "schedule":
                said = reloads.reload(message).warnings
            case "drain" | "undrain" | "restart" | "may-take-over" | "take-over":
                return self._interrupt_service(message)
            case _:
                return self.status()
        return self.status() | {"warnings": said}

    def _interrupt_service(self, message: Message) -> Message | Future[Message]:
        drain, succession = self._device.drain, self._device.succession
        if drain is None or succession is None:
            raise InputError(
                f"this is for the software NIC; {self._name} keeps its links and goes on "
                "forwarding while `run` is stopped and started"
            )
        match message["command"]:
            case "restart":
                return succession.restart(self._name, self._identity()["config"])
            case "may-take-over":
                return succession.admit(message)
            case "take-over":
                return succession.take_over(message)
            case "drain":
                drain.hold(OPERATOR)
            case _:
                drain.release(OPERATOR)
        return self.status()

    def _identity(self) -> Message:
        return {"device": self._name, "config": self._announce_config()}

    def _announce_config(self) -> str:
        """`apply` may have put another file in force."""
        self._server.announce(config := absolute(self._device.key_manager.keyring.config.path))
        return config

    def status(self) -> Message:
        own: Message = {"metrics": self._metrics_url, "reload_error": self._reloads.error}
        own["scheduled"] = self._device.scheduler.status()
        own["fleet"] = self._fleet.status()
        return self._identity() | own | self._device.status()

    def _once_in_force(self, accepted: Accepted) -> Future[Message]:
        def answer(in_force: Future[None]) -> None:
            try:
                in_force.result()
                reply.set_result(self.status() | {"warnings": accepted.warnings})
            except (WireveilError, OSError) as error:
                reply.set_exception(error)

        reply = Future[Message]()
        accepted.in_force.add_done_callback(answer)
        return reply

    def _hang_up(self) -> None:
        with suppress(WireveilError, OSError):
            self._reloads.reload({})
            for warning in warnings(self._device.scheduler.newest):
                _log.warning("warning: %s", warning)

    def run(self, signals: socket.socket) -> None:
        """Until SIGINT or SIGTERM, or until another `run` takes over."""
        device, requests = self._device, self._server.socket.fileno()
        notify_systemd("READY=1")
        while not (device.succession and device.succession.is_due):
            notify_systemd("WATCHDOG=1")
            timeout = min(self._reloads.tick(), device.tick(), self._fleet.tick())
            self._announce_config()
            watched = [signals.fileno(), requests, *device.watched, *self._fleet.watched]
            ready, _, _ = select.select(watched, [], [], timeout)
            if signals.fileno() in ready:
                if set(signals.recv(64)) != {signal.SIGHUP}:
                    return
                self._hang_up()
            if set(ready).intersection(device.watched):
                device.check()
            if requests in ready:
                self._server.answer(self.handle)
