"""`wireveil run`: owns the software NIC's registers, and is their only writer."""

import logging
import select
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from wireveil.device.keeper import Keeper
from wireveil.device.lock import lock_first_free
from wireveil.device.registers import Registers
from wireveil.device.signals import stop_signals
from wireveil.device.software import SoftwareMemory
from wireveil.errors import InputError
from wireveil.keyring import Keyring
from wireveil.nic.control import ControlServer, Message, absolute, keyring_to_apply
from wireveil.nic.ports import prepare_port
from wireveil.nic.process import NicProcess, check_installed, choose_cores, start_nic

_log = logging.getLogger(__name__)

SIDES = ("inside", "outside")


class _Requests:
    def __init__(self, name: str, keeper: Keeper, nic: NicProcess, ports: Sequence[str]) -> None:
        self._name, self._keeper, self._nic, self._ports = name, keeper, nic, ports

    def handle(self, message: Message) -> Message:
        if message["command"] == "apply":
            self._keeper.apply(keyring_to_apply(message), time.time())
            _log.info("applied %s", message["config"])
        identity = {"device": self._name, "config": absolute(self._keeper.keyring.config.path)}
        if message["command"] == "identify":
            return identity
        report = self._nic.report()
        ports = [
            {"side": side, "port": name, **counters}
            for side, name, counters in zip(SIDES, self._ports, report["ports"], strict=True)
        ]
        return {**identity, "workers": report["workers"], "ports": ports, **self._keeper.status()}


def supervise(keyring: Keyring, names: Sequence[str], cores: list[int] | None, mtu: int) -> None:
    if names[0] == names[1]:
        raise InputError("--inside and --outside must be two different ports")
    check_installed()
    memory = SoftwareMemory()
    keeper = Keeper(Registers(memory), keyring, time.time())

    with ExitStack() as stack:
        stop = stack.enter_context(stop_signals())
        lock = stack.enter_context(closing(lock_first_free("soft")))
        server = stack.enter_context(closing(ControlServer(lock.name)))
        ports = [prepare_port(name, number, mtu, stack) for number, name in enumerate(names)]
        nic = start_nic(memory.descriptor, ports, choose_cores(cores, ports))
        stack.callback(nic.close)
        requests = _Requests(lock.name, keeper, nic, names)
        server.listen()
        _announce(requests.handle({"command": "status"}))
        watched = [stop.fileno(), nic.replies.fileno(), server.socket.fileno()]
        while True:
            timeout = keeper.tick(time.time())
            ready, _, _ = select.select(watched, [], [], timeout)
            if stop.fileno() in ready:
                break
            if nic.replies.fileno() in ready and nic.has_ended():
                raise nic.failure()
            if server.socket.fileno() in ready:
                server.answer(requests.handle)
    summary = keeper.status()
    _log.info(
        "stopped after %s packets: %s translated, %s passed, %s dropped",
        *(summary[key] for key in ("read", "translated")),
        *(sum(summary[key].values()) for key in ("passed", "dropped")),
    )


def _announce(status: Message) -> None:
    ports = " and ".join("{port} ({side}, {driver})".format(**port) for port in status["ports"])
    workers = f"{status['workers']} worker{'s' * (status['workers'] != 1)}"
    _log.info("%s is running between %s, with %s", status["device"], ports, workers)
