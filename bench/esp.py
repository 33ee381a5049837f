"""AES-GCM tunnels on one core, from memory to a null port, beside DPDK's ipsec-secgw."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from bench.esp_peer import Secgw, Variant, build_variants
from bench.esp_site import Tunnel, new_tunnels, write_config, write_inbound, write_outbound
from bench.measure import CORE, OTHER_CORE, Result, Target
from bench.replay import NULL_PORT, replay_port
from bench.runner import Runner, take_turns
from bench.selection import SELECTION
from bench.testpmd import check_available
from testbed.box import Box
from testbed.namespace import Namespace
from wireveil.config.model import AES_128_ROUNDS
from wireveil.service.control import request

FRAME_SIZES = (60, 1400)
MANY = 10_000
_FRAMES, _TURNS = 1024, 31


class Case(NamedTuple):
    frame_size: int
    aes_bytes: int = 32
    inbound: bool = False

    def __str__(self) -> str:
        way = "decrypt" if self.inbound else "encrypt"
        return f"GCM-{8 * self.aes_bytes} {way}, {self.frame_size:,} B"


class Scaling(NamedTuple):
    mpps: list[tuple[float, float]]  # with many tunnels and with one, turn by turn
    total_mb: tuple[float, float]  # both processes, with their buffers and libraries


def _devices(directory: Path, tunnels: list[Tunnel], case: Case, frames: int) -> list[str]:
    write = write_inbound if case.inbound else write_outbound
    capture = write(directory / "frames.pcap", tunnels, case.frame_size, frames)
    return [replay_port(capture), NULL_PORT]


def _start(
    namespace: Namespace, directory: Path, tunnels: list[Tunnel], case: Case, frames: int
) -> tuple[Box, Runner, list[str]]:
    directory /= f"esp-{len(list(directory.iterdir()))}"
    config = write_config(directory, tunnels[:1], accepts_replays=case.inbound)
    devices = _devices(directory, tunnels, case, frames)
    inside, outside = devices[::-1] if case.inbound else devices
    options = ["--insecure"] * case.inbound
    box = Box(namespace, config, "--cores", CORE, *options, inside=inside, outside=outside)
    os.sched_setaffinity(box.process.pid, [OTHER_CORE])
    device = box.socket
    # Thousands take longer to load than a box is given to start.
    write_config(directory, tunnels, accepts_replays=case.inbound)
    request(device, "apply", config=str(config), aes_rounds=AES_128_ROUNDS, insecure=case.inbound)
    dropped_before = request(device, "status")["dropped"]

    def sent() -> int:
        status = request(device, "status")
        if status["passed"] or status["dropped"] != dropped_before:
            raise RuntimeError(f"not every packet took its tunnel: {status['counters']}")
        return int(status["ports"][not case.inbound]["sent"])

    return box, Runner(namespace, box.nic_process_id(), sent), devices


def rates(directory: Path, case: Case, variants: Sequence[Variant]) -> list[tuple[float, float]]:
    """Mpps of wireveil and of the peer's fastest variant, turn by turn."""
    tunnels = new_tunnels(1, case.aes_bytes)
    with Namespace("esp") as namespace:
        _, ours, devices = _start(namespace, directory, tunnels, case, _FRAMES)
        runners = [ours]
        for variant in variants:
            peer = Secgw(namespace, devices, tunnels[0], variant, case.inbound)
            runners.append(Runner(namespace, peer.process.pid, peer.sent))
        own, *peers = zip(*take_turns(runners, _TURNS), strict=True)
    return list(zip(own, max(peers, key=median), strict=True))


def _megabytes(box: Box) -> float:
    """What the two processes hold. A page that they share counts once."""
    pages: dict[str, int] = {}
    for process in (box.process.pid, box.nic_process_id()):
        maps = Path(f"/proc/{process}/smaps").read_text()
        for start, inode, size in re.findall(
            r"^(\w+)-\w+ \S+ \S+ \S+ (\d+).*?^Rss: +(\d+)", maps, re.M | re.S
        ):
            is_shared = "wireveil-registers" in re.findall(rf"^{start}-.*", maps, re.M)[0]
            name = inode if is_shared else f"{process} {start}"
            pages[name] = max(pages.get(name, 0), int(size))
    return sum(pages.values()) * 1024 / 1e6


def scaling(directory: Path, case: Case) -> Scaling:
    """Each frame takes another tunnel. With one tunnel, as many frames are played."""
    check_available()
    with Namespace("esp") as namespace:
        many, one = (
            _start(namespace, directory, new_tunnels(count, case.aes_bytes), case, MANY)
            for count in (MANY, 1)
        )
        mpps = [(first, second) for first, second in take_turns([many[1], one[1]], _TURNS)]
        return Scaling(mpps, (_megabytes(many[0]), _megabytes(one[0])))


def run(directory: Path) -> Iterator[Result]:
    """Each case is named with the range of the middle half of its turns' ratios."""
    check_available()
    variants = build_variants(directory)
    for aes_bytes, inbound in ((16, False), (32, False), (32, True)):
        for size in FRAME_SIZES:
            case = Case(size, aes_bytes, inbound)
            if not SELECTION.wants(str(case)):
                continue
            pairs = rates(directory, case, variants)
            low, _, high = quantiles(ours / peer for ours, peer in pairs)
            yield Result.of(f"{case} ({low:.2f} to {high:.2f})", "Mpps", pairs, Target(1.0))
