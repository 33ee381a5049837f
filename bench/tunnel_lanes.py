"""Two software NICs under a controller, with a pair of networks for each way of carrying traffic.

All lanes are up at once, so that they can be measured by turns.
"""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from bench.measure import CORE, OTHER_CORE, UnavailableError
from testbed.box import wait_until
from testbed.namespace import can_make_namespaces
from testbed.tunnels import (
    ENDPOINTS,
    Controller,
    Sites,
    make_certificates,
    site,
    start_node,
    write_profile,
)
from wireveil.device.nic.process import PROGRAM

_PINNED = ("taskset", "-c", str(OTHER_CORE))
_SIDES = ("west", "east"), ("east", "west")
_FIRST_PORT = 20000


class Lane(NamedTuple):
    name: str
    profile: Mapping[str, Any] | None = None  # A profile's top keys; without them, bypass.
    mtu: int = 1446  # The most that every suite fits into 1,500 bytes.
    tunnels: int = 1  # With more, each TCP connection has its own, chosen by its port.


def check_available() -> None:
    if not (can_make_namespaces() and PROGRAM.exists()):
        raise UnavailableError("it needs root, and a build with DPDK")


class Lanes(ExitStack):
    """The nodes share one core. The hosts and the controller have the other."""

    def __init__(self, directory: Path, lanes: Sequence[Lane]) -> None:
        super().__init__()
        check_available()
        self._lanes, self._runs, self._has_server = list(lanes), count(), False
        make_certificates(directory)
        for lane in lanes:
            self._write_profiles(directory, lane)
        with ExitStack() as stack:
            self._sites = sites = stack.enter_context(Sites())
            for near, far in _SIDES:
                self._route(near, far)
                bypass = "".join(
                    f'[[policy]]\nsrc = "{self._network(lane, near)}"\n'
                    f'dst = "{self._network(lane, far)}"\naction = "bypass"\n'
                    for lane in lanes
                    if lane.profile is None
                )
                start_node(sites.wire, directory, near, "--insecure", "--cores", CORE, more=bypass)
            self._controller = Controller(sites.wire, directory, "--insecure")
            os.sched_setaffinity(self._controller.process_id, [OTHER_CORE])
            for name in self._controller.tunnels():
                self._controller.wait_for(name)
            self.push(stack.pop_all())

    def _address(self, lane: Lane, side: str, host: int = 1) -> str:
        return f"10.{1 + (side == 'east')}.{1 + self._lanes.index(lane)}.{host}"

    def _network(self, lane: Lane, side: str) -> str:
        return f"{self._address(lane, side, 0)}/24"

    def _route(self, near: str, far: str) -> None:
        for lane in self._lanes:
            self._sites.hosts[near].ip(
                f"address add {self._address(lane, near)}/24 dev lo",
                f"route add {self._network(lane, far)} via {ENDPOINTS[far][4]} "
                f"src {self._address(lane, near)} mtu {lane.mtu}",
            )

    def _write_profiles(self, directory: Path, lane: Lane) -> None:
        if lane.profile is None:
            return
        west, east = (site(side, networks=[self._network(lane, side)]) for side, _ in _SIDES)
        write_profile(directory / f"tunnels/{lane.name}.toml", west, east, **lane.profile)
        # The first connection takes the tunnel above, as does whatever has no tunnel of its own.
        for number in range(1, lane.tunnels):
            left = west | {"ports": [_FIRST_PORT + number]}
            path = directory / f"tunnels/{lane.name}.{number}.toml"
            write_profile(path, left, east, protocol="tcp", **lane.profile)

    def renewals(self, lane: Lane) -> list[int]:
        """So far, for each of its tunnels."""
        tunnels = self._controller.tunnels()
        return [t["renewals"] for name, t in tunnels.items() if name.split(".")[0] == lane.name]

    def goodput_mbps(self, lane: Lane, connections: int = 1) -> float:
        """At the receiver, over one second."""
        west, east = self._sites.hosts.values()
        if not self._has_server:
            east.start(
                *_PINNED, "iperf3", "-s", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            self._has_server = True
        # Between runs, the server closes its socket and opens another.
        wait_until(
            lambda: east.run("ss", "-Hltn") and "ESTAB" not in east.run("ss", "-Htn"),
            "iperf3 listened",
        )
        # The client's ports are fixed, so a new server address keeps clear of TIME-WAIT.
        server = self._address(lane, "east", 1 + next(self._runs) % 254)
        options = ("-J", "-t", 1, "-P", connections, "--cport", _FIRST_PORT)
        client = ("-B", self._address(lane, "west"), "-c", server)
        report = json.loads(west.run(*_PINNED, "iperf3", *options, *client))
        if "error" in report:
            raise RuntimeError(f"iperf3: {report['error']}")
        ports = [each["local_port"] - _FIRST_PORT for each in report["start"]["connected"]]
        if ports != list(range(connections)):
            raise RuntimeError("this iperf3 does not give its connections consecutive ports")
        return float(report["end"]["sum_received"]["bits_per_second"]) / 1e6

    def round_trips_ms(self, lane: Lane, echoes: int) -> list[float]:
        """Of the echoes that were answered."""
        # Without a deadline, ping ends an interval after its last echo, and a late reply seems
        # lost. With one, it sends more until it has enough replies.
        options = ("-n", "-c", echoes, "-i", "0.004", "-w", 50)
        west = self._sites.hosts["west"]
        text = west.run(*_PINNED, "ping", *options, self._address(lane, "east"))
        replies = re.findall(r"icmp_seq=(\d+) .*time=([\d.]+) ms", text)
        return [float(time) for number, time in replies if int(number) <= echoes]
