"""A box's copy of the fleet's versions, from which it starts without etcd."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.files import put_files
from wireveil.common.reading import read_bytes
from wireveil.config.document import parse_toml
from wireveil.config.fleet import NoVersionError, key_names, split
from wireveil.config.model import Config
from wireveil.config.own_files import fleet_directory
from wireveil.config.versions import Blob, Version

_FIX = "fetch it with `wireveil fleet pull`"
# A blob that was fetched so recently may be for a version that is about to be stored.
_UNUSED_SECONDS = 600


class State(Struct, frozen=True):
    fleet: str
    runnable: tuple[Version, ...]  # the one in force, and then any that the device has accepted
    record: bytes  # the newest from etcd, as it was signed
    staged: int = 0  # a version that the site agreed to, and has not heard the outcome of


class Copy:
    def __init__(self, config: Config) -> None:
        assert config.fleet
        self.directory, self._fleet = fleet_directory(config), str(config.fleet.name)
        self.path = self.directory / "versions.json"

    def state(self) -> State:
        if not self.path.exists():
            raise NoVersionError(f"{self.directory} has no version of the fleet yet; {_FIX}")
        try:
            state = msgspec.json.decode(read_bytes(self.path, limits.DOCUMENT), type=State)
        except (ValueError, RecursionError):
            raise NoVersionError(f"{self.path} is damaged; {_FIX}") from None
        if state.fleet != self._fleet or not state.runnable:
            raise NoVersionError(f"{self.path} is not of the fleet {self._fleet}; {_FIX}")
        return state

    def store(self, runnable: Iterable[Version], record: bytes, staged: int = 0) -> None:
        self._put(
            self.path.name, msgspec.json.encode(State(self._fleet, (*runnable,), record, staged))
        )

    def _put(self, name: str, content: bytes) -> None:
        self.directory.mkdir(0o700, parents=True, exist_ok=True)
        put_files({self.directory / name: content}, 0o600)

    def read(self, blob: Blob) -> bytes:
        path = self.directory / blob.digest
        if not path.exists() or Blob.of(content := read_bytes(path, limits.FLEET_VERSION)) != blob:
            raise NoVersionError(f"{path} is missing or damaged; {_FIX}")
        return content

    def has(self, blob: Blob) -> bool:
        """If so, `tidy` leaves it for a while."""
        with suppress(NoVersionError):
            self.read(blob)
            os.utime(self.directory / blob.digest)
            return True
        return False

    def add(self, content: bytes) -> None:
        self._put(Blob.of(content).digest, content)

    def tidy(self, versions: Iterable[Version]) -> None:
        """Removes the blobs that neither those nor the stored versions need."""
        used = {blob.digest for v in (*versions, *self.state().runnable) for blob in v.blobs()}
        for path in self.directory.iterdir():
            is_unused = re.fullmatch("[0-9a-f]{64}", path.name) and path.name not in used
            if is_unused and time.time() - path.stat().st_mtime > _UNUSED_SECONDS:
                path.unlink()


def refuse_shared_keys(own: Config) -> None:
    if names := key_names(split(parse_toml(own.text))[0]):
        raise InputError(
            f"{own.path}: {', '.join(names)}: with [fleet], this comes from the fleet; move it to "
            "a file of its own, for `wireveil fleet push`"
        )
