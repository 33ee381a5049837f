"""`wireveil run`: owns the software NIC's registers, and is their only writer."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any

from wireveil.common.clock import Clock
from wireveil.common.errors import InputError
from wireveil.common.json_socket import Message
from wireveil.common.signals import caught_signals
from wireveil.device.lock import DeviceLock, lock_first_free
from wireveil.device.nic.eal import choose_cores
from wireveil.device.nic.link_guard import check_can_guard
from wireveil.device.nic.link_keeper import LinkKeeper, LinkState
from wireveil.device.nic.links import fence
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import NicProcess, check_installed, start_nic
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.recorder import BoxName
from wireveil.lispp.module import Lispp
from wireveil.service.drain import Drain
from wireveil.service.handover import Predecessor, Succession
from wireveil.service.key_manager import KeyManager, build_ahead
from wireveil.service.loop import Metrics, Supervisor
from wireveil.service.scheduler import Scheduler

if TYPE_CHECKING:
    from wireveil.service.peers import Peers

_log = logging.getLogger(__name__)

SIDES = ("inside", "outside")
_PEERS = "peers"  # as the holder of a drain


def _side(number: int) -> str:
    return SIDES[number] if number < len(SIDES) else f"port {number}"


class _SoftwareNic:
    def __init__(
        self,
        key_manager: KeyManager,
        nic: NicProcess,
        links: LinkKeeper,
        drain: Drain,
        ports: Sequence[str],
        peers: "Peers | None",
    ) -> None:
        self.key_manager, self._nic, self._links, self._ports = key_manager, nic, links, ports
        self._peers = peers
        self.watched = [each.fileno() for each in (nic.replies, peers) if each]
        self.scheduler = Scheduler(key_manager)
        self.drain, self.succession = drain, Succession(ports, self.scheduler.status)

    def tick(self) -> float:
        self._links.check()
        self.succession.tick()
        wait = min(self.scheduler.tick(), self.key_manager.tick())
        self._links.propagate(self.key_manager.keyring.config.link.propagate)
        if self._peers:
            if _PEERS in self.drain.holders and not self._peers.is_starting:
                self.drain.release(_PEERS)
            are_up = all(state is LinkState.UP for state in self._links.states)
            self._peers.tick(is_in_service=are_up and not self.drain.holders)
        return wait

    def admit(self, keyring: Keyring) -> None:
        _check_ports(keyring, self._ports)
        keyring.config = keyring.config._replace(mtu=self.key_manager.keyring.config.mtu)

    def status(self) -> dict[str, Any]:
        report = self._nic.report()
        ports = [
            {"side": _side(number), "port": self._ports[number], **row}
            for number, row in enumerate(self._links.describe(report["ports"]))
        ]
        own = {"workers": report["workers"], "ports": ports, "drained": self.drain.holders}
        own |= self._peers.status() if self._peers else {"failover_safe": None, "peers": []}
        return own | self.key_manager.status()

    def check(self) -> None:
        if self._nic.has_ended():
            raise self._nic.failure()
        if self._peers:
            self._peers.work()


def _peers_of(keyring: Keyring) -> "Peers | None":
    if not (table := keyring.config.section(Lispp).peers):
        return None
    from wireveil.service.peers import Peers  # TLS is slow to import.

    return Peers(keyring.config, table)


def _check_ports(keyring: Keyring, names: Sequence[str]) -> None:
    config = keyring.config
    if config.port_count > len(names):
        raise InputError(
            f"{config.path} has {config.port_count} ports and the device {len(names)}; "
            f"start it with --port {len(names)}=PORT"
        )
    if config.link.propagate:
        check_can_guard()


def supervise(
    keyring: Keyring,
    names: Sequence[str],
    cores: list[int] | None,
    mtu: int,
    metrics: Metrics,
    box: str | None,
    take_over: str | None = None,
) -> None:
    """`take_over` is a running device, which forwards until this one is nearly ready."""
    if len(set(names)) < len(names):
        raise InputError("--inside, --outside and each --port must be different ports")
    _check_ports(keyring, names)
    check_installed()
    memory, peers = SoftwareMemory(), _peers_of(keyring)
    with ExitStack() as stack:
        signals = stack.enter_context(caught_signals())
        predecessor = Predecessor(take_over, names) if take_over else None
        # Its callbacks come last, since they tell a successor that everything is free.
        at_last, offloads = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        ports = [
            prepare_port(name, number, mtu, offloads, bring_up=False)
            for number, name in enumerate(names)
        ]
        fence(ports)
        keyring.config = keyring.config._replace(mtu=ports[1].mtu)
        cores, waiting = choose_cores(cores, ports), None
        registers = Registers(memory)
        built = build_ahead(registers, keyring, predecessor.pins()) if predecessor else None
        if predecessor and not any(port.is_pci for port in ports):
            waiting = stack.enter_context(closing(NicProcess(memory.descriptor, ports, cores)))

        # From here until the ports are open, a restart loses traffic.
        states = predecessor.stop() if predecessor else []
        lock = DeviceLock(take_over) if take_over else lock_first_free("soft")
        stack.callback(lock.close)
        links = stack.enter_context(closing(LinkKeeper(ports, [(0, 1)], states)))
        links.propagate(keyring.config.link.propagate)
        drain = Drain(names, links.drain)
        name = BoxName.of(lock.name, names[0], box)
        if peers and not predecessor:
            drain.hold(_PEERS, "it is fetching its peers' pins")
        open_ports = partial(
            start_nic,
            memory.descriptor,
            ports,
            cores,
            waiting=waiting,
            before_opening=links.raise_links,
        )
        with ThreadPoolExecutor(1) as thread:
            # In a restart they open while the pins come back. A device drops all until it is keyed.
            opened = thread.submit(open_ports).result if waiting else open_ports
            key_manager = KeyManager(registers, keyring, Clock(), name, built=built)
            stack.callback(key_manager.close)
            del built  # It holds keys.
            nic = opened()
        stack.callback(nic.close)

        links.start(nic)
        if peers:
            peers.start(key_manager, stack)
        device = _SoftwareNic(key_manager, nic, links, drain, names, peers)
        at_last.callback(lambda: device.succession.finish(links.states))
        # The links go down first, so that routing moves while the rest stops.
        with closing(links):
            supervisor = Supervisor(lock.name, device, metrics, stack)
            _announce(supervisor.status())
            supervisor.run(signals)
            if device.succession.is_due:
                links.let_go()
                offloads.pop_all()  # Turning them on again would reset a NIC.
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
