"""A box's record of its pins, for its next run: a header, and then their stream.

It lists open flows in clear, so it lies in the archive and is as private.
"""

import hashlib
import logging
import mmap
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from wireveil.common.clock import Clock
from wireveil.lispp.pin_stream import MAGIC, Batch, Feed, Reader, StreamError, check_magic
from wireveil.lispp.pin_table import RECORD_BYTES
from wireveil.native import lib, pointer
from wireveil_tables.pins import PIN_MAX_FLOWS

_log = logging.getLogger(__name__)

SUFFIX = ".flows"
# After MAGIC: the boot that wrote the file, and where its last whole frame ends.
_HEADER = struct.Struct(f"<{len(MAGIC)}s39sQ")
# The file is written anew when it has doubled, or is this old, so ended pins soon leave the disk.
_KEPT_SECONDS = 600
_LEAST_BYTES = 1 << 20


def path_of(archive: Path, box: str) -> Path:
    return archive / (hashlib.sha256(box.encode()).hexdigest()[:16] + SUFFIX)


def read_pins(path: Path, clock: Clock) -> Batch | None:
    """All of the record as one batch. If it cannot be trusted, logs why and returns None."""
    try:
        return _replay(path, clock)
    except FileNotFoundError:
        return None
    except OSError as error:
        problem = f"cannot be read ({error.strerror})"
    except EOFError:
        problem = "is cut short"
    except StreamError as error:
        problem = str(error)
    _log.error("%s %s, so the pins are lost, and their connections break", path, problem)
    return None


def _replay(path: Path, clock: Clock) -> Batch:
    entries = mmap.mmap(-1, PIN_MAX_FLOWS * RECORD_BYTES, mmap.MAP_PRIVATE)
    entries.madvise(mmap.MADV_DONTDUMP)
    with suppress(OSError):  # The kernel may have no huge pages.
        entries.madvise(mmap.MADV_HUGEPAGE)
    with path.open("rb") as file:
        if len(header := file.read(_HEADER.size)) < _HEADER.size:
            raise EOFError
        magic, boot, end = _HEADER.unpack(header)
        check_magic(magic)
        reader, last, reach, was_whole = Reader(file.read), None, 0, False
        try:
            while file.tell() < end:
                last = reader.next()
                count = len(last.records) // RECORD_BYTES
                used = lib.wv_pin_replay(pointer(entries), PIN_MAX_FLOWS, last.records, count)
                reach, was_whole = max(reach, used), was_whole or last.is_whole
            if file.tell() != end:
                raise StreamError("is damaged")
        except (EOFError, StreamError):
            # Nothing is synced, so a power cut may lose the last frames and keep the header.
            if not was_whole or boot.rstrip(b"\0") == clock.setting.boot.encode():
                raise
            _log.warning("warning: %s lost its newest pins when the machine stopped", path)
    if last is None or not was_whole or reach > PIN_MAX_FLOWS:
        raise StreamError("is damaged")
    return last._replace(records=memoryview(entries)[: reach * RECORD_BYTES])


class PinFile:
    """A new file is written beside the old one, a frame at a time, and then takes its name."""

    def __init__(self, path: Path, clock: Clock) -> None:
        self.path, self._clock = path, clock
        self._draft = path.with_name(path.name + ".draft")
        self.start_again()

    def start_again(self) -> None:
        self.feed = Feed()
        self._size = self._first_size = 0  # The second is 0 while it is a draft.
        self._begun_at = self._clock.now()

    @property
    def is_old(self) -> bool:
        return not 0 <= self._clock.now() - self._begun_at < _KEPT_SECONDS

    def append(self, next_frame: Callable[[Feed], bytes]) -> None:
        """Raises OSError, and then leaves no record: an outdated one would bring back old pins."""
        is_long = self._size > 2 * self._first_size + _LEAST_BYTES
        if self._first_size and (self.is_old or is_long or not self.path.exists()):
            self.start_again()
        try:
            self._write(next_frame(self.feed))
        except OSError:
            self.remove()
            raise

    def _write(self, frame: bytes) -> None:
        start = self._size or _HEADER.size
        flags = os.O_WRONLY | (0 if self._size else os.O_CREAT | os.O_TRUNC)
        descriptor = os.open(self.path if self._first_size else self._draft, flags, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.seek(start)
            file.write(frame)
            file.seek(0)
            file.write(_HEADER.pack(MAGIC, self._clock.setting.boot.encode(), start + len(frame)))
        self._size = start + len(frame)
        if self.feed.is_whole and not self._first_size:
            self._draft.replace(self.path)
            self._first_size = self._size

    def remove(self) -> None:
        self.start_again()
        for path in (self.path, self._draft):
            with suppress(OSError):
                path.unlink()
