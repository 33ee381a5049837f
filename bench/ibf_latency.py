"""One-way latency through an iBF forwarder over veth, beside a bare wire: the paper's Table 1."""

import os
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median, stdev
from typing import NamedTuple

from bench.ibf_fabric import RECEIVERS, SENDER, frames_for, write_topology
from bench.measure import CORE, OTHER_CORE, Result, UnavailableError
from testbed.fabric import Fabric
from testbed.namespace import cable, can_make_namespaces

WIRE = "wire"
FUNCTIONS = ("static", "aes", "moustique")
SAMPLES = 10_000
# The paths take turns, since a machine's speed drifts. A turn's first frames wake the forwarder.
_TURN, _WARM_UP = 100, 3
_SO_TIMESTAMPNS, _TIMESPEC = 35, struct.Struct("@ll")


class Latency(NamedTuple):
    mean_ns: float
    deviation_ns: float
    median_ns: float


class _Path:
    def __init__(self, fabric: Fabric, start: str, end: str) -> None:
        self._start, self._end = fabric.socket(start), fabric.socket(end)
        self._end.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._frames = frames_for(fabric.topology, RECEIVERS[0], _WARM_UP + _TURN)
        self.samples: list[int] = []

    def _cross(self, frame: bytes) -> int:
        """From just before the call that sends, to the receiving kernel's time stamp."""
        sent = time.time_ns()
        self._start.send(frame)
        _, ((_, _, stamp),), _, _ = self._end.recvmsg(2048, socket.CMSG_SPACE(_TIMESPEC.size))
        seconds, nanoseconds = _TIMESPEC.unpack(stamp)
        return int(seconds * 10**9 + nanoseconds - sent)

    def take_turn(self) -> None:
        self.samples += [self._cross(frame) for frame in self._frames][_WARM_UP:]
        time.sleep(0.001)  # Lets this forwarder go idle, and leave the core to the next.


def summarise(samples: Sequence[int]) -> Latency:
    return Latency(fmean(samples), stdev(samples), median(samples))


def samples_ns(directory: Path) -> dict[str, list[int]]:
    """For WIRE and each function, with one frame in flight at a time."""
    if not can_make_namespaces():
        raise UnavailableError("it needs the right to make network namespaces")
    with ExitStack() as stack:
        paths = {}
        for function in FUNCTIONS:
            topology = write_topology(directory / f"{function}.toml", {"function": function})
            fabric = stack.enter_context(Fabric(topology.path, "--insecure", f"--cores={CORE}"))
            paths[function] = _Path(fabric, SENDER, RECEIVERS[0])
        cable(fabric.hosts, "near", fabric.hosts, "far")
        paths = {WIRE: _Path(fabric, "near", "far")} | paths
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, [OTHER_CORE])
        for _ in range(SAMPLES // _TURN):
            for path in paths.values():
                path.take_turn()
    return {name: path.samples for name, path in paths.items()}


def run(directory: Path) -> Iterator[Result]:
    table = {name: summarise(samples) for name, samples in samples_ns(directory).items()}
    for name, row in table.items():
        labels = f"{name}: average", "  standard deviation", "  median"
        for label, ours, wire in zip(labels, row, table[WIRE], strict=True):
            yield Result.of(label, "us", [(ours / 1e3, wire / 1e3)])
