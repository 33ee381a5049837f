"""Copies an archive that is being written, and later brings the copy up to date."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from wireveil.common.errors import WireveilError
from wireveil.common.files import locked_directory
from wireveil.lispp.archive import head
from wireveil.lispp.archive.directory import Archive, Contents

Pieces = Iterable[tuple[str, bytes]]  # each file's name and its next bytes

_PIECE_BYTES = 1 << 20
# These never change, or only grow.
_GROWING = re.compile(r"[\w-]{1,100}\.(toml|lists|pins)")
_HEAD = re.compile(rf"[\w-]{{1,100}}\{head.SUFFIX}")


def _growing_files(archive: Archive) -> list[Path]:
    return [path for path in archive.directory.iterdir() if _GROWING.fullmatch(path.name)]


def pieces_of(archive: Archive, sizes: Mapping[str, int]) -> Pieces:
    """Heads, the journal, and then the rest, so that none names what a later one lacks."""
    if not archive.journal.exists():
        raise WireveilError(f"the archive {archive.directory} is missing or empty")
    for path in (*archive.heads(), archive.journal):
        yield from _pieces(path, -1)
    for path in _growing_files(archive):
        yield from _pieces(path, sizes.get(path.name, -1))


def _pieces(path: Path, known_size: int) -> Pieces:
    with suppress(FileNotFoundError), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        for first in range(0, size or 1, _PIECE_BYTES) if size > known_size else ():
            yield path.name, file.read(min(_PIECE_BYTES, size - first))


def update_copy(copy: Archive, fetch: Callable[[dict[str, int]], Pieces]) -> Path | None:
    """`fetch` gives the original's `pieces_of`. If it fails, the copy stays as it was.

    A copy that the original does not continue may be all that is left of its time. It is renamed,
    and its new path is returned.
    """
    draft = Archive(copy.directory.with_name(f".{copy.directory.name}.draft"))
    kept = None
    try:
        sizes = {path.name: path.stat().st_size for path in _growing_files(copy)}
        original = _receive(draft, fetch(sizes))
        if not _continues(original, copy.read()):
            original = _receive(draft, fetch({}))
            suffix = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
            kept = copy.directory.rename(f"{copy.directory}+{suffix}")
            copy.directory.mkdir(mode=0o700)
        _install(draft, original, copy)
    finally:
        shutil.rmtree(draft.directory, ignore_errors=True)
    return kept


def _receive(draft: Archive, pieces: Pieces) -> Contents:
    shutil.rmtree(draft.directory, ignore_errors=True)
    draft.directory.mkdir(mode=0o700)
    for name, group in groupby(pieces, itemgetter(0)):
        if not (name == draft.journal.name or _GROWING.fullmatch(name) or _HEAD.fullmatch(name)):
            raise WireveilError(f"it sent {name[:100]!r}, which is no file of an archive")
        with (draft.directory / name).open("xb") as file:
            os.fchmod(file.fileno(), 0o600)
            file.writelines(content for _, content in group)
            file.flush()
            os.fsync(file.fileno())
    return draft.read()


def _serial(record: object) -> int:
    return getattr(record, "serial", 0)  # Format 1 has none.


def _continues(original: Contents, copy: Contents) -> bool:
    """Whether it differs only by later records, and by those that `keys forget` has removed."""
    last, known = max(map(_serial, copy.records), default=-1), set(copy.records)
    reaches_as_far = max(map(_serial, original.records), default=-1) >= last
    return reaches_as_far and all(r in known for r in original.records if _serial(r) <= last)


def _install(draft: Archive, original: Contents, copy: Archive) -> None:
    """In the opposite order to `pieces_of`, so that a crash leaves doubt and nothing false."""
    named = copy.files_of(copy.read().records)
    ended = {path.name for path in copy.heads()} - {path.name for path in draft.heads()}
    with locked_directory(copy.directory):
        for path in (*_growing_files(draft), draft.journal, *draft.heads()):
            path.replace(copy.directory / path.name)
        for name in ended | (named - copy.files_of(original.records)):
            (copy.directory / name).unlink(missing_ok=True)
