"""The interface that LISPP, ESP and iBF implement, and the functions that call them all."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, ClassVar, Literal, Protocol, cast

from wireveil.common.endpoint import address_words
from wireveil.common.errors import InputError
from wireveil.common.extras import require
from wireveil.common.options import User
from wireveil.common.reading import open_to_others
from wireveil.common.times import LATEST, Epoch
from wireveil.config.load import section_types
from wireveil.config.model import Config, Section
from wireveil.config.prefixes import Network
from wireveil.device.bank import BankContents
from wireveil.device.probe import add_probe
from wireveil.device.registers import Registers
from wireveil.keys.keyring import Keyring
from wireveil_tables.registers import Control

Status = dict[str, Any]
Rows = list[dict[str, Any]]
# "unattended" is a card that `apply` configures while no `run` is managing it.
Use = Literal["offline", "live", "unattended"]


class Part(Protocol):
    """What a module keeps outside the banks, such as tables that change entry by entry."""

    def stage(self, keyring: Keyring) -> None:
        """Writes a new configuration where no packet sees it, or raises if it does not fit."""

    def mark(self, contents: BankContents) -> None:
        """Points a bank at what was last staged and not abandoned. Called for every bank."""

    def commit(self) -> None:
        """The bank that was marked is now current."""

    def abandon(self) -> None:
        """What was staged, if anything, will never be current."""

    def move_to(self, registers: Registers) -> None:
        """A firmware reload erased the part from the device. `stage` is called next."""

    def serve(self, stack: ExitStack) -> None:
        """Only under `run`: starts any server of its own, until `stack` closes."""

    def tick(self, now: float) -> float | None:
        """Only on a live device. Returns the seconds until it must be called again."""

    def status(self) -> dict[str, Any]:
        """Keys to add to the device's status."""

    def close(self) -> None: ...


class Module(Section, frozen=True):
    """A module, as one configuration sets it up. Each method is called even if it is not in use."""

    # Each is `NAME_command` in the module's `commands/NAME.py`.
    commands: ClassVar[Mapping[str, User]] = {}
    enabled_by: ClassVar[str]  # for messages

    def is_used(self, config: Config) -> bool:
        raise NotImplementedError

    def refuse(self, config: Config, use: Use) -> None:
        """Raises InputError if the configuration is valid but too weak or unfit for that use."""

    def weaknesses(self, config: Config) -> Iterable[str]:
        """Broken ciphers. Without --insecure, a live device refuses them and the rest warn."""
        return ()

    def refuse_change(self, running: Config, new: Config) -> None:
        """Raises InputError for what needs a restart."""

    def warnings(self, config: Config) -> Iterable[str]:
        """Settings that are allowed but unwise."""
        return ()

    def fill(self, contents: BankContents, keyring: Keyring, second: int) -> None:
        """Adds its records, and its keys for that Unix second."""

    def new_part(self, registers: Registers, config: Config, *, live: bool) -> Part | None:
        return None

    def summary(self, config: Config, contents: BankContents) -> Iterable[str]:
        """Lines for `check`."""
        return ()

    def status(self) -> Status:
        """Keys to add to the device's status."""
        return {}

    @staticmethod
    def show(status: Status) -> Iterable[str | Rows]:
        """Its part of a status, as lines and tables."""
        return ()


def module_types() -> list[type[Module]]:
    return cast("list[type[Module]]", section_types())


def modules_of(config: Config) -> tuple[Module, ...]:
    return cast("tuple[Module, ...]", config.sections)


def used_modules(config: Config) -> list[Module]:
    return [module for module in modules_of(config) if module.is_used(config)]


def refuse(config: Config, use: Use) -> None:
    if config.fleet and use == "live":
        require("fleet", "aetcd", "grpc")
        if not config.fleet.site:
            raise config.error("fleet.site", 'a box needs a name in its fleet; add site = "..."')
    if use != "offline" and not used_modules(config):
        *others, last = (f"no {module.enabled_by}" for module in modules_of(config))
        raise InputError(
            f"{config.path} has {', '.join(others)} and {last}, so a live device would pass "
            "every address unchanged; is the file empty, or cut short?"
        )
    for module in modules_of(config):
        module.refuse(config, use)
    for weakness in () if use == "offline" else weaknesses(config):
        raise InputError(f"{weakness}; to go on, add --insecure")


def weaknesses(config: Config) -> Iterator[str]:
    """Those that the user has not accepted."""
    for module in () if config.insecure else modules_of(config):
        yield from module.weaknesses(config)


def warnings(keyring: Keyring) -> Iterator[str]:
    for module in modules_of(keyring.config):
        yield from module.warnings(keyring.config)
    yield from filter(None, map(open_to_others, keyring.files))


def build_bank(
    keyring: Keyring,
    second: int,
    control: Control,
    frozen: Epoch | None = None,
    watched: Iterable[Network] = (),
) -> BankContents:
    """For a Unix second. Raises InputError for what the device of `control` cannot hold.

    With `frozen`, the pools have that epoch's keys in place of the second's own.
    """
    contents = BankContents(control)
    contents.watched += watched
    if epoch := frozen or keyring.config.epoch_at(second):
        contents.epoch = epoch
        contents.valid_for(*((epoch.end, LATEST) if frozen else (epoch.start, epoch.end)))
        contents.header.epoch_seconds = epoch.seconds
        contents.header.epoch_start[:] = address_words(epoch.start)[:2]
    for module in modules_of(keyring.config):
        module.fill(contents, keyring, second)
    contents.header.open = 1
    add_probe(contents)
    return contents


def add_parts(parts: dict[type, Part], registers: Registers, config: Config, live: bool) -> None:
    """Adds the parts that the configuration needs and `parts` lacks."""
    for module in used_modules(config):
        if type(module) not in parts and (part := module.new_part(registers, config, live=live)):
            parts[type(module)] = part
