"""TCP throughput and round trips between two Linux hosts over veth, beside testpmd."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.measure import CORE, OTHER_CORE, Result, Target, new_config
from bench.testpmd import Testpmd, check_available
from testbed.box import Box, wait_until
from testbed.network import POOLS, SERVER, Network

_TURNS = 5
_PINNED = ("taskset", "-c", str(OTHER_CORE))


class Sample(NamedTuple):
    gigabits: float
    round_trip_microseconds: float


def _sample(network: Network) -> Sample:
    for server in (["iperf3", "-s"], ["sockperf", "server", "-i", SERVER[4]]):
        network.server.start(
            *_PINNED, *server, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
    wait_until(lambda: len(network.server.run("ss", "-Hltun").splitlines()) == 2, "they listened")
    report = json.loads(network.client.run(*_PINNED, "iperf3", "-J", "-t", 3, "-c", SERVER[4]))
    pings = network.client.run(*_PINNED, "sockperf", "pp", "-t", 1, "--full-rtt", "-i", SERVER[4])
    (median,) = re.findall(r"percentile 50\.000 = +([\d.]+)", pings)
    return Sample(report["end"]["sum_received"]["bits_per_second"] / 1e9, float(median))


def _ours(config: Path) -> Sample:
    with Network() as network:
        Box(network.wire, config, "--cores", CORE)
        return _sample(network)


def _peer() -> Sample:
    with Network() as network:
        # What `wireveil run` sees to by itself.
        for host in (network.client, network.server):
            host.run("ethtool", "-K", "uplink", "tx", "off")
        devices = [
            f"net_af_xdp{number},iface={name},busy_budget=0"
            for number, name in enumerate(("inside", "outside"))
        ]
        # Buffers of one page, as wireveil's are: AF_XDP cannot reach all of a pool of others.
        Testpmd(network.wire, devices, "--mbuf-size=3840")
        return _sample(network)


def run(directory: Path) -> Iterator[Result]:
    check_available("iperf3", "sockperf", "ethtool")
    config = new_config(directory, [POOLS[4]])
    turns = [(_ours(config), _peer()) for _ in range(_TURNS)]
    yield Result.of("iperf3", "Gbit/s", [(a.gigabits, b.gigabits) for a, b in turns], Target(0.9))
    trips = [(a.round_trip_microseconds, b.round_trip_microseconds) for a, b in turns]
    result = Result.of("", "us", trips)
    yield result._replace(case=f"sockperf round trip ({result.ours - result.peer:+.1f} us added)")
