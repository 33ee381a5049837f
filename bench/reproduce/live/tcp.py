"""iperf3 between a client and a server, on either side of a device."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress

from bench.measure import CORE, UnavailableError
from bench.reproduce.live import stand_in
from bench.reproduce.live.device import Device
from bench.reproduce.live.experiment import Case
from bench.reproduce.live.link import BYSTANDER, FAR, LINK, borrow, is_dpdk_port
from bench.reproduce.parts import Context, need_tools
from bench.reproduce.repeats import take_turns
from testbed.namespace import Namespace
from testbed.network import SERVER

_SOCKET_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_CLIENT_HOST = 7  # Within any pool.
_PROBE_PORT, _PROBES = 40000, 40


def _source(case: Case) -> str:
    return str(case.network[_CLIENT_HOST]) if case.design else BYSTANDER[case.network.version]


class TcpTest(ExitStack):
    """The reference is a source in no pool, through the same device."""

    def __init__(self, context: Context) -> None:
        super().__init__()
        need_tools("ip", "taskset", "iperf3")
        given, self._experiment = context.rig.interfaces, context.rig.experiment
        if any(map(is_dpdk_port, given or ())):
            raise UnavailableError("TCP needs the kernel's interfaces as --inside and --outside")
        with ExitStack() as stack:
            self.device = Device(stack, context)
            if not given:
                stand_in.start_stand_in(stack, self.device.config)
                self.device.find_stand_in()
            inside, outside = given or stand_in.INTERFACES
            self._client = self._host(stack, "client", inside, BYSTANDER, FAR)
            self._server = self._host(stack, "server", outside, FAR, BYSTANDER)
            self._server.ip(*(f"address add {address} dev lo" for address in SERVER.values()))
            self.push(stack.pop_all())

    @staticmethod
    def _host(
        stack: ExitStack, role: str, interface: str, own: dict[int, str], other: dict[int, str]
    ) -> Namespace:
        host = stack.enter_context(Namespace(role))
        host.sysctl({"net.ipv6.conf.default.accept_dad": 0, "net.ipv4.conf.all.arp_announce": 2})
        borrow(stack, host, interface)
        for family, link in LINK.items():
            host.ip(
                f"address add {own[family]}/{link.prefixlen} dev {interface}",
                f"-{family} route add default via {other[family]}",
            )
        return host

    def _check(self, case: Case) -> None:
        family, source = case.network.version, _source(case)
        self.device.use(case)
        if case.design:
            self._client.ip(f"address replace {source} dev lo")
        sender, receiver = (
            host.socket(_SOCKET_FAMILIES[family], socket.SOCK_DGRAM)
            for host in (self._client, self._server)
        )
        with sender, receiver:
            sender.bind((source, _PROBE_PORT))
            receiver.bind((SERVER[family], 0))
            receiver.settimeout(0.5)
            for _ in range(_PROBES):  # A real link takes seconds to come up.
                sender.sendto(b"", receiver.getsockname())
                with suppress(TimeoutError):
                    seen_as = receiver.recvfrom(1)[1][:2]
                    return self.device.check(case, seen_as != (source, _PROBE_PORT))
        raise self.device.silence(case)

    def _gigabits(self, case: Case) -> float:
        self.device.use(case)
        cores = ",".join(map(str, os.sched_getaffinity(0) - {CORE} or {CORE}))
        iperf3, seconds = ("taskset", "-c", cores, "iperf3"), self._experiment.tcp_seconds
        # The server ends with its test, so the next configuration cannot cut that test's close.
        server = self._server.start(*iperf3, "-s1", "--forceflush", stdout=subprocess.PIPE)
        if not any("listening" in line for line in server.stdout or ()):
            raise RuntimeError("iperf3's server did not start")
        options = "-J", "-t", seconds, "-B", _source(case), "-c", SERVER[case.network.version]
        results = json.loads(self._client.run(*iperf3, *options, timeout=seconds + 60))
        if problem := results.get("error"):
            raise RuntimeError(f"iperf3: {problem}")
        server.communicate(timeout=60)
        return float(results["end"]["sum_received"]["bits_per_second"]) / 1e9

    def gigabits(self) -> dict[Case, list[float]]:
        """For each repeat of each case of the experiment, and of its reference."""
        cases = self.device.accepted(self._experiment.cases)
        for case in cases:
            self._check(case)
        return take_turns(cases, self._gigabits, self._experiment.repeats)
