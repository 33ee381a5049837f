"""Each item's latest results, which outlast the runs that leave it out."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from bench.reproduce.parts import Cell


class Record(msgspec.Struct):
    """The HTML is kept as it was written, so that old figures never stand under newer words."""

    index_cells: str
    section: str
    comparisons: list[list[Cell | int]]
    claims: list[list[Cell | int]]
    files: list[str]


def _path(directory: Path, item: str) -> Path:
    return directory / "results" / f"{item}.json"


def read(directory: Path, item: str) -> Record | None:
    path = _path(directory, item)
    try:
        return msgspec.convert(json.loads(path.read_bytes()), Record)
    except FileNotFoundError:
        return None
    except (ValueError, msgspec.ValidationError) as error:
        print(f"{path} is damaged, so run {item} again: {error}", file=sys.stderr)
        return None


def replace(directory: Path, item: str, record: Record, files: Mapping[str, bytes]) -> None:
    earlier, path = read(directory, item), _path(directory, item)
    for stale in directory.glob(f"{item}.*"):
        if earlier and stale.name in earlier.files:
            stale.unlink()
    for name, content in files.items():
        (directory / name).write_bytes(content)
    path.parent.mkdir(exist_ok=True)
    # The standard encoder, since msgspec's refuses numpy's numbers and loses NaN.
    path.write_text(json.dumps(msgspec.structs.asdict(record), default=float))
