"""`reveal` in a fleet: every site looks in its own archive, with its own seed."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

from wireveil.common.errors import InputError, WireveilError, in_words
from wireveil.common.names import printable
from wireveil.config.model import Config
from wireveil.config.own_files import archive_directory
from wireveil.fleet.lookups.protocol import MOST_QUESTIONS, Findings, Reveal, replies
from wireveil.fleet.lookups.roster import Listing, Roster
from wireveil.lispp.archive.audit import Asker
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.candidates import Finding
from wireveil.lispp.reveal.merging import Merger, SiteFinding, find_at_site
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role

_SITES_AT_ONCE = 32


def asker_credentials(config: Config) -> Credentials:
    """A site's own will not do, or a thief of one box could ask all the others."""
    assert config.fleet
    name = config.fleet.lookup or (not config.fleet.site and config.fleet.certificate)
    if not name:
        raise InputError(
            f"{config.path}: a look-up in a fleet asks every site, so set fleet.lookup to a file "
            "from `wireveil certs --lookup NAME`; or name archives with --archive"
        )
    return Credentials(config.file(name), Role.LOOKUP)


class Sites:
    def __init__(
        self, config: Config, roster: Roster, credentials: Credentials, asker: Asker
    ) -> None:
        assert config.fleet
        self._config, self._roster = config, roster
        self._credentials, self._asker = credentials, asker
        # On a box, its own archive can answer even while `run` is stopped.
        has_archive = Archive(archive_directory(config)).journal.exists()
        self._own = config.fleet.site if has_archive else None
        self.listings = roster.sites | ({self._own: Listing(None)} if self._own else {})
        # Each with the cause. They are not waited for again.
        self._silent: dict[str, str] = {}

    def find(self, questions: Sequence[Question]) -> Iterator[Finding]:
        for first in range(0, len(questions), MOST_QUESTIONS):
            yield from self._find(list(questions[first : first + MOST_QUESTIONS]))

    def _find(self, questions: list[Question]) -> Iterator[Finding]:
        merger = Merger(len(questions))
        for site, answer in self._answers(questions):
            try:
                merger.add(site, answer.result())
            except (WireveilError, OSError) as error:
                self._silent[site] = in_words(error)
        doubts = {site: f"site {site} did not answer: {why}" for site, why in self._silent.items()}
        if len(doubts) == len(self.listings):
            raise WireveilError("; ".join(doubts.values()))
        for question, finding in zip(questions, merger.findings(), strict=True):
            first, last = question.second - question.tolerance, question.second + question.tolerance
            finding.unanswered = tuple(site for site in doubts if not self._had_left(site, first))
            finding.warnings |= dict.fromkeys(doubts[site] for site in finding.unanswered)
            if self._roster.doubt and last >= self._roster.read_at:
                finding.warnings[self._roster.doubt] = None
            yield finding

    def _had_left(self, site: str, second: int) -> bool:
        left = self.listings[site].left
        return left is not None and left < second

    def _answers(
        self, questions: list[Question]
    ) -> Iterator[tuple[str, Future[list[SiteFinding]]]]:
        """In order, and with only so many in memory."""
        threads = ThreadPoolExecutor(_SITES_AT_ONCE)
        sites = [site for site in self.listings if site not in self._silent]
        unasked = ((site, threads.submit(self._ask, site, questions)) for site in sites)
        try:
            waiting = deque(islice(unasked, _SITES_AT_ONCE))
            while waiting:
                yield waiting.popleft()
                waiting += islice(unasked, 1)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _ask(self, site: str, questions: list[Question]) -> list[SiteFinding]:
        if site == self._own:
            return find_at_site(self._config, questions)
        findings: list[SiteFinding] = []
        request = Reveal(self._asker, questions)
        for reply in replies(site, self.listings[site].address, self._credentials, request):
            if not isinstance(reply, Findings) or len(findings) >= len(questions):
                raise WireveilError("its reply is malformed")
            findings += reply.findings
        if len(findings) != len(questions):
            raise WireveilError("its reply is malformed")
        for each in findings:
            for finding in filter(None, (each.alone, each.without_guesses)):
                _make_printable(finding)
        return findings


def _make_printable(finding: Finding) -> None:
    """A site's words go to a terminal."""

    def fit(text: str) -> str:
        return text if text.isprintable() else printable(text)

    finding.error = finding.error and fit(finding.error)
    finding.unmapped = finding.unmapped and fit(finding.unmapped)
    finding.warnings = dict.fromkeys(map(fit, finding.warnings))
    for candidate in (*finding.candidates, *finding.of_no_pool):
        candidate.endpoint, candidate.rule = fit(candidate.endpoint), fit(candidate.rule)
        candidate.reason = fit(candidate.reason)
