"""The software NIC's packet rate on one core, from memory to a null port, beside testpmd."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.measure import CORE, Result, Target, by_turns, new_config
from bench.testpmd import Testpmd, check_available
from bench.traffic import write_flows
from testbed.box import Box
from testbed.namespace import Namespace
from wireveil.nic.control import find_device, request

_SECONDS = 2
_NULL_PORT = "net_null0,no-rx=1"


def _ours(config: Path, replay: str) -> float:
    with Namespace("nic") as namespace:
        Box(namespace, config, "--cores", CORE, inside=replay, outside=_NULL_PORT)
        device = find_device(None, config)
        before, start = request(device, "status"), time.perf_counter()
        time.sleep(_SECONDS)
        after, end = request(device, "status"), time.perf_counter()
    if after["passed"] or after["dropped"]:
        raise RuntimeError(f"not every packet was translated: {after['counters']}")
    return float(after["ports"][1]["sent"] - before["ports"][1]["sent"]) / (end - start) / 1e6


def _peer(log: Path, replay: str) -> float:
    with Namespace("nic") as namespace:
        return Testpmd(namespace, [replay, _NULL_PORT], log).packets_per_second(_SECONDS) / 1e6


def _compare(directory: Path, case: str, prefixes: Sequence[str], target: Target | None) -> Result:
    config, flows = new_config(directory, prefixes), directory / "flows.pcap"
    write_flows(flows, prefixes)
    replay = f"net_pcap0,rx_pcap={flows},infinite_rx=1"
    pairs = by_turns(
        lambda: _ours(config, replay),
        lambda: _peer(directory / "testpmd.log", replay),
        turns=5 if target else 3,
    )
    return Result.of(case, "Mpps", pairs, target)


def run(directory: Path) -> Iterator[Result]:
    check_available()
    yield _compare(directory, "IPv4, one /24", ["198.51.100.0/24"], Target(0.6))
    yield _compare(directory, "IPv6, one /64", ["2001:db8::/64"], Target(0.5))
    yield _compare(directory, "IPv4, 64 /24s", [f"10.{n}.{n}.0/24" for n in range(64)], None)
