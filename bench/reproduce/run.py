"""Runs items, and writes what they found."""

import os
import platform
import re
import subprocess
import tempfile
import time
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bench.measure import UnavailableError
from bench.reproduce import page, records, sheets
from bench.reproduce.parts import Context, Data, Gap, Item, Outcome, Part, Plot, Rig
from bench.reproduce.records import Record


def run_item(item: Item, rig: Rig) -> Outcome:
    """An item that fails keeps its results so far, and does not stop the others."""
    parts: list[Part] = []
    start, cores = time.monotonic(), os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as directory:
        try:
            for part in item.run(Context(Path(directory), rig)):
                if isinstance(part, Plot):
                    part.figure.draw_without_rendering()  # A fault in it fails this item alone.
                parts.append(part)
        except UnavailableError as error:
            parts.append(Gap(str(error)))
        except Exception as error:
            traceback.print_exc()
            parts.append(Gap(f"{type(error).__name__}: {error}", failed=True))
        finally:
            os.sched_setaffinity(0, cores)
    return Outcome(item, parts, time.monotonic() - start)


def describe_machine() -> str:
    """Call it before the items, whose own work would count as load."""
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M)
    return (
        f"wireveil {version('wireveil')}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC. "
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Linux {platform.release()}. The run began at a load average of {os.getloadavg()[0]:.1f}; "
        "timings want an idle machine."
    )


def describe_commit(root: Path = Path(__file__).parents[2]) -> str:
    """With `-dirty`, if a tracked file has been edited since."""
    # The explicit folder keeps git from naming a repository that only encloses an unpacked copy.
    command = ["git", "--git-dir=.git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=root, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


def keep(outcome: Outcome, commit: str, machine: str, directory: Path) -> None:
    section, files = page.section(outcome, f"Commit {commit} of {machine}")
    record = Record(
        page.index_cells(outcome, commit),
        section,
        sheets.comparison_rows(outcome, commit),
        sheets.claim_rows(outcome, commit),
        list(files),
    )
    records.replace(directory, outcome.item.name, record, files)


def write_report(items: Sequence[Item], directory: Path) -> Path:
    """From the latest results of each item, whichever run they are from."""
    kept = {item.name: record for item in items if (record := records.read(directory, item.name))}
    comparisons = [row for record in kept.values() for row in record.comparisons]
    claims = [row for record in kept.values() for row in record.claims]
    files = {
        f"{data.name}.csv": sheets.as_csv(data)
        for data in (
            Data("comparisons", sheets.COMPARISON_COLUMNS, comparisons),
            Data("verdicts", sheets.CLAIM_COLUMNS, claims),
        )
    }
    files["report.html"] = page.render(items, kept, files).encode()
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return directory / "report.html"
