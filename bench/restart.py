"""The traffic that a planned restart loses, and how soon a fault reaches the far router."""

import os
import signal
import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

from pyroute2 import IPRoute

from bench.measure import Result, Target, UnavailableError
from bench.selection import SELECTION
from testbed.box import Box, wait_until, wireveil
from testbed.namespace import can_make_namespaces
from testbed.network import CLIENT, POOLS, SERVER, Network
from testbed.traffic import Headers, Shape

_PROBE_SECONDS, _TURNS = 0.002, 2
_IFF_LOWER_UP = 1 << 16
_PINS, _POOLS, _SENDINGS = 1_000_000, 200, 5


class _Probe:
    """A datagram every 2 ms, which the server takes as it comes."""

    def __init__(self, network: Network) -> None:
        self._client = network.client.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._server = network.server.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._client.bind((CLIENT[4], 0))
        self._server.bind((SERVER[4], 0))
        self._server.setblocking(False)
        # Otherwise ARP's retry, a second after the link was down, would count against the peer.
        mac = network.server.run("cat", "/sys/class/net/uplink/address")
        network.client.ip(f"neighbour replace 192.0.2.2 lladdr {mac} dev uplink")

    def _longest_silence(self, is_over: Event) -> float:
        last, longest = time.monotonic(), 0.0
        while time.monotonic() < last + 30:
            was_over = is_over.is_set()
            with suppress(OSError):
                self._client.sendto(b"probe", self._server.getsockname())
            time.sleep(_PROBE_SECONDS)
            with suppress(BlockingIOError):
                while self._server.recv(64):
                    longest, last = max(longest, time.monotonic() - last), time.monotonic()
                    if was_over:
                        return longest
        raise TimeoutError("the traffic did not come back")

    def gap_during(self, event: Callable[[], object]) -> float:
        is_over = Event()
        with ThreadPoolExecutor(1) as thread:
            gap = thread.submit(self._longest_silence, is_over)
            try:
                event()
            finally:
                is_over.set()
            return gap.result()


def _beside_a_second(case: str, seconds: float) -> Result:
    return Result(case, "s", seconds, 1, seconds, Target(1, at_most=True))


def _new_config(path: Path, *more_pools: str) -> Path:
    """What `init` writes, in the hour before a rotation, when every flow is pinned."""
    wireveil("init", "-c", path, *POOLS.values(), *more_pools)
    offset = f'offset = "{(int(time.time()) + 3600) % 86400}s"'
    path.write_text(path.read_text().replace('offset = "0h"', offset))
    return path


def _add_pins(network: Network, box: Box, count: int) -> None:
    sender = network.client.packet_socket("uplink", 0)
    frames = Shape([POOLS[4]], {Headers(4, socket.IPPROTO_TCP): 1}, sites=1000).flows(count)
    # The sender can outrun a forwarder that is learning every flow.
    for _ in range(_SENDINGS):
        for frame in frames.frames():
            sender.send(frame)
        if (status := box.status())["pins"]["flows"] > 0.99 * count:
            return
    raise RuntimeError(f"the flows were not pinned: {status}")


def _restarts(config: Path, case: str, pins: int = 0) -> Iterator[Result]:
    with Network() as network:
        probe, box = _Probe(network), Box(network.wire, config)
        if pins:
            _add_pins(network, box, pins)
        gaps = [probe.gap_during(box.restart) for _ in range(SELECTION.turns(_TURNS))]
        yield _beside_a_second(f"restart, {case}", max(gaps))
        plain = probe.gap_during(lambda: (box.stop(), Box(network.wire, config)))
        yield Result.of("  beside a stop and a start", "s", [(max(gaps), plain)])


_FAULTS: dict[str, Callable[[Network, Box], object]] = {
    "a pulled cable": lambda network, _: network.client.ip("link set uplink down"),
    "SIGTERM": lambda _, box: box.process.terminate(),
    "SIGKILL of run": lambda _, box: box.process.kill(),
    "SIGKILL of the NIC": lambda _, box: os.kill(box.nic_process_id(), signal.SIGKILL),
}


def _time_to_link_down(config: Path, fault: Callable[[Network, Box], object]) -> float:
    with Network() as network:
        box = Box(network.wire, config)
        with network.server.entered(), IPRoute() as route:
            index, start = socket.if_nametoindex("uplink"), time.monotonic()
            fault(network, box)
            wait_until(lambda: not route.get_links(index)[0]["flags"] & _IFF_LOWER_UP, "it fell")
            return time.monotonic() - start


def run(directory: Path) -> Iterator[Result | str]:
    if not can_make_namespaces():
        raise UnavailableError("it needs root and iproute2")
    yield "On veth. A restart's figure is the longest silence in a stream of datagrams."
    pools = [f"100.64.{n}.0/24" for n in range(_POOLS - len(POOLS))]
    for case, more_pools, pins in (
        ("two pools", [], 0),
        (f"{_POOLS} pools", pools, 0),
        ("a million pins", [], _PINS),
    ):
        if SELECTION.wants(case):
            yield from _restarts(_new_config(directory / f"{case}.toml", *more_pools), case, pins)
    config = _new_config(directory / "links.toml")
    for name, fault in _FAULTS.items():
        if SELECTION.wants(case := f"link down after {name}"):
            yield _beside_a_second(case, _time_to_link_down(config, fault))
