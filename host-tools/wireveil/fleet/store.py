"""One fleet's keys in etcd, as `records` lays them out."""

import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar

import msgspec

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.names import check_name
from wireveil.config.model import Config
from wireveil.config.versions import Blob
from wireveil.etcd.client import Entry, Etcd, Snapshot
from wireveil.etcd.lease import Lease
from wireveil.fleet import records
from wireveil.fleet.records import BLOBS, CURRENT, LEASE_SECONDS, LIVE, LOCK, SITES, Record
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import RefusedError, Role

_Value = TypeVar("_Value")

# etcd takes requests of up to 1.5 MiB.
_PIECE_BYTES = 1 << 20


def _pieces(blob: Blob) -> dict[str, slice]:
    starts = enumerate(range(0, blob.size, _PIECE_BYTES))
    return {f"{BLOBS}{blob.digest}/{n}": slice(at, at + _PIECE_BYTES) for n, at in starts}


def site_of(box: str) -> str:
    """`box` is what follows live/ or votes/ in a key."""
    return box.partition("/")[0]


class Store:
    def __init__(self, name: str, etcd: Etcd, credentials: Credentials | None) -> None:
        self.name, self.etcd, self.credentials = name, etcd, credentials
        self._root = f"/wireveil/fleet/{name}/"
        # A command polls, and checks each signature only once.
        self._checked: dict[str, tuple[bytes, Any]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.etcd.close()

    def get(self, key: str) -> Entry | None:
        return self.etcd.get(self._root + key)

    def read(self, prefix: str, *, keys_only: bool = False, serializable: bool = False) -> Snapshot:
        entries, revision = self.etcd.read(
            self._root + prefix, keys_only=keys_only, serializable=serializable
        )
        return Snapshot({key.removeprefix(self._root): e for key, e in entries.items()}, revision)

    def change(
        self,
        puts: Mapping[str, bytes],
        deletes: Iterable[str] = (),
        unchanged: Mapping[str, int] | None = None,
        lease: int = 0,
    ) -> int:
        return self.etcd.change(
            {self._root + key: value for key, value in puts.items()},
            [self._root + key for key in deletes],
            {self._root + key: revision for key, revision in (unchanged or {}).items()},
            lease,
        )

    def wait(self, prefix: str, revision: int, seconds: float) -> None:
        self.etcd.wait(self._root + prefix, revision, seconds)

    def signed(self, key: str, value: msgspec.Struct) -> dict[str, bytes]:
        """A site's vote, report or listing, ready to put: a line of JSON, and the signature."""
        body, own = msgspec.json.encode(value), self.credentials
        return {key: body + b"\n" + (own.sign(self._statement(key, body)) if own else b"")}

    def _statement(self, key: str, body: bytes) -> bytes:
        """The key is signed too, so that a value counts under no other."""
        return f"{self._root}{key}\n".encode() + body

    def _check_author(self, prefix: str, name: str, body: bytes, signature: bytes) -> None:
        if not (own := self.credentials):
            return
        signer = own.signer_of(self._statement(prefix + name, body), signature)
        is_the_sites = (signer.role, signer.name) == (Role.SITE, site_of(name))
        if prefix != SITES:
            own.recheck(signer)
        # A listing outlasts its signer's certificate, since it says for good that a site has left.
        elif signer.role == Role.OPERATOR and not own.is_revoked(signer.serial):
            return
        if not is_the_sites:
            raise RefusedError(f"{signer} has signed it")

    def values(
        self, prefix: str, kind: type[_Value], *, serializable: bool = False
    ) -> dict[str, _Value | None]:
        """By the rest of each key. One that is forged or unreadable is None, and so still named."""
        found: dict[str, _Value | None] = {}
        for key, entry in self.read(prefix, serializable=serializable).entries.items():
            name = key.removeprefix(prefix)
            if key not in self._checked or self._checked[key][0] != entry.value:
                value, (body, _, signature) = None, entry.value.partition(b"\n")
                with suppress(RefusedError, ValueError, RecursionError):
                    self._check_author(prefix, name, body, signature)
                    value = msgspec.json.decode(body, type=kind)
                self._checked[key] = entry.value, value
            found[name] = self._checked[key][1]
        return found

    def sites(self, *, serializable: bool = False) -> dict[str, records.Site]:
        """Every one that has ever joined, whether or not it runs now."""
        found = {}
        for name, site in self.values(SITES, records.Site, serializable=serializable).items():
            with suppress(ValueError):  # No site has such a name, and it would become a path.
                found[check_name(name)] = site or records.Site()
        return found

    def put_site(self, name: str, site: records.Site) -> None:
        self.change(self.signed(SITES + name, site))

    def reports(self) -> dict[str, records.Report]:
        """Those of the live boxes."""
        return {box: each for box, each in self.values(LIVE, records.Report).items() if each}

    def claimed_reports(self) -> dict[str, records.Report]:
        """Forged ones too. It saves checking the signatures, which takes nearly all the time."""
        found = {}
        for key, entry in self.read(LIVE).entries.items():
            with suppress(ValueError, RecursionError):
                body = entry.value.partition(b"\n")[0]
                found[key.removeprefix(LIVE)] = msgspec.json.decode(body, type=records.Report)
        return found

    def open(self, content: bytes, *, proposes: bool = False) -> Record:
        """Raises WireveilError unless an operator signed it for this fleet, and we can read it."""
        records.check_signature(content, self.credentials)
        return records.unseal(content, self.name, proposes=proposes)

    def current(self) -> Record:
        if not (entry := self.get(CURRENT)):
            raise InputError(
                f"the fleet {self.name} has no version yet; publish one with `wireveil fleet push`"
            )
        try:
            return self.open(entry.value)
        except WireveilError as error:
            raise InputError(f"etcd's version is refused: {error}; push one again") from None

    def try_lock(self, lease: Lease, holder: str) -> int:
        """Returns the revision that made the lock, or 0 if another has it."""
        return self.change({LOCK: holder.encode()}, unchanged={LOCK: 0}, lease=lease.id)

    def lease(self) -> Lease:
        return Lease(self.etcd, LEASE_SECONDS)

    def upload(self, content: bytes) -> None:
        """The caller has the lock, so that nobody removes it before a version names it."""
        for key, part in _pieces(Blob.of(content)).items():
            self.change({key: zlib.compress(content[part], 1)})

    def download(self, blob: Blob) -> bytes:
        parts = []
        for key in _pieces(blob):
            with suppress(zlib.error):
                entry = self.get(key)
                parts.append(
                    zlib.decompressobj().decompress(entry.value if entry else b"", _PIECE_BYTES)
                )
        if Blob.of(content := b"".join(parts)) != blob:
            raise InputError(f"a part of it, {blob.digest[:12]}, is missing or damaged in etcd")
        return content

    def has(self, blob: Blob) -> bool:
        try:
            self.download(blob)
        except InputError:
            return False
        return True


def open_store(config: Config, *, publishes: bool = False, patience: float = 8) -> Store:
    """With the file's own certificate; or, if it `publishes`, with an operator's."""
    if not (fleet := config.fleet):
        raise InputError(f"{config.path} has no [fleet]; add one, or name another file with -c")
    credentials = None
    if name := (publishes and fleet.operator) or fleet.certificate:
        credentials = Credentials(config.file(name), Role.SITE, Role.OPERATOR, Role.LOOKUP)
        identity = credentials.identity
        if publishes and identity.role != Role.OPERATOR:
            raise config.error(
                "fleet.operator",
                f"{name} is for {identity}, and only an operator may change the fleet; name a file "
                "from `wireveil certs --operator NAME` here",
            )
        if fleet.site and not publishes and identity[:2] != (Role.SITE, fleet.site):
            raise config.error("fleet.site", f"{name} is for {identity}, not site {fleet.site}")
    return Store(str(fleet.name), Etcd(fleet.endpoints, credentials, patience), credentials)
