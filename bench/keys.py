"""Rotation and look-ups. Rates are beside the same box without pins; the rest, beside limits."""

import os
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from bench.measure import CORE, Result, Target, by_turns, new_config
from bench.replay import NULL_PORT, replay_port
from bench.runner import Runner, take_turns
from bench.testpmd import check_available
from testbed.box import WIREVEIL
from testbed.in_memory import PCAP_HEADER, InMemoryBox
from testbed.namespace import Namespace
from wireveil.config.load import load_config
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import start_nic
from wireveil.keys.keyring import Keyring

MILLION = 1_000_000
_POOL = "198.51.100.0/24"
_REPLAYED = 4096
_RECORD_BYTES = 80
_HALF, _LIMIT = Target(0.5), Target(1, at_most=True)
_DAY = 86400
_ROTATION = 20_000 * _DAY
_DRAINING = _ROTATION + 10
_REQUESTS = 100_000
# Each with a zone whose clocks do not change, so that no request is refused.
_SPELLINGS = (
    ("%Y-%m-%dT%H:%M:%SZ", "UTC"),
    ("%Y-%m-%d %H:%M:%S.%f %z", "Asia/Kolkata"),
    ("[%d/%b/%Y:%H:%M:%S %z]", "Asia/Tokyo"),
    ("%a, %d %b %Y %H:%M:%S GMT%z (JST)", "Asia/Tokyo"),
    ("%a %b %d %H:%M:%S UTC %Y", "UTC"),
    ("%B %d, %Y %I:%M:%S %p Asia/Kolkata", "Asia/Kolkata"),
)

Records = NDArray[np.uint8]


def random_flows(count: int, seed: int) -> Records:
    """pcap records of 64-byte TCP frames, from any subscriber to one of 65,536 servers."""
    frame = bytes.fromhex(
        "020000000002 020000000001 0800 4500003200000000400600 00 c6336400 cb000000"
        "0000 01bb 0000000000000000 5010 ffff 00000000"
    ).ljust(64, b"\0")
    record = np.frombuffer(struct.pack("<4I", 0, 0, 64, 64) + frame, np.uint8)
    records, chance = np.tile(record, (count, 1)), np.random.default_rng(seed)
    for at, low, high in ((29, 1, 255), (32, 0, 256), (33, 0, 256), (34, 128, 238), (35, 0, 256)):
        records[:, 16 + at] = chance.integers(low, high, count)
    return records


def rate_in_memory(box: InMemoryBox, records: Records) -> float:
    """Returns millions of packets a second. As from a port, each burst is in the cache."""
    buffer = np.empty((1024, _RECORD_BYTES), np.uint8)
    seconds = 0.0
    for at in range(0, len(records), len(buffer)):
        part = buffer[: len(records) - at]
        part[:] = records[at : at + len(buffer)]
        view = part.data.cast("B")
        start = time.thread_time()
        box.feed(view, 0)
        seconds += time.thread_time() - start
    return len(records) / seconds / 1e6


def _config(directory: Path, prefix: str, keys: str = "", pool: str = "") -> Path:
    path = new_config(directory, [prefix])
    seed = load_config(path).keys.seed_file
    path.write_text(f'[keys]\nseed_file = "{seed}"\n{keys}\n[[pool]]\nprefix = "{prefix}"\n{pool}')
    return path


def _box(config: Path, now: float) -> InMemoryBox:
    return InMemoryBox(Keyring(load_config(config)), now)


def _megabytes(box: InMemoryBox) -> float:
    """The device's pages, and the host's byte for each entry."""
    pins = box.key_manager.status()["pins"]
    return (
        512 * os.fstat(box.memory.descriptor).st_blocks + (pins["capacity"] if pins else 0)
    ) / 1e6


def _runner(stack: ExitStack, box: InMemoryBox, flows: Path) -> Runner:
    ports = [
        prepare_port(name, n, 1500, stack) for n, name in enumerate((replay_port(flows), NULL_PORT))
    ]
    nic = stack.enter_context(closing(start_nic(box.memory.descriptor, ports, [CORE])))
    return Runner(stack, nic.id, lambda: int(nic.report()["ports"][1]["sent"]))


def _on_the_nic(
    directory: Path, ours: InMemoryBox, peer: InMemoryBox, records: Records
) -> list[tuple[float, float]]:
    flows = directory / "flows.pcap"
    flows.write_bytes(PCAP_HEADER + records[:_REPLAYED].tobytes())
    with Namespace("keys") as namespace, namespace.entered(), ExitStack() as stack:
        turns = take_turns([_runner(stack, box, flows) for box in (ours, peer)])
    return [(first, second) for first, second in turns]


def _rates(directory: Path, config: Path) -> Iterator[Result]:
    steady = _box(_config(directory, _POOL, 'rotation = "hard-cut"'), _DRAINING)
    pinned, fresh = random_flows(MILLION + 5000, 1), random_flows(MILLION, 2)
    mixed = np.where(np.random.default_rng(3).random((MILLION, 1)) < 0.5, pinned[:MILLION], fresh)
    box = _box(config, _ROTATION - _DAY / 2)
    empty = _on_the_nic(directory, box, steady, fresh)
    yield Result.of("NIC, empty table", "Mpps", empty, Target(0.97))

    box.advance(_ROTATION - 60)
    os.sched_setaffinity(0, [CORE])
    learning = rate_in_memory(box, pinned), rate_in_memory(steady, pinned)
    yield Result.of("in memory, learning a million flows", "Mpps", [learning])
    box.advance(_ROTATION)
    box.advance(_DRAINING)
    if (count := box.key_manager.status()["pins"]["pinned"]) < MILLION:
        raise RuntimeError(f"only {count} flows were pinned")
    yield Result.of(
        "memory of a million pins", "MB", [(_megabytes(box) - _megabytes(steady), 100)], _LIMIT
    )
    for case, records in (("all pinned", pinned), ("half pinned", mixed), ("none pinned", fresh)):
        turns = by_turns(
            partial(rate_in_memory, box, records), partial(rate_in_memory, steady, records), 9
        )
        yield Result.of(f"in memory, a million flows, {case}", "Mpps", turns, _HALF)
    for case, records in (("all pinned", pinned), ("half pinned", mixed)):
        turns = _on_the_nic(directory, box, steady, records)
        yield Result.of(f"NIC, 4,096 flows, {case}", "Mpps", turns, _HALF)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _new_epochs(directory: Path) -> Iterator[Result]:
    for engine in ("auto", "round-table"):
        box = _box(_config(directory, "10.0.0.0/16", pool=f'engine = "{engine}"'), _ROTATION)
        turns = [(_seconds(partial(box.advance, _ROTATION + n * _DAY)), 1.0) for n in range(1, 6)]
        yield Result.of(f"a new epoch for a /16, {engine}", "s", turns, _LIMIT)


def _spelled(second: int) -> str:
    spelling, zone = _SPELLINGS[second % len(_SPELLINGS)]
    return datetime.fromtimestamp(second, ZoneInfo(zone)).strftime(spelling)


def _look_ups(directory: Path, config: Path, case: str, first: int, days: float) -> Result:
    chance, path = np.random.default_rng(4), directory / "requests.csv"
    columns = ((first, first + int(days * _DAY)), (1, 255), (12000, 65536))
    rows = zip(*(chance.integers(*bounds, _REQUESTS).tolist() for bounds in columns), strict=True)
    with path.open("w") as requests:
        requests.write("time,ip,port\n")
        requests.writelines(f'"{_spelled(t)}",198.51.100.{h},{port}\n' for t, h, port in rows)
    command: list[str | Path] = [WIREVEIL, "reveal", "-c", config, "--csv", path]
    with (directory / "answers.csv").open("w+") as answers:
        start = time.perf_counter()
        done = subprocess.run(command, stdout=answers, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        answers.seek(0)
        if done.returncode not in (0, 3) or sum(1 for _ in answers) <= _REQUESTS:
            raise RuntimeError(f"not every request was answered: {done.stderr}")
    return Result.of(f"100,000 look-ups, {case}", "s", [(seconds, 10)], _LIMIT)


def run(directory: Path) -> Iterator[Result]:
    yield from _new_epochs(directory)
    config = _config(directory, _POOL)
    yield _look_ups(directory, config, "over 90 days", _ROTATION - 100 * _DAY, 90)
    check_available()
    yield from _rates(directory, config)
    yield _look_ups(directory, config, "among a million pins", _DRAINING, 0.5)
