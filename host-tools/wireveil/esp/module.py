"""ESP as a module. It imports its tables only for a configuration that has tunnels."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from wireveil.common.errors import InputError
from wireveil.common.options import User
from wireveil.config.model import Config, SecretReader
from wireveil.device.bank import BankContents
from wireveil.device.module import Module, Part, Rows, Status, Use
from wireveil.device.registers import Registers
from wireveil.esp.config import Tunnels
from wireveil.esp.suites import SUITES

_SA_COLUMNS = ("spi", "direction", "dst", "suite", "packets", "refused", "limit")


class Esp(Tunnels, Module, frozen=True):
    commands: ClassVar[Mapping[str, User]] = dict.fromkeys(
        ("controller", "tunnel", "agent"), User.TUNNELS
    )
    enabled_by: ClassVar[str] = "tunnel"

    def is_used(self, config: Config) -> bool:
        return bool(self.p4runtime or self.policies or self.sas or self.routes)

    def own_files(self, config: Config) -> Iterator[str | None]:
        yield from (sa.key_file for sa in self.sas)
        yield from (table.certificate for table in (self.p4runtime, self.controller) if table)
        yield from (self.state_file(config), f"{self.state_file(config)}-wal")

    def read_secrets(self, config: Config, reader: SecretReader) -> object:
        if not self.is_used(config):
            return None
        from wireveil.esp.file import FileTunnels

        return FileTunnels(config, reader.read)

    def refuse(self, config: Config, use: Use) -> None:
        if use == "unattended" and self.is_used(config):
            raise InputError("tunnels need a running host; start `wireveil run` with this --device")
        for index, sa in enumerate(() if config.insecure else self.sas):
            if weakness := SUITES[sa.suite].weakness:
                fix = 'use "aes-gcm", or to go on, add --insecure'
                problem = f'"{sa.suite}" is unsafe: {weakness}; {fix}'
                raise config.error(f"sa[{index}].suite", problem)
            if sa.replay_window == 0:
                problem = "0 accepts replays; remove it, or to go on, add --insecure"
                raise config.error(f"sa[{index}].replay_window", problem)

    def refuse_change(self, running: Config, new: Config) -> None:
        if self.p4runtime != running.section(Tunnels).p4runtime:
            raise new.error("p4runtime", "it cannot change while the device runs; restart")

    def warnings(self, config: Config) -> Iterator[str]:
        named = {spi for policy in self.policies for spi in (policy.out_spi, policy.in_spi)}
        key_files: dict[str, int] = {}
        for index, sa in enumerate(self.sas):
            if sa.spi not in named:
                yield f"no policy names sa[{index}], SPI {sa.spi:#x}, so it is not used"
            if sa.key_file and (first := key_files.setdefault(sa.key_file, index)) != index:
                yield f"sa[{first}] and sa[{index}] share {sa.key_file}; give each SA its own key"
        for suite in {sa.suite: None for sa in self.sas}:
            if weakness := SUITES[suite].weakness:
                yield f'the suite "{suite}" is in use, and {weakness}'
        for index, policy in enumerate(self.policies):
            if policy.out_spi is not None and policy.out_spi == policy.in_spi:
                yield f"policy[{index}] has one SA for both ways, so its packets can be reflected"

    def new_part(self, registers: Registers, config: Config, *, live: bool) -> Part:
        from wireveil.esp.part import EspPart

        return EspPart(registers, config, live)

    def summary(self, config: Config, contents: BankContents) -> Iterator[str]:
        if self.is_used(config):
            routes = f"routes {len(self.routes):,}" if self.routes else "no routes"
            yield f"tunnels: policies {len(self.policies):,}, SAs {len(self.sas):,}, {routes}"

    @staticmethod
    def show(status: Status) -> Iterator[str | Rows]:
        if esp := status.get("esp"):
            yield (
                "tunnels ({engine}): policies {policies:,}, outbound SAs {outbound_sas:,}, "
                "inbound SAs {inbound_sas:,}, routes {routes:,}".format(**esp)
            )
            yield [{name: sa[name] for name in _SA_COLUMNS} for sa in esp["sas"]]


MODULE = Esp
