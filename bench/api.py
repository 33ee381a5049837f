"""`Mapper` on numpy arrays, in millions of rows a second of CPU time, beside fastfpe."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import numpy as np
from fastfpe import ff3_1

from bench.keys import random_flows, rate_in_memory
from bench.measure import CORE, Result, Target, by_turns, new_config
from testbed.in_memory import InMemoryBox
from testbed.network import POOLS
from wireveil.common.arrays import Array
from wireveil.config.load import load_config
from wireveil.config.own_files import audit_log
from wireveil.keys.keyring import Keyring
from wireveil.lispp import Mapper

_ROWS, _PEER_ROWS, _TURNS = 1_000_000, 5000, 7
_LEAST_RATE = 5
_PINS, _WIDE_POOL, _UNPINNED_REMOTE = 1_000_000, "198.51.0.0/16", "192.0.2.1:443"
_KEY, _TWEAK = bytes(range(16)).hex(), bytes(range(7)).hex()


def _subscribers(prefix: str) -> tuple[Array, Array]:
    chance, pool = np.random.default_rng(1), ip_network(prefix)
    ports = chance.integers(32768, 61000, _ROWS, np.uint16)
    if pool.version == 4:
        subnets = chance.integers(pool.num_addresses // 256, size=_ROWS, dtype=np.uint32)
        return int(pool[0]) + 256 * subnets + chance.integers(1, 255, _ROWS, np.uint32), ports
    network, mask = (np.frombuffer(each.packed, np.uint8) for each in (pool[0], pool.hostmask))
    return network | chance.integers(0, 256, (_ROWS, 16), np.uint8) & mask, ports


def _peer(prefix: str, addresses: Array, ports: Array, permute: Callable[..., str]) -> list[int]:
    """The paper's mapping on fastfpe's FF3-1. It has no rules, no archive and no log."""
    pool = ip_network(prefix)
    first, bits = int(pool[0]), pool.max_prefixlen - pool.prefixlen + 16
    numbers = addresses.tolist() if pool.version == 4 else map(int.from_bytes, addresses)
    return [
        int(permute(_KEY, _TWEAK, "01", f"{number - first << 16 | port:0{bits}b}"), 2)
        for number, port in zip(numbers, ports.tolist(), strict=True)
    ]


def _check_peer(directory: Path, prefix: str, addresses: Array, ports: Array) -> None:
    config, key = directory / "paper.conf", directory / "paper.key"
    key.touch(0o600)
    key.write_text(_KEY)
    config.write_text(
        f'[[pool]]\nprefix = "{prefix}"\nmapping = "paper"\n'
        f'key_file = "{key.name}"\ntweak = "{_TWEAK}"\n'
    )
    ours, pool = Mapper(config).map(addresses, ports), ip_network(prefix)
    for row, value in enumerate(_peer(prefix, addresses, ports, ff3_1.encrypt)):
        if ours.candidates(row) != ((pool[value >> 16], value & 0xFFFF),):
            raise RuntimeError("fastfpe gives other endpoints")


def _rate(rows: int, work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return rows / (time.process_time() - start) / 1e6


def _compare(
    case: str, ours: Callable[[], Any], peer: Callable[[], object], log: Path
) -> Iterator[Result | str]:
    elapsed = []

    def turn() -> float:
        log.unlink(missing_ok=True)
        start, rate = time.monotonic(), _rate(_ROWS, lambda: tuple(ours()))
        elapsed.append(time.monotonic() - start)
        return rate

    pairs = by_turns(turn, partial(_rate, _PEER_ROWS, peer), _TURNS)
    yield Result.of(case, "M/s", pairs)
    floor = [(rate, _LEAST_RATE) for rate, _ in pairs]
    yield Result.of("  beside the least that it promises", "M/s", floor, Target(1))
    if log.exists():
        rate, size = _ROWS / np.median(elapsed) / 1e6, log.stat().st_size / _ROWS
        yield f"  {rate:.2f} M/s with the wait for the disk; the log takes {size:.0f} bytes a row"


def _among_pins(directory: Path) -> Iterator[Result | str]:
    """A row that is not pinned must still be looked for in the log."""
    config = load_config(new_config(directory, [_WIDE_POOL]))
    epoch = config.epoch_at(int(time.time()))
    assert epoch
    box, flows = InMemoryBox(Keyring(config), epoch.start - 60), random_flows(_PINS, 1)
    rate_in_memory(box, flows)
    for second in (-1, 0, 10):
        box.advance(epoch.start + second)
    if (count := box.key_manager.status()["pins"]["pinned"]) < 0.9 * _PINS:
        raise RuntimeError(f"only {count} flows were pinned")
    box.key_manager.close()
    mapper, then = Mapper(config.path), epoch.start + 5
    addresses, ports = _subscribers(_WIDE_POOL)
    ours = partial(mapper.reveal, addresses, ports, at=then, proto="tcp", remote=_UNPINNED_REMOTE)
    peer = partial(_peer, _WIDE_POOL, addresses[:_PEER_ROWS], ports[:_PEER_ROWS], ff3_1.decrypt)
    yield from _compare("IPv4 reveal, beside a million pins", ours, peer, audit_log(config))


def run(directory: Path) -> Iterator[Result | str]:
    os.sched_setaffinity(0, [CORE])
    for family, prefix in POOLS.items():
        config = load_config(new_config(directory, [prefix]))
        # A box ran then, so the answers come from an archive, as an operator's do.
        then = int(time.time()) - 100
        box = InMemoryBox(Keyring(config), then - 10, "soft:0")
        box.advance(then + 10)
        box.key_manager.close()
        mapper, inside = Mapper(config.path), _subscribers(prefix)
        outside = tuple(mapper.map(*inside, at=then))
        if not all(map(np.array_equal, mapper.reveal(*outside, at=then), inside)):
            raise RuntimeError("reveal does not undo map")
        _check_peer(directory, prefix, inside[0][:100], inside[1][:100])
        for name, ask, (addresses, ports), permute in (
            ("map", mapper.map, inside, ff3_1.encrypt),
            ("reveal, audited", mapper.reveal, outside, ff3_1.decrypt),
        ):
            peer = partial(_peer, prefix, addresses[:_PEER_ROWS], ports[:_PEER_ROWS], permute)
            ours = partial(ask, addresses, ports, at=then)
            yield from _compare(f"IPv{family} {name}", ours, peer, audit_log(config))
    yield from _among_pins(directory)
