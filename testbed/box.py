"""The installed `wireveil` command, driven as its user would."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from testbed.namespace import Argument, Namespace, stop

WIREVEIL = Path(sys.executable).with_name("wireveil")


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


class Box:
    """A `wireveil run`, which stops when its namespace closes."""

    def __init__(
        self,
        namespace: Namespace,
        config: Path,
        *options: Argument,
        inside: str = "inside",
        outside: str = "outside",
    ) -> None:
        self.config = config
        self._log_path = config.with_suffix(".log")
        command = ["run", "-c", config, "--inside", inside, "--outside", outside, *options]
        with self._log_path.open("w") as log:
            self.process = namespace.start(WIREVEIL, *map(str, command), stderr=log)
        wait_until(lambda: " is running " in self.log or self.process.poll(), "wireveil ran")
        if self.process.poll():
            raise RuntimeError(self.log)

    @property
    def log(self) -> str:
        return self._log_path.read_text()

    def status(self) -> dict[str, Any]:
        return dict(json.loads(wireveil("status", "--json", "-c", self.config)))

    def nic_process_id(self) -> int:
        """The DPDK program that `run` supervises."""
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())

    def stop(self) -> int:
        stop(self.process)
        return self.process.returncode
