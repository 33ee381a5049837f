"""The tunnel tables as a part of a device, for `run`, `apply`, `status` and `rewrite`."""

import logging
from contextlib import ExitStack
from typing import Any

from msgspec import structs

from wireveil.common.errors import InputError, WireveilError
from wireveil.config.model import Config
from wireveil.device.bank import BankContents
from wireveil.device.registers import Registers
from wireveil.esp.config import Tunnels
from wireveil.esp.control import require_extra
from wireveil.esp.file import FileTunnels, endpoint_check
from wireveil.esp.ledger import Ledger
from wireveil.esp.records import Entry, InboundSa, OutboundSa, Owner, Policy, Route
from wireveil.esp.tables import Tables
from wireveil.keys.keyring import Keyring
from wireveil_tables.registers import Feature

_log = logging.getLogger(__name__)

# Half of a hand-keyed SA's reserved sequence numbers last longer than this, at 80 Mpps.
_TICK_SECONDS = 0.1
_HOUSEKEEPING_SECONDS = 1.0
MAX_LISTED_SAS = 1000
_OWNERS: tuple[Owner, ...] = ("file", "controller")
_COUNTED: dict[str, type[Entry]] = {
    "policies": Policy,
    "outbound_sas": OutboundSa,
    "inbound_sas": InboundSa,
    "routes": Route,
}


class EspPart:
    """`tables` stays the same object for the part's life."""

    def __init__(self, registers: Registers, config: Config, live: bool) -> None:
        if Feature.ESP not in Feature(registers.control.features):
            raise InputError("the device's firmware has no ESP module; build it with MODULES=esp")
        self._registers, self._config = registers, config
        self._state_file = config.section(Tunnels).state_file(config)
        self._ledger = Ledger(config.file(self._state_file)) if live else None
        self.tables = Tables(registers.memory, ledger=self._ledger, insecure=config.insecure)
        self._edition = 0
        self._staged: tuple[Config, int] | None = None
        self._housekept_at = 0.0
        self._last_error = ""

    def stage(self, keyring: Keyring) -> None:
        config = keyring.config
        tunnels = config.section(Tunnels)
        if tunnels.state_file(config) != self._state_file and self._ledger:
            raise config.error("esp.state_file", "it cannot change while the device runs; restart")
        if self._config.section(Tunnels).p4runtime and not tunnels.p4runtime:
            raise InputError(f"{config.path}: to do without the controller, restart the device")
        check_endpoint = endpoint_check(config)
        ends = {sa.src for sa in self.tables.entries(OutboundSa)}
        for address in ends | {sa.dst for sa in self.tables.entries(InboundSa)}:
            if problem := check_endpoint(address):
                raise config.error("pool", f"the controller's tunnel endpoint {problem}")
        wanted: FileTunnels | None = keyring.secrets[type(tunnels)]
        file, settings = wanted or FileTunnels(config, keyring.read), tunnels.settings
        self.tables.stage_file(file, structs.replace(settings, mtu=settings.mtu or config.mtu))
        self._staged = config, file.edition if wanted else 0
        if tunnels.p4runtime:
            self.tables.expect_controller()

    def mark(self, contents: BankContents) -> None:
        contents.header.esp = self._staged[1] if self._staged else self._edition
        if contents.header.esp:
            contents.header.modules |= Feature.ESP

    def commit(self) -> None:
        if self._staged:
            (self._config, self._edition), self._staged = self._staged, None
            self.tables.check_endpoint = endpoint_check(self._config)
            self.tables.commit_file()

    def abandon(self) -> None:
        # A change can fail after the device has already switched banks.
        if self._staged and self._registers.header().esp == self._staged[1] != self._edition:
            self.commit()
        self._staged = None
        self.tables.abandon_file()

    def move_to(self, registers: Registers) -> None:
        self._registers, self._staged = registers, None
        self.tables.start_again(registers.memory)

    def serve(self, stack: ExitStack) -> None:
        if settings := self._config.section(Tunnels).p4runtime:
            require_extra()
            from wireveil.esp.control.p4runtime.server import P4RuntimeServer
            from wireveil.pki.credentials import Credentials
            from wireveil.pki.identity import Role

            credentials = Credentials(self._config.file(settings.certificate), Role.NODE)
            server = P4RuntimeServer(self.tables, credentials, settings.listen)
            stack.callback(server.close)
            _log.info("%s serves P4Runtime on %s", credentials.identity, server.address)

    def tick(self, now: float) -> float:
        try:
            for event in self.tables.poll_events("file"):
                _log.warning(
                    "SA %#x is at its %s limit, after %s packets; give it a new key",
                    *(event.sa.spi, event.limit, event.packets),
                )
            if abs(now - self._housekept_at) >= _HOUSEKEEPING_SECONDS:
                self._housekept_at = now
                self.tables.housekeep()
                self._last_error = ""
        except WireveilError as error:
            # A full disk stops hand-keyed SAs when their reserve runs out, but nothing else.
            if str(error) != self._last_error:
                _log.warning("%s", error)
            self._last_error = str(error)
        return _TICK_SECONDS

    def status(self) -> dict[str, Any]:
        tables = self.tables
        counts = {
            name: sum(tables.count(kind, owner) for owner in _OWNERS)
            for name, kind in _COUNTED.items()
        }
        sas = [
            {
                "spi": f"{sa.spi:#x}",
                "direction": "out" if isinstance(sa, OutboundSa) else "in",
                "owner": owner,
                "src": str(sa.src),
                "dst": str(sa.dst),
                "suite": sa.suite,
                "packets": counters.packets,
                "bytes": counters.bytes,
                "refused": counters.refused,
                "sequence": counters.sequence,
                "limit": "hard"
                if counters.hard_reached
                else "soft"
                if counters.soft_reached
                else "",
            }
            for owner in _OWNERS
            for sa, counters in tables.all_counters(owner, MAX_LISTED_SAS)
        ]
        return {"esp": {"engine": tables.engine, **counts, "sas": sas[:MAX_LISTED_SAS]}}

    def close(self) -> None:
        try:
            self.tables.close()
        except WireveilError as error:
            _log.warning("hand-keyed SAs will resume from their last marks: %s", error)
