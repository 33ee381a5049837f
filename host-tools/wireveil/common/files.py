"""Atomic file writes, and logs that grow only by complete records."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from wireveil.common.errors import InputError, naming

_TAIL_BYTES = 1 << 16


@contextmanager
def locked_directory(path: Path) -> Iterator[int]:
    """Locks out other writers, and fsyncs the directory on exit."""
    directory = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)
        yield directory
        os.fsync(directory)
    finally:
        os.close(directory)


@contextmanager
def _draft(path: Path, content: bytes, mode: int) -> Iterator[Path]:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".draft")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            draft.write(content)
            draft.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def create_file(path: Path, content: bytes, mode: int) -> None:
    """Raises FileExistsError rather than overwrite, even in a race."""
    with naming(path), locked_directory(path.parent), _draft(path, content, mode) as draft:
        os.link(draft, path)


def put_files(contents: Mapping[Path, bytes], mode: int) -> None:
    """Creates or replaces files. A full disk changes none, and a crash leaves none partial."""
    with ExitStack() as stack:
        for folder in {path.parent for path in contents}:
            stack.enter_context(locked_directory(folder))
        drafts = {}
        for path, content in contents.items():
            with naming(path):
                drafts[path] = stack.enter_context(_draft(path, content, mode))
        for path, draft in drafts.items():
            draft.replace(path)


def replace_file(path: Path, content: bytes, *, erase: bool = True) -> None:
    """Keeps the owner and mode. The caller locks out other writers.

    `erase` zeroes the old content, even under a process that is still reading it.
    """
    # A temporary file left by a crash may hold secrets that must now be destroyed.
    for stale in path.parent.glob(".*.draft"):
        if stale.name.startswith(f".{path.name}."):
            stale.unlink()
    with path.open("r+b" if os.access(path, os.W_OK) else "rb", buffering=0) as old:
        status = os.fstat(old.fileno())
        with naming(path), _draft(path, content, status.st_mode & 0o777) as draft:
            with suppress(PermissionError):
                os.chown(draft, status.st_uid, status.st_gid)
            draft.replace(path)
        # The new name must be on the disk before the old bytes go.
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
        if erase and not os.fstat(old.fileno()).st_nlink:
            with suppress(OSError):
                old.write(bytes(status.st_size))
                os.fsync(old.fileno())


def _end_of_lines(descriptor: int, end: int) -> int:
    while end:
        start = max(0, end - _TAIL_BYTES)
        if (last := os.pread(descriptor, end - start, start).rfind(b"\n")) >= 0:
            return start + last + 1
        end = start
    return 0


def last_line(descriptor: int) -> bytes:
    """The last complete line, without its line feed."""
    end = max(0, _end_of_lines(descriptor, os.fstat(descriptor).st_size) - 1)
    start = _end_of_lines(descriptor, end)
    return os.pread(descriptor, end - start, start)


def append(
    path: Path,
    content: bytes | Callable[[bytes], bytes],
    *,
    header: bytes = b"",
    more: Sequence[bytes | memoryview] = (),
) -> None:
    """Appends lines or, with a `header`, records of the header's size.

    A partial one left by a crash is removed first. `content` may be a function of the last line.
    `more` follows it, and is not copied.
    """
    with naming(path), locked_directory(path.parent) as directory:
        is_new = not os.path.lexists(path)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        with os.fdopen(descriptor, "ab", buffering=0) as log:
            if is_new and os.geteuid() == 0:
                # A log that root begins in the service's folder must stay open to the service.
                with suppress(OSError):
                    os.fchown(descriptor, os.fstat(directory).st_uid, -1)
            content = content(last_line(descriptor)) if callable(content) else content
            size = os.fstat(descriptor).st_size
            whole = size - size % len(header) if header else _end_of_lines(descriptor, size)
            if whole < size:
                try:
                    log.truncate(whole)
                except PermissionError:  # `chattr +a`
                    content = b"\n" + content
            try:
                for part in (content if whole else header + content, *more):
                    rest = memoryview(part)
                    while rest:
                        rest = rest[log.write(rest) :]
                os.fsync(descriptor)
            except OSError:
                with suppress(OSError):
                    log.truncate(whole)
                raise


def create_secret(path: Path, content: bytes) -> None:
    """For a file that the user named, and that only they may read."""
    try:
        create_file(path, content, 0o600)
    except FileExistsError:
        raise InputError(f"{path} exists and is never overwritten; name another file") from None


def file_stamp(path: Path) -> object:
    """A value that changes when the file does, or comes or goes."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
