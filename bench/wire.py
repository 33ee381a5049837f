"""TCP throughput and round trips between two Linux hosts over veth, beside testpmd."""

import json
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.measure import CORE, OTHER_CORE, Paused, Result, Target, by_turns, new_config
from bench.selection import SELECTION
from bench.testpmd import Testpmd, check_available
from testbed.box import Box, wait_until
from testbed.network import POOLS, SERVER, Network

_PINNED = ("taskset", "-c", str(OTHER_CORE))


def serve(network: Network) -> None:
    quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for server in (["iperf3", "-s"], ["sockperf", "server", "-i", SERVER[4]]):
        network.server.start(*_PINNED, *server, **quietly)
    wait_until(lambda: len(network.server.run("ss", "-Hltun").splitlines()) == 2, "they listened")


def _gigabits(network: Network) -> float:
    report = json.loads(network.client.run(*_PINNED, "iperf3", "-J", "-t", 1, "-c", SERVER[4]))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


def round_trip_microseconds(network: Network) -> float:
    pings = network.client.run(*_PINNED, "sockperf", "pp", "-t", 1, "--full-rtt", "-i", SERVER[4])
    (median,) = re.findall(r"percentile 50\.000 = +([\d.]+)", pings)
    return float(median)


def _start_peer(network: Network, device: str, buffers: str) -> int:
    """Returns its process id."""
    # `wireveil run` does this by itself.
    for host in (network.client, network.server):
        host.run("ethtool", "-K", "uplink", "tx", "off")
    devices = [device.format(*port) for port in enumerate(("inside", "outside"))]
    return Testpmd(network.wire, devices, buffers=buffers).process.pid


def beside_testpmd(
    directory: Path, device: str, buffers: str, mtu: int = 1500, turns: tuple[int, int] = (9, 5)
) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """Pairs of rates, and of round trips. `device` is formatted with a number and an interface."""
    check_available("iperf3", "sockperf", "ethtool")
    with Network(mtu=mtu) as ours, Network(mtu=mtu) as peer:
        box = Box(ours.wire, new_config(directory, [POOLS[4]]), "--cores", CORE)
        turn_of = {
            ours: Paused(ours.wire, box.nic_process_id()),
            peer: Paused(peer.wire, _start_peer(peer, device, buffers)),
        }
        for network in turn_of:
            serve(network)

        def compare(measure: Callable[[Network], float], turns: int) -> list[tuple[float, float]]:
            def take_turn(network: Network) -> float:
                with turn_of[network]:
                    return measure(network)

            return by_turns(
                lambda: take_turn(ours), lambda: take_turn(peer), SELECTION.turns(turns)
            )

        return compare(_gigabits, turns[0]), compare(round_trip_microseconds, turns[1])


def run(directory: Path) -> Iterator[Result]:
    # Buffers of one page, as wireveil's are: AF_XDP cannot reach all of a pool of others.
    device, buffers = "net_af_xdp{0},iface={1},busy_budget=0", "--mbuf-size=3840"
    rates, trips = beside_testpmd(directory, device, buffers)
    yield Result.of("iperf3", "Gbit/s", rates, Target(0.9))
    result = Result.of("", "us", trips)
    yield result._replace(case=f"sockperf round trip ({result.ours - result.peer:+.1f} us added)")
