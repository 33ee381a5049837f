"""A version of the fleet's configuration, and the whole one that it makes with a site's own."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import msgspec
import tomli_w
from msgspec import Meta, Struct

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.config.document import parse_toml
from wireveil.config.fleet import SHARED, Tables, key_names, split
from wireveil.config.lists import parse_list
from wireveil.config.prefixes import NO_PREFIXES, PrefixSet

Count = Annotated[int, Meta(ge=0, lt=1 << 40)]


class Blob(Struct, frozen=True, array_like=True):
    """Names some content, which may be larger than one value of etcd."""

    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
    size: Count

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(hashlib.sha256(content).hexdigest(), len(content))


Reader = Callable[[Blob], bytes]


class Edits(NamedTuple):
    """What `wireveil list` has done to a list. The two share no address."""

    added: PrefixSet = NO_PREFIXES
    removed: PrefixSet = NO_PREFIXES

    def then(self, later: "Edits") -> "Edits":
        added, removed = later.applied_to(self.added), (self.removed | later.removed) - later.added
        return Edits(added, removed)

    def applied_to(self, prefixes: PrefixSet) -> PrefixSet:
        return prefixes - self.removed | self.added


def _prefixes(text: bytes) -> PrefixSet:
    return parse_list(text, Path("a list of the fleet")) if text else NO_PREFIXES


class StoredList(Struct, frozen=True, omit_defaults=True):
    """A list's file as it was pushed, and the edits since. The latest are in the version itself."""

    file: Blob
    added: Blob | None = None
    removed: Blob | None = None
    just_added: str = ""
    just_removed: str = ""

    @property
    def latest(self) -> Edits:
        return Edits(_prefixes(self.just_added.encode()), _prefixes(self.just_removed.encode()))

    def pushed(self, read: Reader) -> PrefixSet:
        return _prefixes(read(self.file))

    def edits(self, read: Reader) -> Edits:
        earlier = (_prefixes(read(blob) if blob else b"") for blob in (self.added, self.removed))
        return Edits(*earlier).then(self.latest)


class Version(Struct, frozen=True):
    """It is whole by itself, so a site that was away needs none of those that it missed."""

    number: Count
    at: Count  # the Unix second at which every site switches
    learns: bool  # whether the sites learn flows until then
    made: Annotated[float, Meta(ge=0, lt=1 << 40)]  # by its author's clock
    by: str
    note: str
    push: Count  # the last version that was more than a change of lists
    push_before: Count  # the one that a rollback of that returns to, or 0
    drops_pools: Count  # the last version that had --drop-pools
    settings: Blob  # the shared keys, as JSON
    lists: dict[str, StoredList]

    def blobs(self) -> Iterator[Blob]:
        yield self.settings
        for each in self.lists.values():
            yield from filter(None, (each.file, each.added, each.removed))

    def prefixes(self, read: Reader) -> dict[str, PrefixSet]:
        return {name: s.edits(read).applied_to(s.pushed(read)) for name, s in self.lists.items()}

    def whole_text(self, read: Reader, own_text: str) -> str:
        return _whole_text(own_text, read(self.settings))

    def check_size(self) -> None:
        size = sum(blob.size for blob in set(self.blobs()))
        if self.settings.size > limits.DOCUMENT.most:
            raise InputError(limits.DOCUMENT)
        if size > limits.FLEET_VERSION.most:
            raise InputError(limits.FLEET_VERSION)


def in_force(versions: Sequence[Version]) -> Version:
    """The newest that is due. The first is, even if this host's clock is behind."""
    return next((each for each in reversed(versions) if each.at <= time.time()), versions[0])


def shared_tables(settings: bytes) -> Tables:
    try:
        shared, own = split(msgspec.json.decode(settings, type=Tables))
    except (ValueError, RecursionError):
        raise InputError("its settings are damaged") from None
    if own:
        raise InputError(f"it sets {', '.join(key_names(own))}, which only a site itself may")
    return shared


@lru_cache(maxsize=4)
def _whole_text(own_text: str, settings: bytes) -> str:
    tables = parse_toml(own_text)
    for key, value in shared_tables(settings).items():
        is_mixed = SHARED[key] and isinstance(value, dict)
        tables[key] = tables.get(key, {}) | value if is_mixed else value
    try:
        return tomli_w.dumps(tables)  # tomlkit would take seconds for a thousand pools.
    except (ValueError, TypeError, RecursionError):
        raise InputError("its settings are damaged") from None
