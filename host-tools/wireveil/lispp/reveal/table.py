"""Answers a CSV of requests with a CSV: each row again, once for each of its candidates."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from io import BufferedReader
from itertools import chain, islice
from typing import TextIO

from wireveil.common.errors import InputError
from wireveil.common.times import Epoch, format_time
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.candidates import Candidate, Finder, Finding
from wireveil.lispp.reveal.csv_reader import TOP_ROWS, CsvReader, Row, is_blank
from wireveil.lispp.reveal.requests import RequestReader, find_header
from wireveil.lispp.reveal.spreadsheet import as_text

ADDED_COLUMNS = ("status", "subscriber", "rule", "keys_from", "keys_until", "reason")
# Each epoch's keys are loaded once for a batch, so it is as large as memory allows.
_BATCH_BYTES, _BYTES_PER_CELL, _BYTES_PER_ROW = 64 << 20, 64, 512


@lru_cache(maxsize=4096)
def _interval(epoch: Epoch | None) -> tuple[str, str]:
    return (format_time(epoch.start), format_time(epoch.end)) if epoch else ("", "")


def _cells(candidate: Candidate, caveats: str) -> Row:
    return [candidate.rule, *_interval(candidate.epoch), candidate.full_reason + caveats]


def _batches(rows: Iterable[Row], first: int) -> Iterator[dict[int, Row]]:
    """Rows by their numbers. Those before an unreadable one are still given."""
    batch: dict[int, Row] = {}
    size = 0
    try:
        for number, row in enumerate(rows, first):
            if not is_blank(row):
                batch[number] = row
                size += _BYTES_PER_ROW + _BYTES_PER_CELL * len(row) + sum(map(len, row))
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = {}, 0
    except InputError:
        yield batch
        raise
    yield batch


def _find_each(find: Finder, reader: RequestReader, rows: Iterable[Row]) -> Iterator[Finding]:
    questions = []
    refusals: list[Finding | None] = []
    for row in rows:
        try:
            questions.append(reader.question(row))
            refusals.append(None)
        except ValueError as error:
            refusals.append(Finding([], str(error)))
    found = find(questions)
    return (refusal or next(found) for refusal in refusals)


class Table:
    def __init__(
        self, find: Finder, audit: AuditLog, usual: Question, report: Callable[[str], None]
    ) -> None:
        """`usual` holds the defaults for what a row leaves out."""
        self._find, self._audit, self._usual, self._report = find, audit, usual, report
        self.statuses: Counter[str] = Counter()
        self.warnings: Counter[str] = Counter()

    def answer(self, source: BufferedReader, output: TextIO, zone: str = "") -> None:
        """`zone` applies to times for which the file names none."""
        rows, writer = iter(CsvReader(source)), csv.writer(output)
        first, header = find_header(top := list(islice(rows, TOP_ROWS)))
        reader = RequestReader(header, self._usual, zone)
        writer.writerow(as_text([*header, *ADDED_COLUMNS]))
        for batch in _batches(chain(top[first:], rows), first + 1):
            self._audit.add(header, list(batch.values()))
            findings = _find_each(self._find, reader, batch.values())
            for (number, row), finding in zip(batch.items(), findings, strict=True):
                for added in self._describe(finding, number):
                    writer.writerow(as_text(reader.fitted(row) + added))

    def _describe(self, finding: Finding, row_number: int) -> list[Row]:
        status = "refused" if finding.error else "ambiguous" if finding.candidates[1:] else "ok"
        if finding.unanswered and not finding.error:
            status = "incomplete"
        self.statuses[status] += 1
        caveats = ""
        for warning in finding.warnings:
            self.warnings[warning] += 1
            caveats += f"; WARNING: {warning}"
        if finding.error:
            self._report(f"row {row_number}: {finding.error}")
            return [[status, "", "", "", "", finding.error + caveats]]
        return [[status, one.endpoint, *_cells(one, caveats)] for one in finding.candidates]
