"""A network namespace of our own, and the programs run in it."""

import ctypes
import itertools
import os
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

Argument = str | int | Path

_CLONE_NEWNET = 0x40000000
_ALL_ETHERTYPES, _SO_RCVBUFFORCE = 3, 33
_ADDS_IPV6 = re.compile(r"address (?:add|replace) (\w*:[\w:]+)")
_serial = itertools.count()


@cache
def can_make_namespaces() -> bool:
    if not shutil.which("ip"):
        return False
    try:
        Namespace("probe").close()
    except RuntimeError:
        return False
    return True


def _run(*command: Argument, check: bool = True, timeout: float = 60) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
    if check and done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def stop(process: subprocess.Popen[str]) -> None:
    process.terminate()
    try:
        process.wait(15)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def _set_namespace(path: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(path, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


class FrameCounts(NamedTuple):
    received: int
    offered: int  # sent, or dropped in sending


class Namespace(ExitStack):
    """Closing it stops what was started in it, and deletes it."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.name = f"wv-{os.getpid()}-{next(_serial)}-{role}"
        _run("ip", "netns", "add", self.name)
        self.callback(_run, "ip", "netns", "delete", self.name)
        self.ip("link set lo up")

    def ip(self, *commands: str) -> None:
        """An address that a command adds can be used as soon as this returns."""
        for command in commands:
            added = _ADDS_IPV6.match(command)
            _run("ip", "-n", self.name, *command.split(), *(["nodad"] if added else []))
            if added:
                self._await_local_route(added[1])

    def _await_local_route(self, address: str) -> None:
        """The kernel finishes adding an IPv6 address in a work queue, even without DAD."""
        deadline = time.monotonic() + 30
        while not _run("ip", "-n", self.name, "-6", "route", "show", "table", "local", address):
            if time.monotonic() > deadline:
                raise RuntimeError(f"{address} did not become an address of {self.name}")

    def sysctl(self, settings: dict[str, int]) -> None:
        with self.entered():
            for name, value in settings.items():
                Path("/proc/sys", name.replace(".", "/")).write_text(str(value))

    def run(self, *command: Argument, check: bool = True, timeout: float = 60) -> str:
        return _run("ip", "netns", "exec", self.name, *command, check=check, timeout=timeout)

    def start(self, *command: Argument, **options: Any) -> subprocess.Popen[str]:
        words = ["ip", "netns", "exec", self.name, *map(str, command)]
        process = self.enter_context(subprocess.Popen(words, text=True, **options))
        self.callback(stop, process)
        return process

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Moves this thread in. A socket made meanwhile stays there."""
        with (
            Path("/proc/thread-self/ns/net").open("rb") as home,
            Path("/run/netns", self.name).open("rb") as here,
        ):
            _set_namespace(here.fileno())
            try:
                yield
            finally:
                _set_namespace(home.fileno())

    def frame_counts(self) -> dict[str, FrameCounts]:
        """The kernel's, for each interface."""
        with self.entered():
            rows = map(str.split, Path("/proc/thread-self/net/dev").read_text().splitlines()[2:])
        return {row[0][:-1]: FrameCounts(int(row[2]), int(row[10]) + int(row[12])) for row in rows}

    def packet_socket(self, interface: str, ethertype: int = _ALL_ETHERTYPES) -> socket.socket:
        """With an ethertype of 0, it only sends."""
        raw = self.socket(socket.AF_PACKET, socket.SOCK_RAW)
        raw.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 64 << 20)
        with self.entered():
            raw.bind((interface, ethertype))
        return raw

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        with self.entered():
            made = self.enter_context(socket.socket(family, kind, protocol))
        made.settimeout(5)
        return made


def cable(
    near: Namespace, name: str, far: Namespace, far_name: str, mtu: int = 1500, queues: int = 1
) -> None:
    both = f"mtu {mtu} numrxqueues {queues} numtxqueues {queues}"
    peer = f"name {far_name} {both} netns {far.name}"
    near.ip(f"link add name {name} up {both} type veth peer {peer}")
    far.ip(f"link set dev {far_name} up")
