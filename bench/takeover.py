"""From the death of the leading tunnel controller until the next has every tunnel, against 10 s."""

import time
from collections.abc import Iterator
from pathlib import Path
from shutil import which

from bench.measure import Result, Target, UnavailableError
from bench.tunnels import write_others
from testbed.box import WIREVEIL, wait_until, wireveil
from testbed.etcd import Cluster
from testbed.namespace import can_make_namespaces
from testbed.tunnels import Controller, Sites, make_certificates, start_both_nodes
from wireveil.device.nic.process import PROGRAM

TUNNELS = 1000
LIMIT_SECONDS = 10


def _await_leader(controllers: list[Controller]) -> Controller:
    def leaders() -> list[Controller]:
        return [
            each for each in controllers if each.leads() and each.log.count(": up\n") >= TUNNELS
        ]

    wait_until(leaders, "a leader had every tunnel", 60)
    return leaders()[0]


def run(directory: Path) -> Iterator[Result]:
    """Three controllers, three members of etcd and two software NICs, over TLS on loopback."""
    if not (can_make_namespaces() and PROGRAM.exists() and which("etcd")):
        raise UnavailableError("it needs root, etcd, and a build with DPDK")
    make_certificates(directory)
    more = "--controller spare --controller third --etcd etcd1 --etcd etcd2 --etcd etcd3"
    wireveil("certs", "--folder", pki := directory / "pki", *more.split())
    write_others(directory, TUNNELS)
    with (
        Sites() as sites,
        Cluster(directory / "etcd", pki=pki, hosts=[(sites.wire, "127.0.0.1")] * 3) as cluster,
    ):
        start_both_nodes(sites.wire, directory)
        etcd = list(map(str, cluster.endpoints))
        standing = [
            Controller(sites.wire, directory, name=name, etcd=etcd)
            for name in ("main", "spare", "third")
        ]
        sites.wire.run(WIREVEIL, "tunnel", "import", "-c", standing[0].config)
        leader = _await_leader(standing)
        for case, member in (f"among {TUNNELS:,}", None), ("with etcd's leader", cluster.leader()):
            standing.remove(leader)
            started = time.monotonic()
            leader.process.kill()
            if member:
                member.kill()
            leader = _await_leader(standing)
            seconds = time.monotonic() - started
            yield Result.of(
                f"takeover, {case}", "s", [(seconds, LIMIT_SECONDS)], Target(1, at_most=True)
            )
