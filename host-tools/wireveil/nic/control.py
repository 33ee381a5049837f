"""How `apply` and `status` reach a running `wireveil run`: a line of JSON each way.

Each device has a Unix socket in a directory that only its user can enter.
"""

import fcntl
import itertools
import json
import os
import socket
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from wireveil.errors import InputError, WireveilError

Message = dict[str, Any]

_REQUEST_SECONDS = 2
# Long enough for the largest round tables to be built.
_REPLY_SECONDS = 120


def absolute(config_path: Path) -> str:
    """A symbolic link stays one: paths in the file are relative to where it was named."""
    return str(config_path.parent.resolve() / config_path.name)


def _directories() -> Iterator[Path]:
    if chosen := os.environ.get("WIREVEIL_RUNTIME_DIR"):
        yield Path(chosen)
        return
    yield Path("/run/wireveil")
    if runtime := os.environ.get("XDG_RUNTIME_DIR"):
        yield Path(runtime, "wireveil")
    yield Path(f"/tmp/wireveil-{os.geteuid()}")


def _is_private(directory: Path) -> bool:
    try:
        status = directory.lstat()
    except OSError:
        return False
    return (
        stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o22
    )


def _own_directory() -> Path:
    for directory in _directories():
        with suppress(OSError):
            directory.mkdir(mode=0o700, exist_ok=True)
        if _is_private(directory):
            return directory
    raise WireveilError("no private directory for the control socket; set WIREVEIL_RUNTIME_DIR")


class ControlServer:
    """Takes the first free device name. A lock holds it, so a crash frees it."""

    def __init__(self) -> None:
        directory = _own_directory()
        for number in itertools.count():
            self.name = f"soft:{number}"
            self._lock = (directory / f"{self.name}.lock").open("w")
            try:
                fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                self._lock.close()
        self._path = directory / f"{self.name}.sock"
        self._path.unlink(missing_ok=True)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(str(self._path))
        self._path.chmod(0o600)

    def listen(self) -> None:
        self.socket.listen()

    def answer(self, handle: Callable[[Message], Message]) -> None:
        """Serves one waiting client. One that misbehaves only loses its answer."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            client, _ = self.socket.accept()
            client.settimeout(_REQUEST_SECONDS)
            with client, client.makefile("rw") as stream:
                try:
                    reply = handle(json.loads(stream.readline(1 << 16)))
                except WireveilError as error:
                    reply = {"error": str(error), "bad_input": isinstance(error, InputError)}
                stream.write(json.dumps(reply) + "\n")

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self.socket.close()
        self._lock.close()


def request(device: Path, command: str, **arguments: str) -> Message:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_REPLY_SECONDS)
            connection.connect(str(device))
            connection.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
            with connection.makefile() as stream:
                reply: Message = json.loads(stream.readline())
    except (OSError, ValueError):
        raise WireveilError(f"{device.stem} does not answer; is `wireveil run` running?") from None
    if "error" in reply:
        raise (InputError if reply["bad_input"] else WireveilError)(reply["error"])
    return reply


def _running() -> dict[Path, str]:
    """Each device's socket, with its configuration file."""
    devices = {}
    for directory in filter(_is_private, _directories()):
        for path in sorted(directory.glob("*.sock")):
            with suppress(WireveilError):
                devices[path] = request(path, "identify")["config"]
    return devices


def find_device(name: str | None, config_path: Path) -> Path:
    running = _running()
    wanted = config_path.resolve()
    found = [
        path
        for path, config in running.items()
        if (path.stem == name if name else Path(config).resolve() == wanted)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(path.stem for path in found)
        raise InputError(f"{names} all run {config_path}; choose one with --device")
    problem = f"there is no device {name}" if name else f"no device is running {config_path}"
    if running:
        others = ", ".join(f"{path.stem} runs {config}" for path, config in running.items())
        raise WireveilError(f"{problem}; {others}")
    raise WireveilError(f"{problem}; start one with `wireveil run`, as this same user")
