"""iBF on one core, with four ports and the smallest frames, beside testpmd's two ports."""

import os
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from bench.ibf_fabric import RECEIVERS, frames_for, write_topology
from bench.measure import CORE, OTHER_CORE, Result, Target
from bench.replay import FLOWS, replay_port
from bench.runner import Runner, start_peer, take_turns
from bench.testpmd import check_available
from testbed.box import Box
from testbed.namespace import Namespace
from wireveil.ibf.report import node_table
from wireveil.ibf.topology import Topology
from wireveil.ibf.transmit import open_capture
from wireveil.service.control import request

PEER = "testpmd"
# Each case's [ibf] keys. The cache is much smaller than the capture, so looping is no replay.
CASES: dict[str, Mapping[str, object]] = {
    "AES": {},
    "static": {"function": "static"},
    "Moustique": {"function": "moustique"},
    "AES, bind_payload": {"bind_payload": True},
    "AES, replay_cache": {"replay_cache": 256},
}


def _null_port(number: int) -> str:
    return f"net_null{number},no-rx=1"


def _write_traffic(path: Path, topology: Topology) -> str:
    """Each frame is for one port, at random. Returns the device that replays them."""
    frames = [f for to in RECEIVERS for f in frames_for(topology, to, FLOWS // len(RECEIVERS))]
    random.Random(1).shuffle(frames)
    with open_capture(str(path), 0) as wire:
        for frame in frames:
            wire.put(frame, 0)
    return replay_port(path)


def start_forwarder(namespace: Namespace, path: Path, settings: Mapping[str, object]) -> Runner:
    """With these [ibf] keys. Its topology goes to `path`, and its frames beside that."""
    topology = write_topology(path, settings)
    traffic = _write_traffic(path.with_suffix(".pcap"), topology)
    config = topology.path.with_suffix(".node.toml")
    config.write_text("\n".join(node_table(topology, "node")))
    options = ["--insecure", f"--cores={CORE}", *(f"--port={n}={_null_port(n)}" for n in (2, 3))]
    box = Box(namespace, config, *options, inside=traffic, outside=_null_port(1))
    os.sched_setaffinity(box.process.pid, [OTHER_CORE])
    device = box.socket

    def sent() -> int:
        status = request(device, "status")
        if set(status["dropped"]) - {"ibf-replay"}:
            raise RuntimeError(f"not every frame was forwarded: {status['counters']}")
        return sum(port["sent"] for port in status["ports"])

    return Runner(namespace, box.nic_process_id(), sent)


def packet_rates(directory: Path, cases: Sequence[str] = tuple(CASES)) -> dict[str, list[float]]:
    """Mpps in each turn, for each case and the peer."""
    check_available()
    with Namespace("ibf") as namespace:
        runners = {
            case: start_forwarder(namespace, directory / f"rate{number}.toml", CASES[case])
            for number, case in enumerate(cases)
        }
        runners[PEER] = start_peer(namespace, replay_port(directory / f"rate{len(cases) - 1}.pcap"))
        turns = take_turns(list(runners.values()))
    return dict(zip(runners, map(list, zip(*turns, strict=True)), strict=True))


def run(directory: Path) -> Iterator[Result]:
    rates = packet_rates(directory)
    for case in CASES:
        pairs = list(zip(rates[case], rates[PEER], strict=True))
        yield Result.of(case, "Mpps", pairs, Target(0.5) if case == "AES" else None)
