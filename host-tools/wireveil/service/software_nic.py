"""`wireveil run`: owns the software NIC's registers, and is their only writer."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

from wireveil.common.clock import Clock
from wireveil.common.errors import InputError
from wireveil.common.json_socket import Message
from wireveil.common.signals import caught_signals
from wireveil.device.lock import lock_first_free
from wireveil.device.nic.eal import choose_cores
from wireveil.device.nic.links import LinkWatch, fence
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import NicProcess, check_installed, start_nic
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.recorder import BoxName
from wireveil.service.key_manager import KeyManager
from wireveil.service.loop import Metrics, Supervisor
from wireveil.service.scheduler import Scheduler

_log = logging.getLogger(__name__)

SIDES = ("inside", "outside")


def _side(number: int) -> str:
    return SIDES[number] if number < len(SIDES) else f"port {number}"


class _SoftwareNic:
    def __init__(
        self, key_manager: KeyManager, nic: NicProcess, links: LinkWatch, ports: Sequence[str]
    ) -> None:
        self.key_manager, self._nic, self._links, self._ports = key_manager, nic, links, ports
        self.watched = [nic.replies.fileno(), links.fileno()]
        self.scheduler = Scheduler(key_manager)

    def tick(self) -> float:
        return min(self.scheduler.tick(), self.key_manager.tick())

    def admit(self, keyring: Keyring) -> None:
        _check_ports(keyring, self._ports)
        keyring.config = keyring.config._replace(mtu=self.key_manager.keyring.config.mtu)

    def status(self) -> dict[str, Any]:
        report = self._nic.report()
        ports = [
            {"side": _side(number), "port": self._ports[number], **counters}
            for number, counters in enumerate(report["ports"])
        ]
        return {"workers": report["workers"], "ports": ports, **self.key_manager.status()}

    def check(self) -> None:
        if self._nic.has_ended():
            raise self._nic.failure()
        self._links.check()


def _check_ports(keyring: Keyring, names: Sequence[str]) -> None:
    config = keyring.config
    if config.port_count > len(names):
        raise InputError(
            f"{config.path} has {config.port_count} ports and the device {len(names)}; "
            f"start it with --port {len(names)}=PORT"
        )


def supervise(
    keyring: Keyring,
    names: Sequence[str],
    cores: list[int] | None,
    mtu: int,
    metrics: Metrics,
    box: str | None,
) -> None:
    if len(set(names)) < len(names):
        raise InputError("--inside, --outside and each --port must be different ports")
    _check_ports(keyring, names)
    check_installed()
    memory = SoftwareMemory()
    with ExitStack() as stack:
        signals = stack.enter_context(caught_signals())
        lock = stack.enter_context(closing(lock_first_free("soft")))
        ports = [prepare_port(name, number, mtu, stack) for number, name in enumerate(names)]
        fence(ports)
        links = stack.enter_context(closing(LinkWatch(ports)))
        keyring.config = keyring.config._replace(mtu=ports[1].mtu)
        name = BoxName.of(lock.name, names[0], box)
        key_manager = KeyManager(Registers(memory), keyring, Clock(), name)
        stack.callback(key_manager.close)
        nic = start_nic(memory.descriptor, ports, choose_cores(cores, ports))
        stack.callback(nic.close)
        supervisor = Supervisor(
            lock.name, _SoftwareNic(key_manager, nic, links, names), metrics, stack
        )
        _announce(supervisor.status())
        supervisor.run(signals)
    summary = key_manager.status()
    _log.info(
        "stopped after %s packets: %s translated, %s passed, %s dropped",
        *(summary[key] for key in ("read", "translated")),
        *(sum(summary[key].values()) for key in ("passed", "dropped")),
    )


def _announce(status: Message) -> None:
    ports = " and ".join("{port} ({side}, {driver})".format(**port) for port in status["ports"])
    workers = f"{status['workers']} worker{'s' * (status['workers'] != 1)}"
    _log.info("%s is running between %s, with %s", status["device"], ports, workers)
