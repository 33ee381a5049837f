"""Asks the archive who was behind what the servers saw."""

import csv
import subprocess
from collections.abc import Sequence
from pathlib import Path

from testbed.box import WIREVEIL
from testbed.namespace import Argument
from testbed.soak.traffic import Sighting
from wireveil.common.endpoint import Endpoint
from wireveil.common.times import format_time

_Answer = list[dict[str, str]]  # a row for each candidate


def _text(end: tuple[str, int]) -> str:
    return str(Endpoint.parse(end[0])._replace(port=end[1]))


def revealed(config: Path, sightings: Sequence[Sighting]) -> int:
    """How many answers include the true subscriber, allowing for a server's delay in logging."""
    answers = _answers(config, sightings, "--proto", "udp", "--tolerance", "1s")
    return sum(any(row["subscriber"] == row["truth"] for row in rows) for rows in answers)


def wrong_answers(config: Path, sightings: Sequence[Sighting], *options: Argument) -> list[str]:
    """A right one names only the true subscriber. With a warning, others may follow.

    An archive warns of the second before a crash, since it cannot know what the box did then.
    """

    def is_right(rows: _Answer) -> bool:
        is_sure = len(rows) == 1 or any("WARNING" in row["reason"] for row in rows)
        return is_sure and rows[0]["subscriber"] == rows[0]["truth"]

    return [
        f"{each} was answered with {rows}"
        for each, rows in zip(sightings, _answers(config, sightings, *options), strict=True)
        if not is_right(rows)
    ]


def _answers(config: Path, sightings: Sequence[Sighting], *options: Argument) -> list[_Answer]:
    requests = "time,endpoint,remote,truth,number\n" + "".join(
        f"{format_time(second)},{','.join(map(_text, ends))},{number}\n"
        for number, (second, *ends) in enumerate(sightings)
    )
    command = [str(word) for word in (WIREVEIL, "reveal", "-c", config, *options, "--csv", "-")]
    table = subprocess.run(command, input=requests, capture_output=True, text=True).stdout
    answers: list[_Answer] = [[] for _ in sightings]
    for row in csv.DictReader(table.splitlines()):
        answers[int(row["number"])].append(row)
    return answers
