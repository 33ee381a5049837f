"""iBF as a module."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from wireveil.common.options import User
from wireveil.config.model import Config, Problem, SecretReader
from wireveil.device.bank import BankContents
from wireveil.device.module import Module, Status
from wireveil.ibf.config import Ibf
from wireveil.keys.keyring import AES_KEY_BYTES, Keyring


class IbfModule(Module, frozen=True):
    commands: ClassVar[Mapping[str, User]] = {"ibf": User.RESEARCHER}
    enabled_by: ClassVar[str] = "[ibf]"

    ibf: Ibf | None = None

    @property
    def port_count(self) -> int:
        return self.ibf.ports if self.ibf else 2

    def is_used(self, config: Config) -> bool:
        return self.ibf is not None

    def problems(self, config: Config) -> Iterator[Problem]:
        if self.ibf:
            yield from ((f"ibf.{key}", problem) for key, problem in self.ibf.problems())

    def own_files(self, config: Config) -> Iterator[str | None]:
        yield self.ibf.seed_file or self.ibf.key_file if self.ibf else None

    def read_secrets(self, config: Config, reader: SecretReader) -> bytes | None:
        if self.ibf and self.ibf.seed_file:
            return reader.read_root("ibf.seed_file", self.ibf.seed_file)
        if self.ibf:
            return reader.read("ibf.key_file", self.ibf.key_file or "", AES_KEY_BYTES)
        return None

    def weaknesses(self, config: Config) -> Iterator[str]:
        if self.ibf and self.ibf.function == "moustique":
            yield "Moustique is broken"

    def warnings(self, config: Config) -> Iterator[str]:
        yield from self.ibf.warnings() if self.ibf else ()

    def fill(self, contents: BankContents, keyring: Keyring, second: int) -> None:
        if self.ibf:
            from wireveil.ibf.bank import add_node

            add_node(contents, keyring.config, self.ibf, keyring.secrets[IbfModule], second)

    def summary(self, config: Config, contents: BankContents) -> list[str]:
        return [str(self.ibf)] if self.ibf else []

    def status(self) -> Status:
        return {"ibf": self.ibf and self.ibf.status()}

    @staticmethod
    def show(status: Status) -> list[str]:
        return [status["ibf"]["summary"]] if status.get("ibf") else []


MODULE = IbfModule
