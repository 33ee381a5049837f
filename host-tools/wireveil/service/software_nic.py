"""`wireveil run`: owns the software NIC's registers, and is their only writer."""

import logging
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
from wireveil.device.nic.ports import prepare_port, sharing_buffers
from wireveil.device.nic.process import NicProcess, Program, check_installed, start_nic
from wireveil.device.nic.wiring import Wiring
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.recorder import BoxName
from wireveil.lispp.module import Lispp
from wireveil.service.drain import FLEET, Drain
from wireveil.service.handover import Predecessor, Succession
from wireveil.service.key_manager import KeyManager, build_ahead
from wireveil.service.loop import Metrics, Supervisor
from wireveil.service.scheduler import Scheduler

if TYPE_CHECKING:
    from wireveil.service.peers import Peers

_log = logging.getLogger(__name__)

_PEERS = "peers"  # as the holder of a drain


class _SoftwareNic:
    def __init__(
        self,
        key_manager: KeyManager,
        nic: NicProcess,
        links: LinkKeeper,
        drain: Drain,
        wiring: Wiring,
        peers: "Peers | None",
    ) -> None:
        self.key_manager, self._nic, self._links, self._wiring = key_manager, nic, links, wiring
        self._peers, self._is_behind = peers, False
        self.watched = [each.fileno() for each in (nic.replies, peers) if each]
        self.scheduler = Scheduler(key_manager)
        self.drain, self.succession = drain, Succession(wiring.names, key_manager, self.scheduler)

    def tick(self) -> float:
        self._links.check()
        self.succession.tick()
        wait = min(self.scheduler.tick(), self.key_manager.tick())
        self._links.propagate(self.key_manager.keyring.config.link.propagate)
        if self._peers:
            self._hold_for_pins(self._peers)
            has_path = self._wiring.has_path([s is LinkState.UP for s in self._links.states])
            self._peers.tick(is_in_service=has_path and not self.drain.holders)
        return wait

    def _hold_for_pins(self, peers: "Peers") -> None:
        """A site that missed a switch lacks the pins made in it, and gets them only afterwards."""
        was_behind, self._is_behind = self._is_behind, FLEET in self.drain.holders
        if self._is_behind:
            self.drain.hold(_PEERS, "it will need its peers' pins")
        elif was_behind:
            peers.fetch_again()
        elif _PEERS in self.drain.holders and not peers.is_starting:
            self.drain.release(_PEERS)

    def admit(self, keyring: Keyring) -> None:
        _check_ports(keyring, self._wiring)
        keyring.config = keyring.config._replace(mtu=self.key_manager.keyring.config.mtu)

    def status(self) -> dict[str, Any]:
        report = self._nic.report()
        ports = list(self._wiring.rows(self._links.describe(report["ports"]), report["vlans"]))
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


def _check_ports(keyring: Keyring, wiring: Wiring) -> None:
    config, count = keyring.config, wiring.ports_per_pair
    if config.port_count > count:
        raise InputError(
            f"{config.path} has {config.port_count} ports and the device {count}; "
            f"start it with --port {count}=PORT"
        )
    if config.link.propagate:
        check_can_guard()


def supervise(
    keyring: Keyring,
    wiring: Wiring,
    cores: list[int] | None,
    mtu: int,
    metrics: Metrics,
    box: str | None,
    take_over: str | None = None,
) -> None:
    """`take_over` is a running device, which forwards until this one is nearly ready."""
    _check_ports(keyring, wiring)
    check_installed()
    memory, peers = SoftwareMemory(), _peers_of(keyring)
    with ExitStack() as stack:
        signals = stack.enter_context(caught_signals())
        predecessor = Predecessor(take_over, wiring.names) if take_over else None
        # Its callbacks come last, since they tell a successor that everything is free.
        at_last, locked, offloads = (stack.enter_context(ExitStack()) for _ in range(3))
        lock = None if take_over else locked.enter_context(closing(lock_first_free("soft")))
        ports = [
            prepare_port(name, n, mtu, offloads, bring_up=False, has_vlans=wiring.is_divided(n))
            for n, name in enumerate(wiring.ports)
        ]
        fence(ports)
        pairs = [(inside.port, outside.port) for inside, outside in wiring.pairs]
        ports = sharing_buffers(ports, pairs)
        keyring.config = keyring.config._replace(mtu=min(ports[n].mtu for _, n in pairs))
        program = Program(arguments=[wiring.argument()], spare_buffers=wiring.spare_buffers)
        cores, waiting = choose_cores(cores, ports), None
        registers = Registers(memory)
        built = build_ahead(registers, keyring, predecessor.pins()) if predecessor else None
        if predecessor and not any(port.is_pci for port in ports):
            waiting = NicProcess(memory.descriptor, ports, cores, program)
            stack.callback(waiting.close)

        # From here until the ports are open, a restart loses traffic.
        states = predecessor.stop() if predecessor else []
        lock = lock or locked.enter_context(closing(DeviceLock(str(take_over))))
        links = stack.enter_context(closing(LinkKeeper(ports, pairs, states)))
        links.propagate(keyring.config.link.propagate)
        drain = Drain(wiring.ports[0], links.drain)
        name = BoxName.of(lock.name, wiring.ports[0], box)
        if peers and not predecessor:
            drain.hold(_PEERS, "it is fetching its peers' pins")
        open_ports = partial(
            start_nic,
            memory.descriptor,
            ports,
            cores,
            program,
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
        device = _SoftwareNic(key_manager, nic, links, drain, wiring, peers)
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
