"""The profiles of several controllers, in etcd. It holds no key.

Each profile is stored as its file's text. Any holder of a certificate may be able to write to etcd,
and a profile decides who reaches which network. So each change also writes a seal: a serial number,
and a controller's signature over that and all the profiles.
"""

import hashlib
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import PurePosixPath

from wireveil.common.errors import InputError
from wireveil.common.names import printable
from wireveil.esp.control.controller.election import ElectedTerm, Keys
from wireveil.esp.control.controller.profiles import Profiles
from wireveil.esp.control.controller.term import DeposedError
from wireveil.esp.control.profile import Profile
from wireveil.esp.control.profile_text import ProfileText
from wireveil.etcd.client import MOST_OPERATIONS, Etcd
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import RefusedError, Role

# etcd takes 1.5 MiB in a request.
_BATCH_BYTES = 1 << 20
# A profile whose suffix changes takes two operations, and the seal takes one.
_BATCH_PROFILES = (MOST_OPERATIONS - 1) // 2


class NotImportedError(InputError):
    """An empty etcd must never be taken to mean that every tunnel is to be deleted."""


def _name_of(text: ProfileText) -> str:
    return PurePosixPath(text.path).stem


def _batches(texts: Sequence[ProfileText]) -> Iterator[list[ProfileText]]:
    """At least one, so that even an empty import is sealed."""
    batch: list[ProfileText] = []
    size = 0
    for text in texts:
        size += (own := len(text.text.encode()))
        if size > _BATCH_BYTES or len(batch) == _BATCH_PROFILES:
            yield batch
            batch, size = [], own
        batch.append(text)
    yield batch


class EtcdStore(Profiles):
    """Its calls block, and may come from any thread."""

    def __init__(
        self,
        etcd: Etcd,
        keys: Keys,
        credentials: Credentials,
        nodes: Collection[str],
        *,
        insecure: bool,
    ) -> None:
        super().__init__(nodes, insecure=insecure)
        self._etcd, self._keys, self._credentials = etcd, keys, credentials
        self.texts: dict[str, ProfileText] = {}  # by name; each path is a key in etcd
        self._term: ElectedTerm | None = None  # with none, it writes for an operator's command
        self._serial = self._sealed_at = 0
        self._lock = threading.RLock()

    def _sealed(self, serial: int, texts: Mapping[str, ProfileText]) -> bytes:
        digest = hashlib.sha256()
        for path, text in sorted(texts.values()):
            digest.update(f"{len(path)} {len(text)} {path}{text}".encode(errors="replace"))
        return f"tunnel profiles {self._keys.all} {serial} {digest.hexdigest()}".encode()

    def _serial_in(self, seal: bytes, texts: Mapping[str, ProfileText]) -> int:
        number, _, signature = seal.partition(b"\n")
        try:
            if not (number.isdigit() and len(number) < 20):
                raise RefusedError("the seal is missing or damaged")
            self._credentials.verify(self._sealed(int(number), texts), signature, Role.CONTROLLER)
            if int(number) < self._serial:
                raise RefusedError("they are older than ones seen before")
        except RefusedError as error:
            where = f"the profiles in etcd, under {self._keys.all},"
            raise InputError(f"{where} are refused: {error}") from None
        return int(number)

    def is_current(self) -> bool:
        seal = self._etcd.get(self._keys.seal)
        return bool(seal and seal.modified == self._sealed_at)

    def reload(self) -> None:
        """If it raises, nothing has changed."""
        with self._lock:
            if self.is_current():
                return
            entries = self._etcd.read(self._keys.all).entries
            stored = [
                ProfileText(printable(key), entry.value.decode(errors="replace"))
                for key, entry in entries.items()
                if key.startswith(self._keys.profiles)
            ]
            texts, seal = {_name_of(text): text for text in stored}, entries.get(self._keys.seal)
            if not (seal or texts or self._serial):
                raise NotImportedError(
                    f"etcd has no profiles under {self._keys.all} yet; "
                    "give it a folder of them, or an empty one, with `wireveil tunnel import`"
                )
            serial = self._serial_in(seal.value if seal else b"", texts)
            gone = self.texts.keys() - texts.keys()
            changed = [text for name, text in texts.items() if self.texts.get(name) != text]
            self._adopt(texts, self._check(changed, gone), gone)
            self._serial, self._sealed_at = serial, seal.modified if seal else 0

    def _adopt(
        self, texts: dict[str, ProfileText], profiles: Sequence[Profile], gone: Collection[str]
    ) -> None:
        for name in gone:
            self._forget(name)
        for profile in profiles:
            self._enter(profile)
        self.texts = texts

    def _commit(
        self, added: Sequence[ProfileText], profiles: Sequence[Profile], gone: Collection[str]
    ) -> bool:
        """One transaction. Returns False, having reloaded, if another has written meanwhile."""
        keys, term, texts = self._keys, self._term, self.texts.copy()
        old_keys = {
            texts.pop(name).path for name in (*gone, *map(_name_of, added)) if name in texts
        }
        puts = {}
        for text in added:
            key = keys.profiles + _name_of(text) + PurePosixPath(text.path).suffix.lower()
            texts[_name_of(text)], puts[key] = ProfileText(key, text.text), text.text.encode()
        serial = self._serial + 1
        seal = b"%d\n" % serial + self._credentials.sign(self._sealed(serial, texts))
        if term and term.is_over:
            raise DeposedError
        unchanged = {keys.seal: self._sealed_at} | (term.fence if term else {})
        revision = self._etcd.change({keys.seal: seal} | puts, old_keys - puts.keys(), unchanged)
        if revision:
            self._adopt(texts, profiles, gone)
            self._serial, self._sealed_at = serial, revision
            return True
        if term:
            term.confirm()
        self.reload()
        return False

    def lead(self, term: ElectedTerm) -> None:
        """Seals the profiles afresh, so that they outlive the last leader's certificate."""
        with self._lock:
            self._term = term
            while not self._commit((), (), ()):
                pass

    def _admit(self, texts: Sequence[ProfileText], *, replace: bool) -> list[Profile]:
        profiles = self._check(texts)
        for text, profile in zip(texts, profiles, strict=True):
            if not replace and self.profiles.get(profile.name, profile) != profile:
                raise self._name_is_taken(text, profile)
        return profiles

    def add(
        self, texts: Sequence[ProfileText], *, replace: bool = False, may_be_first: bool = False
    ) -> None:
        """Each batch is checked again, so that etcd holds a valid set wherever this stops."""
        with self._lock:
            try:
                self.reload()
            except NotImportedError:
                if not may_be_first:
                    raise
            self._admit(texts, replace=replace)
            # Replacements go first, since they may give up traffic that a new tunnel takes.
            for batch in _batches(sorted(texts, key=lambda t: _name_of(t) not in self.profiles)):
                while not self._commit(batch, self._admit(batch, replace=replace), ()):
                    pass

    def remove(self, names: Sequence[str]) -> None:
        with self._lock:
            self.reload()
            self._check_known(names)
            rest = iter(set(names))
            while batch := list(islice(rest, MOST_OPERATIONS - 1)):
                while not self._commit((), (), batch):
                    pass
