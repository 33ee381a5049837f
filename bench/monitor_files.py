"""The monitor on captures: beside traceanon, and at scale."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from bench import monitor_traffic as traffic
from bench.measure import CORE, UnavailableError, by_turns
from testbed.box import WIREVEIL

_KEY = "0123456789abcdefghijklmnopqrstuv"  # traceanon takes it as text
_FLOWS, _REPEATS, _PEER_REPEATS = 1 << 16, 92, 8
PAPER_NAMES = 200_000
_QUERIES_PER_NAME = 3


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def write_config(directory: Path, *feeds: dict[str, object], top: str = "") -> Path:
    """Alpha is 10 and the window 60 s, as in the paper, unless a feed says otherwise."""
    tables = "".join(
        "[[feed]]\n"
        + "".join(
            f"{k} = {json.dumps(v)}\n" for k, v in ({"clients": [traffic.CLIENTS]} | feed).items()
        )
        for feed in feeds
    )
    path = directory / f"monitor{len(list(directory.glob('*.toml')))}.toml"
    path.write_text(top + tables)
    return path


def _cost(*command: str | Path) -> tuple[Cost, str]:
    if not shutil.which("time"):
        raise UnavailableError("it needs GNU time")
    timed = ["taskset", "-c", str(CORE), "time", "-f", "%M", *map(str, command)]
    start = time.perf_counter()
    done = subprocess.run(timed, check=True, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    return Cost(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6), done.stdout


def mpps_beside_traceanon(
    directory: Path, clients: str = traffic.CLIENTS, turns: int = 3
) -> list[tuple[float, float]]:
    """Whole processes, file to file, with Crypto-PAn on the addresses of 64-byte packets.

    traceanon cannot tell which end is the client, so it encrypts both. With 0.0.0.0/0 as
    `clients`, wireveil does too.
    """
    if not shutil.which("traceanon"):
        raise UnavailableError("it needs traceanon, from libtrace-tools")
    # traceanon has no fixed cost, so a shorter file of the same packets gives its rate.
    source, shorter, target = (directory / name for name in ("all.pcap", "some.pcap", "out"))
    frames = list(traffic.small_packets(_FLOWS))
    traffic.write_capture(source, frames, _REPEATS)
    traffic.write_capture(shorter, frames, _PEER_REPEATS)
    key = directory / "feed.key"
    key.write_text(_KEY.encode().hex())
    key.chmod(0o600)
    feed = {"output": target.name, "key_file": key.name, "clients": [clients]}
    config = write_config(directory, dict(feed))

    def ours() -> float:
        target.unlink(missing_ok=True)
        cost, report = _cost(WIREVEIL, "monitor", "-c", config, "--read", source, "--json")
        if json.loads(report)["feeds"][0]["written"] != _FLOWS * _REPEATS:
            raise RuntimeError("wireveil did not write every packet")
        return _FLOWS * _REPEATS / cost.seconds / 1e6

    def peer() -> float:
        target.unlink(missing_ok=True)
        cost, _ = _cost("traceanon", "-sd", "-c", _KEY, f"pcapfile:{shorter}", f"pcapfile:{target}")
        if target.stat().st_size != shorter.stat().st_size:
            raise RuntimeError("traceanon did not write every packet")
        return _FLOWS * _PEER_REPEATS / cost.seconds / 1e6

    pairs = by_turns(ours, peer, turns)
    for path in (source, shorter, target):
        path.unlink()
    return pairs


def costs_at_scale(directory: Path, turns: int = 2) -> list[tuple[Cost, Cost]]:
    """The paper's 200,000 names among 8,000 clients, all within one window; and ten times both."""
    config = write_config(directory, {"output": os.devnull, "window": "2h"})
    captures = {scale: directory / f"names{scale}.pcap" for scale in (1, 10)}
    for scale, path in captures.items():
        traffic.write_queries(
            path, scale * PAPER_NAMES, scale * traffic.HOUSEHOLDS, _QUERIES_PER_NAME, 7200
        )

    def cost_of(scale: int) -> Cost:
        cost, report = _cost(WIREVEIL, "monitor", "-c", config, "--read", captures[scale], "--json")
        (feed,) = json.loads(report)["feeds"]
        if feed["names"]["total"] != scale * PAPER_NAMES or any(feed["at_cap"].values()):
            raise RuntimeError(f"not every name was counted: {feed}")
        return cost

    costs = [(cost_of(1), cost_of(10)) for _ in range(turns)]
    for path in captures.values():
        path.unlink()
    return costs
