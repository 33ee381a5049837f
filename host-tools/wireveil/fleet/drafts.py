"""What an operator means to publish, and the checks of it that need no site."""

import os
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.reading import read_text
from wireveil.config.document import parse_toml
from wireveil.config.fleet import key_names, split
from wireveil.config.load import parse_config
from wireveil.config.model import Config
from wireveil.config.prefixes import PrefixSet
from wireveil.config.versions import Edits
from wireveil.device.module import build_bank, refuse
from wireveil.device.registers import read_control
from wireveil.device.software import SoftwareMemory
from wireveil.keys.keyring import Keyring
from wireveil.keys.seed import Seed
from wireveil.lispp.moves import Keyed

_STAND_IN_SEED = Seed.new()


class Draft(NamedTuple):
    path: Path  # for messages
    note: str
    settings: bytes
    files: Mapping[str, PrefixSet]  # each list, before any edit
    edits: Mapping[str, Edits]  # in place of the fleet's, with --reset-lists


def read_draft(path: Path) -> tuple[Draft, list[str]]:
    """Also returns the keys that it left out, so that a box's whole file can be pushed as it is.

    Only values are taken, since a comment might hold anything.
    """
    config = parse_config(read_text(path, limits.DOCUMENT), path)
    if config.fleet and not config.pools:
        raise InputError(f"{path} is a site's own file; push the one that has the pools")
    for index, pool in enumerate(config.pools):
        if pool.tweak is not None:
            raise config.error(f"pool[{index}].tweak", "it is secret, so a fleet cannot share it")
    shared, own = split(parse_toml(config.text))
    own.pop("version", None)
    if config.lists:
        shared["list"] = [{"name": str(name), "file": f"{name}.txt"} for name in config.lists]
    files = {str(name): prefixes for name, prefixes in config.lists.items()}
    draft = Draft(path, f"push {path.name}", msgspec.json.encode(shared), files, {})
    return draft, key_names(own)


class _StandIn(Keyring):
    """An operator needs none of the sites' secrets, so made-up ones take their place."""

    def read(self, key: str, name: str, sizes: Collection[int]) -> bytes:
        return _stand_in_keys.setdefault(name, os.urandom(min(sizes)))


_stand_in_keys: dict[str, bytes] = {}


def keyed(config: Config) -> Keyed:
    return Keyed(_StandIn(config, _STAND_IN_SEED), config.epoch_at(int(time.time())))


def check_room(new: Keyed) -> None:
    """Raises what any software NIC would refuse."""
    refuse(new.keyring.config, "live")
    build_bank(new.keyring, int(time.time()), read_control(SoftwareMemory()))
