"""200 sites in memory on three members of etcd, with mutual TLS; the peer is what is allowed."""

import logging
import multiprocessing
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from ipaddress import IPv4Network
from multiprocessing.connection import Connection
from pathlib import Path

from bench.measure import Result, Target, UnavailableError
from testbed.box import wait_until, wireveil
from testbed.etcd import Cluster
from testbed.in_memory_site import InMemorySite
from wireveil.cli.list import change
from wireveil.config.load import load_own
from wireveil.etcd.client import EtcdError
from wireveil.fleet.drafts import read_draft
from wireveil.fleet.publisher import Options, Publisher
from wireveil.fleet.store import Store, open_store
from wireveil.keys.seed import Seed

SITES, STAGING_SECONDS, CHANGES_PER_SECOND = 200, 5, 10
# Changes are offered faster than the target, so that the rate measured is not merely the offer.
_OFFERED_PER_SECOND, _CHANGES = 15, 120
# With more, their threads spend the time on Python's lock, which real sites do not share.
_SITES_PER_PROCESS = 10
# Their hundreds of threads would otherwise starve etcd of the CPU, and it would lose its leader.
_SITES_NICENESS = 10
# Less than the usual ten seconds of learning, so the sites switch twice as often.
_SETTINGS = """
[keys]
offset = "{offset}s"
[pins]
learn_ms = 3000
[[list]]
name = "out"
prefixes = []
[[pool]]
prefix = "198.18.0.0/16"
exempt = ["@out"]
[[pool]]
prefix = "2001:db8::/40"
"""


def _host(configs: Sequence[Path], parent: Connection) -> None:
    """Runs some sites until told to stop, and then says how long each one's list in force is."""
    os.nice(_SITES_NICENESS)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # Waking preempts no other site.
    logging.disable()  # Each would say that it is late; the figures say by how much.
    # Or they would pass Python's lock round at each call into C, which doubles their CPU time.
    turns = threading.RLock()
    sites = [InMemorySite(config, turns=turns) for config in configs]
    parent.recv()
    parent.send([len(site.key_manager.keyring.config.lists["out"]) for site in sites])


def _own_file(folder: Path, name: str, endpoints: Sequence[object], seed: Seed) -> Path:
    (path := folder / f"{name}.toml").write_text(
        f'[keys]\nseed_file = "{name}.seed"\n[pins]\nflows = 4096\n[fleet]\n'
        f'endpoints = {list(map(str, endpoints))}\ncertificate = "pki/{name}.pem"\n'
        + f'site = "{name}"\n'
        * (name != "ops")
    )
    path.with_suffix(".seed").touch(0o600)
    path.with_suffix(".seed").write_bytes(seed.text())
    return path


def _offer_changes(desk: Path) -> float:
    """As a hook's commands would, less their start-up. Returns how many a second were accepted."""
    started = time.monotonic()

    def add(number: int) -> None:
        time.sleep(max(0, started + number / _OFFERED_PER_SECOND - time.monotonic()))
        address = IPv4Network((0xC612_0001 + 2 * number, 32))
        change(desk, "out", "+", [address], wait=False)

    with ThreadPoolExecutor(_CHANGES) as threads:
        list(threads.map(add, range(1, _CHANGES + 1)))
    return _CHANGES / (time.monotonic() - started)


def _await_version(store: Store, number: int) -> None:
    """A slow machine must show in the figures, and not end the run."""

    def is_in_force() -> bool:
        time.sleep(0.5)
        with suppress(EtcdError):
            return sum(report.version >= number for report in store.reports().values()) == SITES
        return False

    wait_until(is_in_force, f"every site ran version {number}", 120)


def run(directory: Path) -> Iterator[Result | str]:
    if not shutil.which("etcd"):
        raise UnavailableError("it needs etcd")
    os.sync()  # Or the sites and etcd would wait for the disk to take an earlier benchmark's files.
    names, seed = [f"site{n}" for n in range(SITES)], Seed.new()
    holders = [*(f"--site={name}" for name in names), *(f"--etcd=etcd{n}" for n in (1, 2, 3))]
    wireveil("certs", "--folder", directory / "pki", "--operator=ops", *holders)
    settings = _SETTINGS.format(offset=(int(time.time()) + 43200) % 86400)
    with ExitStack() as stack:
        members = stack.enter_context(Cluster(directory, 3, directory / "pki")).endpoints
        desk, pushed = _own_file(directory, "ops", members, seed), directory / "fleet.toml"
        own = load_own(desk)
        store = stack.enter_context(open_store(own, publishes=True))
        pushed.write_text(settings)
        wireveil("fleet", "push", pushed, "-c", desk)
        configs = [
            _own_file(directory, name, members[n % 3 :] + members[: n % 3], seed)
            for n, name in enumerate(names)
        ]
        hosts, spawning = [], multiprocessing.get_context("spawn")
        for first in range(0, SITES, _SITES_PER_PROCESS):
            ours, theirs = spawning.Pipe()
            some = configs[first : first + _SITES_PER_PROCESS]
            (process := spawning.Process(target=_host, args=(some, theirs))).start()
            stack.callback(process.join)
            stack.callback(process.kill)
            hosts.append(ours)
        _await_version(store, 1)
        pushed.write_text(f'{settings}cipher = "ff1"\n')
        started = time.time()
        publisher = Publisher(store, own, lambda _: None, print)
        published = publisher.push(read_draft(pushed)[0], Options())
        assert published
        assert len(published.boxes) == SITES
        seconds = time.time() - started
        yield Result.of(
            f"{SITES} sites stage a version", "s", [(seconds, STAGING_SECONDS)], Target(1, True)
        )
        _await_version(store, published.version.number)
        at = published.version.at
        yield (
            f"they switch {at - started:.1f} s after the push began, with 3 s of learning, and the "
            f"last reports it {time.time() - at:.1f} s later"
        )

        rate, ended = _offer_changes(desk), time.time()
        last = store.current().newest
        _await_version(store, last.number)
        waited = time.time() - ended
        for host in hosts:
            host.send(None)
        assert [size for host in hosts for size in host.recv()] == [_CHANGES] * SITES
        yield Result.of(
            "changes of a list that reach them all",
            "per s",
            [(rate, CHANGES_PER_SECOND)],
            Target(1),
        )
        yield (
            f"{_OFFERED_PER_SECOND} a second were offered, and the last was due "
            f"{last.at - ended:.1f} s later and in force everywhere {waited:.1f} s later; sites, "
            f"etcd and the operator share {os.cpu_count()} cores"
        )
