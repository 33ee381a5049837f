"""The installed `wireveil` command, driven as its user would."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import wait
from pathlib import Path
from typing import IO, Any

from testbed.namespace import Argument, Namespace, stop
from wireveil.device.lock import own_directory

WIREVEIL = Path(sys.executable).with_name("wireveil")
# Not the refusal "another ... is running", nor "no ... is running".
_RUNNING = re.compile(r"^(?!.*: (another|no) ).* is running ", re.MULTILINE)


def wireveil(*arguments: Argument) -> str:
    done = subprocess.run([WIREVEIL, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"wireveil {arguments[0]} failed: {done.stderr}")
    return done.stdout


def wait_until(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited in vain until {what}")
        time.sleep(0.02)


class Service:
    """A command that runs until it is stopped, or its namespace closes, if it has one."""

    def __init__(
        self,
        namespace: Namespace | None,
        verb: str,
        config: Path,
        *options: Argument,
        stdout: IO[str] | None = None,
    ) -> None:
        self.config, self._log_path = config, config.with_suffix(".log")
        command = [str(word) for word in (WIREVEIL, verb, "-c", config, *options)]
        with self._log_path.open("w") as log:
            if namespace:
                self.process = namespace.start(*command, stdout=stdout, stderr=log)
            else:
                self.process = subprocess.Popen(command, stdout=stdout, stderr=log, text=True)
        wait_until(lambda: _RUNNING.search(self.log) or self.process.poll(), f"`{verb}` ran")
        if self.process.poll():
            raise RuntimeError(self.log)

    @property
    def log(self) -> str:
        return self._log_path.read_text()

    @property
    def process_id(self) -> int:
        return self.process.pid

    def nic_process_id(self) -> int:
        """The DPDK program that it supervises."""
        pid = self.process_id
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        (nic,) = (n for n in children if Path(f"/proc/{n}/comm").read_text() != "sh\n")
        return int(nic)

    def stop(self) -> int:
        stop(self.process)
        return self.process.returncode


class Successor:
    """The `run` that `restart` leaves. It is no child of ours, so its exit status is unknown."""

    def __init__(self, process_id: int) -> None:
        self.pid, self._handle = process_id, os.pidfd_open(process_id)

    def stop(self, number: int = signal.SIGTERM) -> None:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._handle, number)
        if not wait([self._handle], 30):
            signal.pidfd_send_signal(self._handle, signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        os.close(self._handle)


class Box(Service):
    """A `wireveil run`."""

    def __init__(
        self,
        namespace: Namespace,
        config: Path,
        *options: Argument,
        inside: str = "inside",
        outside: str = "outside",
    ) -> None:
        self._namespace = namespace
        self.successor: Successor | None = None
        super().__init__(
            namespace, "run", config, "--inside", inside, "--outside", outside, *options
        )

    @property
    def process_id(self) -> int:
        return (self.successor or self.process).pid

    @property
    def socket(self) -> Path:
        """For `request`. It is read from the log, since boxes may share a configuration file."""
        return own_directory() / f"{re.findall(r'(soft:[0-9]+) is running', self.log)[0]}.sock"

    def restart(self) -> None:
        process_id = int(wireveil("restart", "-c", self.config).split()[-1])
        self.successor = self._namespace.enter_context(closing(Successor(process_id)))

    def stop(self) -> int:
        if self.successor:
            self.successor.stop()
        return super().stop()

    def crash(self) -> None:
        """Kills `run` and the software NIC together, so that neither can tidy up."""
        nic = self.nic_process_id()
        os.kill(self.process_id, signal.SIGSTOP)
        os.kill(nic, signal.SIGKILL)
        if self.successor:
            self.successor.stop(signal.SIGKILL)
        self.process.kill()
        self.process.wait()

    def status(self) -> dict[str, Any]:
        return dict(json.loads(wireveil("status", "--json", "-c", self.config)))
