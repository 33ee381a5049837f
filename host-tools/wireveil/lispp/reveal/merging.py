"""One finding from those of several sites, as if their archives had been read together."""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from wireveil.config.model import Config
from wireveil.lispp.archive.history import History, archives_of
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.candidates import Finding, concluded, find_candidates


class SiteFinding(Struct, gc=False, omit_defaults=True):
    """An archive guesses at times when no box of its own ran. Another's record overrules that."""

    alone: Finding
    without_guesses: Finding | None = None  # None if it guessed at nothing


def find_at_site(config: Config, questions: Sequence[Question]) -> list[SiteFinding]:
    history = History(config, archives_of(config))
    found = [SiteFinding(each) for each in find_candidates(history, questions, inbound=True)]
    if guessed := [index for index, each in enumerate(found) if each.alone.has_guess]:
        history = History(config, history.archives, guesses=False)
        again = find_candidates(history, [questions[index] for index in guessed], inbound=True)
        for index, finding in zip(guessed, again, strict=True):
            found[index].without_guesses = finding
    return found


class Merger:
    """Takes one site at a time, so that its size does not grow with the fleet's."""

    def __init__(self, count: int) -> None:
        self._recorded = [Finding([]) for _ in range(count)]
        # None once some site's records cover all the time that was asked about.
        self._guessed: list[Finding | None] = [Finding([]) for _ in range(count)]

    def add(self, site: str, findings: Sequence[SiteFinding]) -> None:
        for index, (recorded, found) in enumerate(zip(self._recorded, findings, strict=True)):
            _absorb(recorded, found.without_guesses or found.alone, site)
            if found.without_guesses is None:
                self._guessed[index] = None
            elif guessed := self._guessed[index]:
                _absorb(guessed, found.alone, site)

    def findings(self) -> Iterator[Finding]:
        for recorded, guessed in zip(self._recorded, self._guessed, strict=True):
            yield concluded(guessed or recorded)


def _absorb(merged: Finding, found: Finding, site: str) -> None:
    if found.error and found.error != found.unmapped and not merged.is_damage:
        merged.error, merged.is_damage = f"site {site}: {found.error}", found.is_damage
    merged.unmapped = merged.unmapped or found.unmapped
    merged.of_no_pool = merged.of_no_pool or tuple(replace(c, site=site) for c in found.of_no_pool)
    for warning in found.warnings:
        merged.warnings[f"site {site}: {warning}"] = None
    known = {(each.endpoint, each.unlikeliness) for each in merged.candidates}
    merged.candidates += (
        replace(each, site=site)
        for each in found.candidates
        if (each.endpoint, each.unlikeliness) not in known
    )
