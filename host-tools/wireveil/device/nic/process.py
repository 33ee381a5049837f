"""Starts, asks and stops a DPDK program. firmware/dpdk/program.h has the protocol."""

import json
import logging
import os
import re
import select
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from wireveil.common.errors import InputError, WireveilError
from wireveil.device.nic import xdp
from wireveil.device.nic.ports import Port
from wireveil.native import PACKAGE_DIRECTORY

_log = logging.getLogger(__name__)

PROGRAM = PACKAGE_DIRECTORY / "wireveil-nic"
_MAX_WORKERS = 64
_STOP_SECONDS = 10
_BUFFERS_PER_QUEUE = 3 * 2048 + 256


class Program(NamedTuple):
    """The software NIC, or another DPDK program that is started and asked as it is."""

    path: Path = PROGRAM
    title: str = "the software NIC"
    arguments: Sequence[str] = ()  # before the ports
    descriptors: Sequence[int] = ()


_NIC = Program()


def check_installed() -> None:
    if not PROGRAM.exists():
        raise WireveilError(
            "this wireveil was built without DPDK; install libdpdk-dev, libseccomp-dev and "
            "pkg-config, then install wireveil again"
        )


def choose_cores(wanted: list[int] | None, ports: Sequence[Port]) -> list[int]:
    available = sorted(os.sched_getaffinity(0), reverse=True)
    if wanted is not None:
        if missing := set(wanted) - set(available):
            raise InputError(f"--cores: this process may not run on core {min(missing)}")
        return wanted[:_MAX_WORKERS]
    queues = [port.choices[0].queues for port in ports if port.choices[0].queues]
    # If no port fixes the number of queues, take every core but one.
    return available[: min(queues or [max(1, len(available) - 1)])][:_MAX_WORKERS]


def _free_huge_megabytes() -> int:
    fields = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    return int(fields.get("HugePages_Free", 0)) * int(fields.get("Hugepagesize", 0)) >> 10


def eal_options(ports: Sequence[Port], cores: Sequence[int]) -> list[str]:
    queues = sum(port.choices[0].queues or len(cores) for port in ports)
    # Without hugepages DPDK keeps a buffer within a page, or whole pages; untouched ones are free.
    buffer_bytes = 4096 * (1 + (max(port.mtu for port in ports) + 1024) // 4096)
    megabytes = 128 + (2 * queues * _BUFFERS_PER_QUEUE * buffer_bytes >> 20)
    anywhere = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    lcores = [f"0@({anywhere})", *(f"{n}@{core}" for n, core in enumerate(cores, 1))]
    options = ["--lcores", ",".join(lcores), "--no-telemetry", "--log-level", "*:warning"]
    pci = [port.choices[0].device for port in ports if port.is_pci]
    options += [word for device in pci for word in ("-a", device)] or ["--no-pci"]
    if pci and _free_huge_megabytes() >= megabytes:
        return [*options, "--in-memory"]
    return [*options, "--no-huge", "--no-shconf", "-m", str(megabytes)]


class StartError(WireveilError):
    def __init__(self, title: str, log: str) -> None:
        super().__init__(f"{title} did not start:\n" + _indented(log))
        self.log = log


def _indented(log: str) -> str:
    return "\n".join(f"  {line}" for line in log.splitlines()[-12:] if line.strip())


class NicProcess:
    def __init__(
        self, memory: int, ports: Sequence[Port], cores: Sequence[int], program: Program
    ) -> None:
        self._title = program.title
        self._devices = [port.choices[0].device for port in ports]
        # DPDK's drivers are talkative even when all is well, so this is shown only on failure.
        self._log = tempfile.TemporaryFile("w+", errors="replace")
        self._process = subprocess.Popen(
            [
                program.path,
                *eal_options(ports, cores),
                "--",
                str(memory),
                str(max(port.mtu for port in ports)),
                *program.arguments,
                *self._devices,
            ],
            env=os.environ | xdp.ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            pass_fds=[memory, *program.descriptors],
            bufsize=0,
        )
        self.id = self._process.pid
        assert self._process.stdin
        assert self._process.stdout
        self._requests, self.replies = self._process.stdin, self._process.stdout
        if self._next_report() is None:
            self._process.wait()
            raise StartError(self._title, self._read_log())

    def _read_log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def _next_report(self) -> dict[str, Any] | None:
        for line in self.replies:
            if line.startswith(b'{"workers"'):
                return dict(json.loads(line))
        return None

    def report(self) -> dict[str, Any]:
        """The workers, and each port's driver and counters."""
        with suppress(BrokenPipeError):
            self._requests.write(b"\n")
        if (report := self._next_report()) is None:
            raise self.failure()
        return report

    def finish(self) -> dict[str, Any]:
        """Stops a program that reports once more as it ends."""
        self._requests.close()
        if (report := self._next_report()) is None:
            raise self.failure()
        return report

    def has_ended(self) -> bool:
        """Whether `replies` has reached its end. A driver's own output there is discarded."""
        return bool(select.select([self.replies], [], [], 0)[0]) and not self.replies.read(4096)

    def failure(self) -> WireveilError:
        status = self._process.wait()
        cause = f"signal {-status}" if status < 0 else f"status {status}"
        # After SIGKILL, the log does not explain the end.
        log = "" if status == -signal.SIGKILL else _indented(self._read_log())
        return WireveilError(
            f"{self._title} ended with {cause}, and no traffic passes\n{log}".rstrip()
        )

    def close(self) -> None:
        self._requests.close()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        xdp.detach(self._devices)
        self.replies.close()
        self._log.close()


def start_nic(
    memory: int, ports: Sequence[Port], cores: Sequence[int], program: Program = _NIC
) -> NicProcess:
    """When a port fails to start, tries again with that port's next driver."""
    while True:
        try:
            process = NicProcess(memory, ports, cores, program)
            break
        except StartError as error:
            failed = [p for p in ports if f"\n{p.choices[0].device}: cannot" in f"\n{error.log}"]
            if not failed or len(failed[0].choices) == 1:
                raise
            del failed[0].choices[0]
    for port in ports:
        if drawback := port.choices[0].drawback:
            _log.warning(
                "warning: %s: %s; using libpcap, which is slower and adds a millisecond or more",
                port.name,
                drawback,
            )
    return process
