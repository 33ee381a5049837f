"""The versions that etcd keeps, and the removal of old ones."""

import math
import time
from contextlib import suppress
from itertools import islice

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.times import format_time
from wireveil.config.versions import Blob, Version
from wireveil.etcd.client import MOST_OPERATIONS
from wireveil.fleet.records import BLOBS, HISTORY, LOCK, unseal
from wireveil.fleet.store import Store
from wireveil.pki.identity import ExpiredError

# Of pushes, and as many changes of lists.
KEPT_VERSIONS = 100
# Half of etcd's usual quota, before compression.
_KEPT_BYTES = 1 << 30


def key_of(number: int) -> str:
    return f"{HISTORY}{number:012}"


def _open(store: Store, content: bytes) -> Version:
    """Its author's certificate may have expired since, which is no fault of the version."""
    try:
        return store.open(content).newest
    except ExpiredError:
        return unseal(content, store.name).newest


def rows(store: Store) -> list[Message]:
    """The newest first."""
    found, now, next_at = [], time.time(), math.inf
    for key, entry in reversed(store.read(HISTORY).entries.items()):
        try:
            each = _open(store, entry.value)
        except WireveilError as error:
            digits = key.removeprefix(HISTORY)[:12]
            number = int(digits) if digits.isdecimal() else None
            found.append(
                {"version": number, "state": "refused", "at": None, "by": None, "what": str(error)}
            )
            continue
        if each.at >= next_at:
            state = "replaced"  # before its second came
        else:
            state = "scheduled" if each.at > now else "in force" if next_at > now else "past"
        next_at, at = min(next_at, each.at), format_time(each.at)
        found.append(
            {"version": each.number, "state": state, "at": at, "by": each.by, "what": each.note}
        )
    return found


def version(store: Store, number: int) -> Version:
    if not (entry := store.get(key_of(number))):
        raise InputError(f"there is no version {number}; `wireveil fleet history` lists those kept")
    try:
        found = _open(store, entry.value)
    except WireveilError as error:
        raise InputError(f"version {number} is refused: {error}") from None
    if found.number != number:
        raise InputError(f"version {number} is refused: etcd has {found.number} in its place")
    return found


def tidy(store: Store, lock: int, needed: list[Version]) -> None:
    """Removes old versions, and the blobs that no other names. The caller has the lock."""
    blobs: set[Blob] = {blob for each in needed for blob in each.blobs()}
    counts, size, unwanted = {True: 0, False: 0}, 0, []
    for key, entry in reversed(store.read(HISTORY).entries.items()):
        with suppress(InputError):  # What cannot be read stays, as evidence.
            old = unseal(entry.value, store.name).newest
            counts[is_push := old.push == old.number] += 1
            more = sum(blob.size for blob in set(old.blobs()) - blobs)
            if counts[is_push] > KEPT_VERSIONS or size + more > _KEPT_BYTES:
                unwanted.append(key)
            else:
                size += more
                blobs.update(old.blobs())
    folders = {key.rpartition("/")[0] + "/" for key in store.read(BLOBS, keys_only=True).entries}
    keys = iter([*unwanted, *folders - {f"{BLOBS}{blob.digest}/" for blob in blobs} - {BLOBS}])
    while some := list(islice(keys, MOST_OPERATIONS)):
        store.change({}, some, {LOCK: lock})
