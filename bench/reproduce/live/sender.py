"""Drives sender.c, which offers a load of UDP on one port and times its arrival at another."""

import math
import mmap
import os
import random
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, closing, nullcontext
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.measure import OTHER_CORE, UnavailableError
from testbed.namespace import Namespace
from testbed.network import SERVER
from wireveil.config.prefixes import Network
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import Program, start_nic

# These follow sender.c.
MAX_FLOWS, MAX_SAMPLES = 1 << 16, 1 << 20
LEAST_FRAME_BYTES, MOST_FRAME_BYTES = {4: 60, 6: 78}, 1514
_SAMPLE = [("sent", "u8"), ("arrived", "u8"), ("flow", "u4"), ("is_translated", "u4")]
_TRIAL = np.dtype(
    [
        *((name, "f8") for name in ("seconds", "rate")),
        *((name, "u4") for name in ("family", "frame_bytes", "flow_count", "stride")),
        ("destination", "S16"),
        ("sources", [("address", "S16"), ("port", ">u2")], MAX_FLOWS),
        ("samples", _SAMPLE, MAX_SAMPLES),
    ]
)

FLAT_OUT = 0.0  # As a load: whatever the sender can offer.
_FLAT_OUT_STRIDE = 1009
_EPHEMERAL_PORTS = 32768, 61000
_ROOT = Path(__file__).parents[3]
_LIBRARY = _ROOT / "build/host/firmware/libdpdk_program.a"


class Trial(NamedTuple):
    asked_mpps: float
    offered: int
    arrived: int
    offered_mpps: float
    arrived_mpps: float  # Until the last arrival, so frames that only queued do not raise it.
    latencies_ns: NDArray[np.uint32]  # Of the timed frames that arrived, in the order sent.
    translated: int  # How many of those had another source on arrival.

    @property
    def is_lossless(self) -> bool:
        return 0 < self.offered <= self.arrived

    @property
    def loss_percent(self) -> float:
        return 100 * (1 - self.arrived / self.offered) if self.offered else math.nan

    def percentile_us(self, percent: float) -> float:
        if not len(self.latencies_ns):
            return math.nan
        return float(np.percentile(self.latencies_ns, percent)) / 1e3


@cache
def _built() -> TemporaryDirectory[str]:
    if not _LIBRARY.exists():
        raise UnavailableError("it needs DPDK; install libdpdk-dev and run make")
    libraries = ["pkg-config", "--cflags", "--libs", "libdpdk", "libpcap", "libseccomp"]
    folders = "firmware/dpdk", "firmware/cpu", "microc", "build/host/tables"
    directory = TemporaryDirectory()
    subprocess.run(
        [
            *("gcc", "-O2", "-D_GNU_SOURCE", "-rdynamic", "-o", f"{directory.name}/sender"),
            *(f"-I{_ROOT / folder}" for folder in folders),
            *map(str, (Path(__file__).with_suffix(".c"), _LIBRARY)),
            *subprocess.check_output(libraries, text=True).split(),
        ],
        check=True,
    )
    return directory


@cache
def _sources(network: Network, count: int) -> NDArray[np.void]:
    chance = random.Random(1)
    hosts = (network[chance.randrange(1, network.num_addresses - 1)] for _ in range(count))
    endpoints = [(host.packed, chance.randrange(*_EPHEMERAL_PORTS)) for host in hosts]
    return np.array(endpoints, _TRIAL["sources"].base)


class Sender:
    """It runs until `stack` closes, and takes no CPU between trials."""

    def __init__(self, stack: ExitStack, namespace: Namespace | None, names: Sequence[str]) -> None:
        """`names` are the ports to send and to receive on, as `wireveil run` takes them."""
        self._at_ports = namespace.entered if namespace else nullcontext
        program = Program(Path(_built().name, "sender"), "the sender", arguments=())
        memory = os.memfd_create("trial")
        stack.callback(os.close, memory)
        os.ftruncate(memory, _TRIAL.itemsize)
        self._trial = np.frombuffer(mmap.mmap(memory, 0), _TRIAL)[0]
        with self._at_ports(), ExitStack() as undo:
            ports = [prepare_port(name, n, 1500, undo) for n, name in enumerate(names)]
            self._process = undo.enter_context(
                closing(start_nic(memory, ports, [OTHER_CORE], program))
            )
            self._undo = undo.pop_all()
        stack.callback(self._close)
        os.sched_setaffinity(self._process.id, [OTHER_CORE])
        # These write straight into the device's ring, so a refusal is the device's loss. Any other
        # port refuses when its own link or driver is full, and that frame was never offered.
        self._shares_ring = names[0].startswith(("net_vhost", "net_memif"))

    def _close(self) -> None:
        with self._at_ports():
            self._undo.close()

    def run(
        self,
        sources: Network,
        flows: int,
        frame_bytes: int,
        mpps: float,
        seconds: float,
        timed: int,
    ) -> Trial:
        """At most about `timed` frames are timed, evenly spaced."""
        trial = self._trial
        trial["seconds"], trial["rate"] = seconds, mpps * 1e6
        trial["family"], trial["frame_bytes"] = sources.version, frame_bytes
        trial["destination"] = ip_address(SERVER[sources.version]).packed
        trial["flow_count"], trial["sources"][:flows] = flows, _sources(sources, flows)
        # It is odd, so that the timed frames take every place in a burst.
        trial["stride"] = math.ceil(mpps * 1e6 * seconds / timed) | 1 if mpps else _FLAT_OUT_STRIDE
        report = self._process.report()

        samples = trial["samples"][1 : 1 + report["samples"]]
        samples = samples[samples["arrived"] > 0]
        microsecond = report["hz"] / 1e6
        nanoseconds = (samples["arrived"] - samples["sent"]) * (1e3 / microsecond)
        offered = report["offered"] - (0 if self._shares_ring else report["refused"])
        start, end = report["start"], report["end"]
        return Trial(
            mpps,
            offered,
            report["arrived"],
            offered * microsecond / (end - start),
            report["arrived"] * microsecond / (max(end, report["last_arrival"]) - start),
            nanoseconds.clip(max=2**32 - 1).astype(np.uint32),
            int(samples["is_translated"].sum()),
        )
