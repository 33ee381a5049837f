"""`make bench`, or `python -m bench`."""

import os
import sys
import tempfile
import time
import traceback
from importlib import import_module
from pathlib import Path

import click

from bench.measure import Result, UnavailableError
from bench.selection import SELECTION

BENCHMARKS = (
    "cipher",
    "nic",
    "cores",
    "options",
    "wire",
    "jumbo",
    "nftables",
    "tunnels",
    "rewrite",
    "privacy",
    "keys",
    "peers",
    "restart",
    "model",
    "esp",
    "esp_many",
    "esp_goodput",
    "fpe",
    "api",
    "ibf",
    "ibf_latency",
    "monitor",
    "fleet",
    "takeover",
    "scaling",
)


def _is_missed(result: Result) -> bool:
    return result.target is not None and not result.target.is_met_by(result.ratio)


def _line(result: Result) -> str:
    verdict = f"{result.target}: {'MISSED' if _is_missed(result) else 'met'}"
    return (
        f"  {result.case:<44}{result.ours:9.2f}{result.peer:9.2f} {result.unit:<7}"
        f"{result.ratio:6.2f}x  {verdict if result.target else ''}"
    )


def _run(name: str) -> bool:
    """Prints a benchmark's results and remarks. Returns whether it failed or missed a target."""
    benchmark, start = import_module(f"bench.{name}"), time.monotonic()
    print(f"{name}: {benchmark.__doc__}", flush=True)
    results = []
    with tempfile.TemporaryDirectory() as directory:
        try:
            for row in benchmark.run(Path(directory)):
                if isinstance(row, Result):
                    results.append(row)
                print(_line(row).rstrip() if isinstance(row, Result) else f"  {row}", flush=True)
        except UnavailableError as error:
            print(f"  skipped: {error}")
            return any(map(_is_missed, results))
        except Exception:
            # The whole takes half an hour, which one failure should not waste.
            print(f"  FAILED:\n{traceback.format_exc()}", flush=True)
            return True
    if not results:
        sys.exit(f"{name} has no case with the words {' or '.join(SELECTION.phrases)}")
    print(f"  ({time.monotonic() - start:.0f} s)")
    return any(map(_is_missed, results))


@click.command(epilog=f"The benchmarks: {', '.join(BENCHMARKS)}.")
@click.argument("choices", metavar="[NAME[:WORD,...]]...", nargs=-1)
@click.option("--turns", type=click.IntRange(2), help="At most so many, for a quick look.")
def main(choices: tuple[str, ...], turns: int | None) -> None:
    """Run benchmarks, and exit 1 if a target is missed.

    In nic, cores, rewrite and esp, words select the cases that have them all, as in
    nic:draining,million,in.
    """
    phrases: dict[str, list[str]] = {}
    for choice in choices or BENCHMARKS:
        name, _, phrase = choice.partition(":")
        if name not in BENCHMARKS:
            sys.exit(f"there is no benchmark {name}; choose from {', '.join(BENCHMARKS)}")
        phrases.setdefault(name, []).append(phrase)
    cores, missed = os.sched_getaffinity(0), False
    SELECTION.most_turns = turns
    print(f"{'wireveil':>55}{'peer':>9}{'ratio':>15}  target")
    for name, wanted in phrases.items():
        SELECTION.phrases = wanted
        missed |= _run(name)
        os.sched_setaffinity(0, cores)
    sys.exit(int(missed))


main()
