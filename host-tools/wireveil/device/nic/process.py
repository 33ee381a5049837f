"""Starts, asks and stops a DPDK program. firmware/dpdk/program.h has the protocol."""

import json
import logging
import os
import select
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from wireveil.common.errors import WireveilError
from wireveil.device.nic import xdp
from wireveil.device.nic.eal import eal_options
from wireveil.device.nic.ports import Port
from wireveil.native import PACKAGE_DIRECTORY

_log = logging.getLogger(__name__)

PROGRAM = PACKAGE_DIRECTORY / "wireveil-nic"
_STOP_SECONDS = 10


class Program(NamedTuple):
    """The software NIC, or another DPDK program that is started and asked as it is."""

    path: Path = PROGRAM
    title: str = "the software NIC"
    arguments: Sequence[str] = ("",)  # before the ports; the NIC's one is its wiring
    descriptors: Sequence[int] = ()
    spare_buffers: int = 0  # for each queue, beyond what its rings hold


_NIC = Program()


def check_installed() -> None:
    if not PROGRAM.exists():
        raise WireveilError(
            "this wireveil was built without DPDK; install libdpdk-dev, libseccomp-dev and "
            "pkg-config, then install wireveil again"
        )


class StartError(WireveilError):
    def __init__(self, title: str, log: str) -> None:
        super().__init__(f"{title} did not start:\n" + _indented(log))
        self.log = log


def _indented(log: str) -> str:
    return "\n".join(f"  {line}" for line in log.splitlines()[-12:] if line.strip())


class NicProcess:
    def __init__(
        self, memory: int, ports: Sequence[Port], cores: Sequence[int], program: Program = _NIC
    ) -> None:
        """Starts DPDK, which is slow. No port but a PCI device is touched until `open_ports`."""
        self._title, self._has_ports = program.title, False
        self._asking, self._promiscuity = threading.Lock(), ExitStack()
        self._unchecked = list(ports)
        self._devices = [port.choices[0].device for port in ports]
        # DPDK's drivers are talkative even when all is well, so this is shown only on failure.
        self._log = tempfile.TemporaryFile("w+", errors="replace")
        self._process = subprocess.Popen(
            [
                program.path,
                *eal_options(ports, cores, program.spare_buffers),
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
        if b"waiting\n" not in self.replies:
            raise self._start_error()

    def open_ports(self) -> None:
        self._has_ports = True
        with xdp.borrowing_promiscuity(self._devices, self._promiscuity):
            if self._ask("") is None:
                raise self._start_error()

    def _start_error(self) -> StartError:
        self._promiscuity.close()
        self._process.wait()
        return StartError(self._title, self._read_log())

    def _read_log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def _next_report(self) -> dict[str, Any] | None:
        for line in self.replies:
            if line.startswith(b'{"workers"'):
                report = dict(json.loads(line))
                self._check_filters([row.pop("filters_addresses") for row in report["ports"]])
                return report
        return None

    def _check_filters(self, filters: Sequence[bool]) -> None:
        """Warns once. Such a port still serves where neighbours send to its own address."""
        for port in compress(self._unchecked, filters):
            _log.warning(
                "warning: %s has no promiscuous mode, so it misses frames for other MAC addresses; "
                "for a virtual function, run `ip link set PF vf N trust on`",
                port.name,
            )
        self._unchecked = []

    def _ask(self, line: str) -> dict[str, Any] | None:
        with self._asking:
            with suppress(BrokenPipeError):
                self._requests.write(f"{line}\n".encode())
            return self._next_report()

    def report(self, links: str = "") -> dict[str, Any]:
        """The workers, and each port's driver, link and counters. Any thread may ask.

        `links` first sets the links, with the letters of firmware/dpdk/links.h.
        """
        if (report := self._ask(links)) is None:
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
        with self._asking:
            return bool(select.select([self.replies], [], [], 0)[0]) and not self.replies.read(4096)

    def is_running(self) -> bool:
        return self._process.poll() is None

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
        if self._has_ports:
            xdp.detach(self._devices)
            self._has_ports = False
        self._promiscuity.close()
        self.replies.close()
        self._log.close()


def start_nic(
    memory: int,
    ports: Sequence[Port],
    cores: Sequence[int],
    program: Program = _NIC,
    *,
    waiting: NicProcess | None = None,
    before_opening: Callable[[], None] = lambda: None,
) -> NicProcess:
    """When a port fails to start, tries again with that port's next driver.

    `waiting` is a process that was started ahead with the same arguments, for the first try.
    """
    while True:
        try:
            process, waiting = waiting or NicProcess(memory, ports, cores, program), None
            before_opening()
            process.open_ports()
            break
        except StartError as error:
            failed = [p for p in ports if f"\n{p.choices[0].device}: cannot" in f"\n{error.log}"]
            if not failed or len(failed[0].choices) == 1:
                raise
            choices = failed[0].choices
            del choices[0]
            if xdp.UNSUPPORTED in error.log:
                choices[0] = choices[0]._replace(drawback="its driver has no XDP")
    for port in ports:
        if drawback := port.choices[0].drawback:
            _log.warning(
                "warning: %s: %s; using libpcap, which is slower and has one worker",
                port.name,
                drawback,
            )
    return process
