"""The archive's directory: its journal, and the files that the journal names."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from wireveil.common import limits
from wireveil.common.errors import WireveilError
from wireveil.common.files import append, create_file, last_line, locked_directory, replace_file
from wireveil.common.reading import read_bytes
from wireveil.config.model import Config
from wireveil.lispp.archive import head
from wireveil.lispp.archive.journal import (
    ClockReset,
    Format1Period,
    Intent,
    Outcome,
    Record,
    decode_lines,
    encode_line,
    serial_of,
)
from wireveil.lispp.archive.lists import ListStore

_JOURNAL = "periods.jsonl"


class Contents(NamedTuple):
    records: list[Record]  # in the order written
    outcomes: dict[str, Outcome]  # by period; from the heads too
    is_cut: bool  # A head file refers to lines that the journal lacks.

    def outcome(self, intent: Intent) -> Outcome:
        unknown = Outcome(intent.period, intent.start, known_until=intent.start)
        return self.outcomes.get(intent.period, unknown)


def _config_name(text: bytes) -> str:
    return f"{hashlib.sha256(text).hexdigest()[:16]}.toml"


@dataclass(frozen=True)
class Archive:
    directory: Path

    @property
    def journal(self) -> Path:
        return self.directory / _JOURNAL

    @cached_property
    def lists(self) -> ListStore:
        return ListStore(self.directory)

    def head_of(self, run: str) -> Path:
        return self.directory / (run + head.SUFFIX)

    def heads(self) -> list[Path]:
        return list(self.directory.glob("*" + head.SUFFIX))

    def keep_config(self, config: Config) -> str:
        if not self.directory.is_dir():
            with locked_directory(self.directory.parent):
                self.directory.mkdir(mode=0o700, exist_ok=True)
        text = config.text.encode()
        if not (path := self.directory / _config_name(text)).exists():
            with suppress(FileExistsError):
                create_file(path, text, 0o600)
        return path.name

    def config_text(self, name: str) -> str:
        if not (path := self.directory / name).exists():
            raise WireveilError(f"{path} is missing; restore it from a backup")
        if _config_name(text := read_bytes(path, limits.DOCUMENT)) != name:
            raise WireveilError(f"{path} was altered; restore it from a backup")
        return text.decode()

    def add(self, record: Intent | Outcome | ClockReset) -> None:
        def line_after(previous: bytes) -> bytes:
            return encode_line(replace(record, serial=serial_of(previous) + 1), previous) + b"\n"

        append(self.journal, line_after)

    def last_serial(self) -> int:
        with self.journal.open("rb") as file:
            return serial_of(last_line(file.fileno()))

    def read(self) -> Contents:
        # Read the heads first, or a running box could advance them past the journal as read.
        heads = list(filter(None, map(head.read_head, self.heads())))
        try:
            self.journal.stat()
        except FileNotFoundError:
            if heads or any(any(self.directory.glob(p)) for p in ("*.pins*", _JOURNAL + "*")):
                raise WireveilError(
                    f"{self.journal} is missing; restore it from a backup"
                ) from None
            return Contents([], {}, is_cut=False)
        records = list(decode_lines(read_bytes(self.journal, limits.JOURNAL), self.journal))
        # Two runs may both end a crashed run's period. The outcome that reaches later wins.
        ended = sorted((r for r in records if isinstance(r, Outcome)), key=lambda r: r.known_until)
        serial = getattr(records[-1], "serial", 0) if records else 0
        periods = {record.period for record in records if isinstance(record, Intent)}
        return Contents(
            records,
            {outcome.period: outcome for outcome in (*heads, *ended)},
            any(each.serial > serial or each.period not in periods for each in heads),
        )

    def files_of(self, records: Iterable[Record]) -> set[str]:
        """The names of the files that those periods need."""
        periods = [r for r in records if isinstance(r, Intent | Format1Period)]
        names = {name for each in periods for name in (each.pins, each.basis.config) if name}
        return names.union(self.lists.files_of(each.basis.lists for each in periods))

    def destroy(self, choose_expired: Callable[[Contents], set[Intent | Format1Period]]) -> None:
        """Removes the chosen periods, and the files that no remaining period needs."""
        if not self.journal.exists():
            return
        with locked_directory(self.directory):
            contents = self.read()
            periods = {r for r in contents.records if isinstance(r, Intent | Format1Period)}
            expired = choose_expired(contents)
            needed = {name for kept in periods - expired for name in (kept.pins, kept.basis.config)}
            # Delete the files first, so that a retry after a crash still finds their names.
            for period in expired:
                for name in filter(None, {period.pins, period.basis.config} - needed):
                    (self.directory / name).unlink(missing_ok=True)
            kept_lists = set(self.lists.files_of(kept.basis.lists for kept in periods - expired))
            for name in self.lists.files_of(period.basis.lists for period in expired):
                if name not in kept_lists:
                    (self.directory / name).unlink(missing_ok=True)
            names = {period.period for period in expired if isinstance(period, Intent)}
            # The last line stays, since the serial numbers go on from it.
            outcomes = {
                r for r in contents.records[:-1] if isinstance(r, Outcome) and r.period in names
            }
            lines = [b""]
            for record in contents.records:
                if record not in expired and record not in outcomes:
                    lines.append(encode_line(record, lines[-1]))
            replace_file(self.journal, b"".join(line + b"\n" for line in lines[1:]))
