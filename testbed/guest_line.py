"""The host's end of the line to a guest, in which guest.py runs programs."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from testbed.namespace import Argument, Namespace

GUEST_PROGRAM = Path(__file__).with_name("guest.py")


class GuestProcess:
    """`stdout` and `stderr` hold what it has written so far."""

    def __init__(self, guest: "Guest", number: int) -> None:
        self._guest, self._number = guest, number
        self._ended = threading.Event()
        self.stdout = self.stderr = ""
        self.returncode: int | None = None

    def take(self, event: dict[str, Any]) -> None:
        if "stream" in event:
            setattr(self, event["stream"], getattr(self, event["stream"]) + event["text"])
        elif self.returncode is None:
            self.returncode = event["status"]
            self._ended.set()

    def wait(self, timeout: float = 60) -> int:
        self._ended.wait(timeout)
        if self.returncode is None:
            raise TimeoutError(f"a program in the guest did not end:\n{self.stdout}{self.stderr}")
        return self.returncode

    def stop(self, number: int = signal.SIGTERM) -> int:
        self._guest.send(number=self._number, signal=number)
        return self.wait()


class Guest(ExitStack):
    """It ends when this is closed, or the namespace. The guest can read `directory`."""

    def __init__(self, namespace: Namespace) -> None:
        super().__init__()
        namespace.enter_context(self)
        self._namespace = namespace
        self.directory = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="wv-guest-")))
        self._processes = [GuestProcess(self, 0)]
        self._sending = threading.RLock()

    def add_tap(self, tap: str, bridge: str | None, mtu: int = 1500) -> None:
        """With `bridge`, it is joined to that interface of the namespace."""
        ip = self._namespace.ip
        # The guest drops unsegmented (GSO) packets.
        ip(f"tuntap add {tap} mode tap", f"link set {tap} up mtu {mtu} gso_max_segs 1")
        if bridge:
            ip(f"link add {tap}-br up type bridge mcast_snooping 0")
            ip(*(f"link set {port} master {tap}-br" for port in (tap, bridge)))

    def boot(self, command: Callable[[int], Sequence[str]], seconds: float) -> None:
        """`command` takes the descriptor of the guest's end of the line."""
        self._line, theirs = socket.socketpair()
        self.enter_context(self._line)
        with theirs, (self.directory / "console").open("w") as console:
            # A session of its own, since user-mode-linux signals its process group as it ends.
            machine = subprocess.Popen(
                ["ip", "netns", "exec", self._namespace.name, *command(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.callback(_power_off, machine)
        threading.Thread(target=self._receive, daemon=True).start()
        with suppress(TimeoutError):
            if self._processes[0].wait(seconds) == 0:
                return
        raise RuntimeError(f"the guest did not boot:\n{self.console}")

    def _receive(self) -> None:
        with suppress(OSError, ValueError), self._line.makefile() as events:
            for text in events:
                event = json.loads(text)
                self._processes[event["number"]].take(event)
        for process in self._processes:
            process.take({"status": -signal.SIGKILL})

    @property
    def console(self) -> str:
        return (self.directory / "console").read_text(errors="replace")

    def send(self, **request: Any) -> None:
        with self._sending:
            self._line.sendall(json.dumps(request).encode() + b"\n")

    def start(self, *command: Argument) -> GuestProcess:
        with self._sending:
            number = len(self._processes)
            self._processes.append(GuestProcess(self, number))
            # In a file, because the console stops reading once its input has backed up.
            path = self.directory / f"command-{number}"
            path.write_text(json.dumps(list(map(str, command))))
            self.send(number=number, command=path.name)
        return self._processes[number]

    def run(self, *command: Argument, check: bool = True, timeout: float = 60) -> str:
        process = self.start(*command)
        if process.wait(timeout) and check:
            raise RuntimeError(f"{command} failed in the guest:\n{process.stdout}{process.stderr}")
        return process.stdout

    def ip(self, *commands: str) -> str:
        """Runs them in one process, since each is slow to start. So none may have options (-6)."""
        return self.run("sh", "-c", 'printf "%s\\n" "$@" | ip -batch -', "sh", *commands)


def _power_off(machine: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(machine.pid, signal.SIGKILL)
    machine.wait()
