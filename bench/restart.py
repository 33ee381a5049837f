"""The traffic that a planned restart loses, beside a stop and a start."""

import socket
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Event

from bench.measure import Result, Target, UnavailableError
from bench.selection import SELECTION
from testbed.box import Box, wireveil
from testbed.namespace import can_make_namespaces
from testbed.network import CLIENT, POOLS, SERVER, Network

_PROBE_SECONDS, _TURNS = 0.002, 3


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


def run(directory: Path) -> Iterator[Result | str]:
    if not can_make_namespaces():
        raise UnavailableError("it needs root and iproute2")
    config = directory / "wireveil.toml"
    wireveil("init", "-c", config, *POOLS.values())
    with Network() as network:
        probe, boxes = _Probe(network), [Box(network.wire, config)]

        def stop_and_start() -> None:
            boxes[-1].stop()
            boxes.append(Box(network.wire, config))

        pairs = [
            (probe.gap_during(boxes[-1].restart), probe.gap_during(stop_and_start))
            for _ in range(SELECTION.turns(_TURNS))
        ]
    yield "The longest silence in a stream of datagrams, on veth, with the file that `init` writes."
    yield Result.of("`restart`, beside a stop and a start", "s", pairs)
    worst = max(ours for ours, _ in pairs)
    yield Result("the longest of those, beside one second", "s", worst, 1, worst, Target(1, True))
