"""Where `map` and `reveal` look, what they log, and when they refuse."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from wireveil.common.errors import AmbiguousError, IncompleteError, InputError, WireveilError
from wireveil.common.times import describe_epoch
from wireveil.config.model import Config
from wireveil.lispp.archive.audit import Asker, AuditLog
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.archive.history import History, archives_of
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.candidates import Candidate, Finder, Finding, find_candidates
from wireveil.lispp.reveal.requests import AUDITED, as_audited


class Search(NamedTuple):
    """One run of `reveal` if there is an audit log, and of `map` otherwise."""

    find: Finder
    history: History | None  # None if a fleet's sites are asked
    audit: AuditLog | None
    has_time: bool

    @property
    def inbound(self) -> bool:
        return self.audit is not None

    @property
    def needs_fixed_keys(self) -> bool:
        """Without a time, `map` means now, but `reveal` would have to guess the keys."""
        return self.inbound and not self.has_time

    def ask(self, questions: Sequence[Question]) -> Iterator[Finding]:
        if self.audit:
            self.audit.add(AUDITED, list(map(as_audited, questions)))
        return self.find(questions)

    def warnings(self, finding: Finding) -> Collection[str]:
        return finding.warnings if finding.unanswered or not self.needs_fixed_keys else ()

    def refusal(self, finding: Finding, place: str = "") -> WireveilError | None:
        if self.needs_fixed_keys and any(candidate.epoch for candidate in finding.candidates):
            return InputError("keys rotate, so say when: add --at 2026-03-01T14:05:00Z")
        return finding.refusal(place)

    def record(self, asked: str, found: Candidate, finding: Finding) -> dict[str, Any]:
        """A line of --json."""
        inside, outside = (found.endpoint, asked) if self.inbound else (asked, found.endpoint)
        return {
            "endpoint": found.endpoint,
            "inside": inside,
            "outside": outside,
            "protocol": found.protocol,
            "rule": found.rule,
            **describe_epoch(found.epoch),
            "reason": found.reason,
            "archived": found.is_archived,
            "box": found.box,
            "warnings": list(finding.warnings),
            **({"site": found.site, "unanswered": finding.unanswered} if found.site else {}),
        }


def refuse_unsettled(unanswered: Collection[str], is_ambiguous: bool, place: str = "") -> None:
    if unanswered:
        raise IncompleteError(
            f"{place}without an answer from {', '.join(unanswered)}, the true subscriber may be "
            "another; ask again later, or look in a copy with --archive"
        )
    if is_ambiguous:
        raise AmbiguousError(
            f"{place}there are several candidates; a closer time, --proto, or --remote with its "
            "port may leave one"
        )


class Searches:
    """Each search reads the archive afresh, and ends the one before it, whose keys it reuses."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._history: History | None = None

    def for_map(self, *, has_time: bool) -> Search:
        return self._in_archives(archives_of(self.config) if has_time else [], None, has_time)

    def for_reveal(
        self,
        archives: Sequence[Path],
        sites: Sequence[tuple[str, str]],
        case: str | None,
        warn: Callable[[str], None],
        *,
        has_time: bool,
    ) -> Search:
        config, asker = self.config, Asker.here(case)
        if archives or not config.fleet:
            audit = AuditLog(config, "reveal", asker)
            return self._in_archives(archives_of(config, archives), audit, has_time)
        from wireveil.fleet.lookups.asking import Sites, asker_credentials
        from wireveil.fleet.lookups.roster import read_roster

        credentials = asker_credentials(config)
        fleet = Sites(config, read_roster(config, sites, warn), credentials, asker)
        more = {"certificate": str(credentials.identity), "sites": list(fleet.listings)}
        return Search(fleet.find, None, AuditLog(config, "reveal", asker, more), has_time)

    def _in_archives(
        self, archives: Sequence[Archive], audit: AuditLog | None, has_time: bool
    ) -> Search:
        if self._history:
            self._history.reopen(archives)
        else:
            self._history = History(self.config, archives)
        find = partial(find_candidates, self._history, inbound=audit is not None)
        return Search(find, self._history, audit, has_time)
