"""A million pins, sent to a peer and carried over a restart. Both boxes' hosts share one core."""

import os
import select
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypeVar

import numpy as np

from bench.keys import MILLION, random_flows, rate_in_memory
from bench.measure import CORE, OTHER_CORE, Result, Target, cpu_clock
from bench.replay import FLOWS, NULL_PORT, replay_port
from bench.testpmd import check_available
from testbed.box import wireveil
from testbed.in_memory import PCAP_HEADER, InMemoryBox
from testbed.namespace import Namespace
from wireveil.config.load import load_config
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import start_nic
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.recorder import BoxName
from wireveil.lispp.module import Lispp
from wireveil.service.key_manager import KeyManager
from wireveil.service.peers import Peers

_ROTATION = 20_000 * 86400
_POOL = "198.51.100.0/24"
_PORTS = {"east": 9563, "west": 9564}
_REST_SECONDS = 1.5

_Value = TypeVar("_Value")


def _box(directory: Path, name: str, flows: int, now: float) -> InMemoryBox:
    """It has pinned the first of the same flows as any other, and rotated."""
    (other,) = _PORTS.keys() - {name}
    path = directory / f"{name}-{time.monotonic_ns()}.toml"
    path.write_text(
        f'[peers]\ncertificate = "pki/{name}.pem"\nlisten = "127.0.0.1:{_PORTS[name]}"\n'
        f'sites = {{ {other} = "127.0.0.1:{_PORTS[other]}" }}\n[[pool]]\nprefix = "{_POOL}"\n'
    )
    box = InMemoryBox(Keyring(load_config(path)), _ROTATION - 60)
    rate_in_memory(box, random_flows(MILLION + 5000, 1)[:flows].copy())
    for moment in (_ROTATION - 1, _ROTATION, now):
        box.advance(moment)
    return box


class _Hosts:
    """The loop of `run`, for both boxes."""

    def __init__(self, *boxes: InMemoryBox) -> None:
        self._boxes, self._offset = boxes, boxes[0].clock.now() - time.monotonic()
        self.peers: list[Peers] = []
        self.longest_step = 0.0

    def _step(self, work: Callable[[], _Value]) -> _Value:
        start = time.thread_time()
        result = work()
        self.longest_step = max(self.longest_step, time.thread_time() - start)
        return result

    def connect(self, stack: ExitStack) -> None:
        for box in self._boxes:
            config = box.key_manager.keyring.config
            table = config.section(Lispp).peers
            assert table
            self.peers.append(Peers(config, table))
            self.peers[-1].start(box.key_manager, stack)

    def run(self, seconds: float, until: Callable[[], bool] = lambda: False) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not until():
            wait = 0.05
            for box in self._boxes:
                box.clock.set(time.monotonic() + self._offset)
                wait = min(wait, self._step(box.key_manager.tick))
            for peers in select.select(self.peers, [], [], wait)[0]:
                self._step(peers.work)
                peers.tick(is_in_service=True)


def _transfer(directory: Path, east: InMemoryBox, role: str) -> Iterator[Result]:
    """Half of the traffic is pinned, at the box that forwards."""
    west = _box(directory, "west", FLOWS // 2, east.clock.now())
    pinned, fresh = random_flows(MILLION + 5000, 1), random_flows(FLOWS // 2, 2)
    records = np.random.default_rng(3).permutation(np.concatenate([pinned[: FLOWS // 2], fresh]))
    (flows := directory / "flows.pcap").write_bytes(PCAP_HEADER + records.tobytes())
    with Namespace("peers") as namespace, namespace.entered(), ExitStack() as stack:
        names = replay_port(flows), NULL_PORT
        ports = [prepare_port(name, n, 1500, stack) for n, name in enumerate(names)]
        memory = (east if role == "sender" else west).memory
        nic = stack.enter_context(closing(start_nic(memory.descriptor, ports, [CORE])))
        hosts = _Hosts(east, west)

        clock = cpu_clock(nic.id)

        def timed(work: Callable[[], None]) -> tuple[float, float]:
            """The rate for each second of the NIC's CPU time, and the seconds that it took."""
            before, used, start = nic.report()["ports"][1]["sent"], clock(), time.monotonic()
            work()
            sent = nic.report()["ports"][1]["sent"] - before
            return sent / (clock() - used) / 1e6, time.monotonic() - start

        def transfer() -> None:
            hosts.connect(stack)
            hosts.run(60, lambda: all(peers.status()["failover_safe"] for peers in hosts.peers))

        hosts.run(0.5)
        before, _ = timed(lambda: hosts.run(_REST_SECONDS))
        during, seconds = timed(transfer)
        hosts.run(_REST_SECONDS)
        after, _ = timed(lambda: hosts.run(_REST_SECONDS))
    if (count := west.key_manager.status()["pins"]["pinned"]) < MILLION:
        raise RuntimeError(f"only {count} pins arrived and were logged")
    west.key_manager.close()
    yield Result.of(f"until safe, the {role} forwarding", "s", [(seconds, 10)], Target(1, True))
    rates = [(during, (before + after) / 2)]
    yield Result.of("  its rate, beside that before and after", "Mpps", rates, Target(0.9))
    yield Result.of("  longest step of a loop, beside 1 s", "s", [(hosts.longest_step, 1)])


def _restart(box: InMemoryBox) -> Result:
    keyring, start = box.key_manager.keyring, time.perf_counter()
    box.key_manager.close()
    manager = KeyManager(Registers(SoftwareMemory()), keyring, box.clock, BoxName.of("soft:0"))
    seconds = time.perf_counter() - start
    if (count := manager.status()["pins"]["flows"]) < MILLION:
        raise RuntimeError(f"only {count} pins came back")
    return Result.of("saved and restored, beside 1 s", "s", [(seconds, 1)], Target(1, True))


def run(directory: Path) -> Iterator[Result]:
    check_available()
    os.sched_setaffinity(0, [OTHER_CORE])
    wireveil("init", "-c", directory / "wireveil.toml", _POOL)
    wireveil("certs", "--folder", directory / "pki", "--site", "east", "--site", "west")
    east = _box(directory, "east", MILLION + 5000, _ROTATION + 10)
    for role in ("receiver", "sender"):
        yield from _transfer(directory, east, role)
    yield _restart(east)
