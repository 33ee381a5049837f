"""The lock on writing a device, kept in a directory private to this user."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from wireveil.common.errors import WireveilError

_SYSTEM_DIRECTORY = Path("/run/wireveil")


class DeviceBusyError(WireveilError):
    """Another process holds the device."""


def _directories() -> Iterator[Path]:
    if chosen := os.environ.get("WIREVEIL_RUNTIME_DIR"):
        yield Path(chosen)
        return
    yield _SYSTEM_DIRECTORY
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        yield Path(runtime, "wireveil")
    yield Path(f"/tmp/wireveil-{os.geteuid()}")


def _is_private(directory: Path) -> bool:
    try:
        status = directory.lstat()
    except OSError:
        return False
    # Only root can have made that one, and given it to the service's user.
    is_ours = status.st_uid == os.geteuid() or (
        os.geteuid() == 0 and directory == _SYSTEM_DIRECTORY
    )
    return stat.S_ISDIR(status.st_mode) and is_ours and not status.st_mode & 0o22


def runtime_directories() -> Iterator[Path]:
    """Every place where one of this user's devices may be."""
    return filter(_is_private, _directories())


def own_directory() -> Path:
    for directory in _directories():
        with suppress(OSError):
            directory.mkdir(mode=0o700, exist_ok=True)
        if _is_private(directory):
            return directory
    raise WireveilError("no private directory for locks and sockets; set WIREVEIL_RUNTIME_DIR")


class DeviceLock:
    """An flock, so a crash releases it."""

    def __init__(self, name: str, if_busy: str = "") -> None:
        self.name = name
        flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW
        self._file = os.fdopen(os.open(own_directory() / f"{name}.lock", flags, 0o600))
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise DeviceBusyError(
                if_busy or f"another wireveil is writing {name}; let it finish, or stop it"
            ) from None

    def close(self) -> None:
        self._file.close()


def lock_first_free(kind: str) -> DeviceLock:
    number = 0
    while True:
        with suppress(DeviceBusyError):
            return DeviceLock(f"{kind}:{number}")
        number += 1
