"""How `apply` and `status` reach a running `wireveil run`: a line of JSON each way.

Each device has a Unix socket in a directory that only its user can enter. A link beside it names
its configuration, so that finding one device waits for no other.

    apply      Reads the files again, and is answered once they are in force. With `"wait": false`
               it is answered once the change is accepted, and a burst of such requests shares one
               reading; if that refuses them, `reload_error` in the status says why.
    schedule   The same, to switch at the Unix second `at`. It is answered once it is accepted.
    dry-run    Says what either would do.
    restart, may-take-over, take-over   See handover.py.
    status, identify, drain, undrain
"""

import errno
import json
import logging
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec

from wireveil.common import limits
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message, call, error_reply
from wireveil.common.times import parse_time
from wireveil.device.lock import own_directory, runtime_directories

_log = logging.getLogger(__name__)


_REQUEST_SECONDS = 2
# Long enough for the largest round tables to be built.
_REPLY_SECONDS = 120


def absolute(config_path: Path) -> str:
    """Keeps a final symlink, since paths in the file are relative to the link's folder."""
    return str(config_path.parent.resolve() / config_path.name)


Handler = Callable[[Message], Message | Future[Message]]


def _parse(line: bytes) -> Message:
    if len(line) > limits.CONTROL_REQUEST.most:
        raise InputError(limits.CONTROL_REQUEST)
    try:
        return msgspec.json.decode(line, type=Message)
    except (ValueError, RecursionError):
        raise InputError("a request is one JSON object") from None


def _reply(client: socket.socket, produce: Callable[[], Message | Future[Message]]) -> None:
    try:
        reply = produce()
    except (WireveilError, OSError) as error:
        reply = error_reply(error)
    except Exception as error:  # A bug here must be logged, and must not stop traffic.
        _log.exception("a request failed")
        reply = error_reply(WireveilError(f"`run` failed at it ({error!r}); see its log"))
    if isinstance(reply, Future):
        reply.add_done_callback(lambda done: _reply(client, done.result))
        return
    with client, suppress(OSError):
        client.sendall(json.dumps(reply).encode() + b"\n")


def _config_link(device: Path) -> Path:
    return device.with_suffix(".config")


class ControlServer:
    """The caller holds the device's lock, so any existing socket is stale."""

    def __init__(self, name: str) -> None:
        self.path = own_directory() / f"{name}.sock"
        self._remove_files()
        self._config: str | None = None
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.bind(str(self.path))
        self.path.chmod(0o600)

    def _remove_files(self) -> None:
        self.path.unlink(missing_ok=True)
        _config_link(self.path).unlink(missing_ok=True)

    def announce(self, config: str) -> None:
        if config != self._config:
            self._config, link = config, _config_link(self.path)
            with suppress(OSError):  # Without the link, it is asked.
                link.unlink(missing_ok=True)
                link.symlink_to(config)

    def listen(self) -> None:
        self.socket.listen()

    def answer(self, handle: Handler) -> None:
        """Serves one waiting client. One that misbehaves only loses its answer."""
        with suppress(OSError), ExitStack() as stack:
            client = stack.enter_context(self.socket.accept()[0])
            client.settimeout(_REQUEST_SECONDS)
            with client.makefile("rb") as stream:
                line = stream.readline(limits.CONTROL_REQUEST.most + 1)
            stack.pop_all()
            _reply(client, lambda: handle(_parse(line)))

    def close(self) -> None:
        self._remove_files()
        self.socket.close()


def request(device: Path, command: str, patience: float = 0, **arguments: str | int) -> Message:
    """`patience` is how many more seconds than usual the answer may take."""
    message, seconds = {"command": command, **arguments}, _REPLY_SECONDS + patience
    try:
        return call(device, message, seconds, limits.CONTROL_REQUEST)
    except OSError:
        raise WireveilError(f"{device.stem} does not answer; is `wireveil run` running?") from None


def _is_listening(device: Path) -> bool:
    """The kernel answers this, however busy the server is. EAGAIN means that its queue is full."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as probe:
        return probe.connect_ex(str(device)) in (0, errno.EAGAIN)


def _config_of(device: Path) -> str:
    try:
        return str(_config_link(device).readlink())
    except OSError:  # An earlier release makes no link.
        return str(request(device, "identify")["config"])


def _running() -> dict[Path, str]:
    """Each device's socket, with its configuration file."""
    devices = {}
    for directory in runtime_directories():
        for path in filter(_is_listening, sorted(directory.glob("*.sock"))):
            with suppress(WireveilError):
                devices[path] = _config_of(path)
    return devices


def is_running(name: str) -> bool:
    return any(path.stem == name for path in _running())


def devices_running(config_path: Path) -> list[Path]:
    wanted = config_path.resolve()
    return [path for path, config in _running().items() if Path(config).resolve() == wanted]


def runs(config_path: Path) -> bool:
    """Whether any device is running that file."""
    return bool(devices_running(config_path))


def agreed_second(device: Path) -> int | None:
    """That of the change which `apply --at` has scheduled, if any."""
    scheduled = request(device, "status").get("scheduled") or {}
    return parse_time(scheduled["at"]) if scheduled.get("is_agreed") else None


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
