"""`wireveil rewrite` beside tcprewrite: whole processes, on one core, file to file."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.measure import CORE, Result, Target, UnavailableError, by_turns, new_config
from bench.traffic import FLOWS, write_flows
from testbed.box import WIREVEIL
from testbed.network import POOLS

_PACKETS = 3_000_000
_PCAP_HEADER_BYTES = 24
_MEMORY_LIMIT_MEGABYTES = 150


def _write_capture(path: Path) -> None:
    write_flows(path, [POOLS[4]])
    records = path.read_bytes()[_PCAP_HEADER_BYTES:]
    with path.open("ab") as file:
        for _ in range(_PACKETS // FLOWS):
            file.write(records)
        file.truncate(_PCAP_HEADER_BYTES + len(records) // FLOWS * _PACKETS)


def run(directory: Path) -> Iterator[Result]:
    if not shutil.which("tcprewrite") or not shutil.which("time"):
        raise UnavailableError("it needs tcprewrite and GNU time")
    source, target = directory / "large.pcap", directory / "rewritten.pcap"
    _write_capture(source)
    config = new_config(directory, [POOLS[4]])
    megabytes: dict[str, float] = {}

    def rate(*command: str | Path) -> float:
        target.unlink(missing_ok=True)
        timed = ["taskset", "-c", str(CORE), "time", "-f", "%M", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(timed, check=True, capture_output=True)
        seconds = time.perf_counter() - start
        if target.stat().st_size != source.stat().st_size:
            raise RuntimeError(f"{command[0]} did not write every packet")
        megabytes[Path(command[0]).name] = int(done.stderr.split()[-1]) * 1024 / 1e6
        return _PACKETS / seconds / 1e6

    # Mapping one prefix onto another is quicker for tcprewrite than its --seed scrambling.
    pairs = by_turns(
        lambda: rate(WIREVEIL, "rewrite", "-c", config, "--direction", "out", source, target),
        lambda: rate("tcprewrite", f"--pnat={POOLS[4]}:10.0.0.0/24", "-i", source, "-o", target),
        turns=5,
    )
    yield Result.of("3 million 64-byte packets", "Mpps", pairs, Target(8))
    memory = [(megabytes["wireveil"], _MEMORY_LIMIT_MEGABYTES)]
    yield Result.of("peak memory, beside its limit", "MB", memory, Target(1, at_most=True))
