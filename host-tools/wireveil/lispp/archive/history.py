"""Opens the configurations, keys and pins of the past, from one archive or several."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from wireveil.common.errors import InputError
from wireveil.common.files import file_stamp
from wireveil.common.times import EARLIEST, LATEST
from wireveil.config.load import load_config, parse_config, parse_unchecked, parse_with_lists
from wireveil.config.model import Config
from wireveil.config.own_files import archive_directory
from wireveil.keys.keyring import Keyring
from wireveil.keys.seed import Seed, read_seed
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.archive.journal import Basis
from wireveil.lispp.archive.lists import Lists
from wireveil.lispp.archive.pin_log import PinLog
from wireveil.lispp.archive.spans import Period, Span, spans_of
from wireveil.lispp.archive.timeline import Segment, Timeline
from wireveil.lispp.lookup import Lookup

# A running box's head is at most this far behind the clock.
_HEAD_LAG_SECONDS = 3
# Look-ups with longer lists take too much memory to keep several.
_FEW_PREFIXES = 50_000


def _archives_in(path: Path) -> list[Path]:
    """It is an archive, or a folder of them. An empty one is a site that is yet to be copied."""
    if Archive(path).journal.exists():
        return [path]
    folders = sorted(each for each in path.glob("[!.]*") if each.is_dir())
    if not any(Archive(each).journal.exists() for each in folders):
        raise InputError(f"{path} is not an archive: it has no {Archive(path).journal.name}")
    return folders


def archives_of(config: Config, named: Sequence[Path] = ()) -> list[Archive]:
    """The named archives, and the configuration's own unless it is missing and some are named."""
    named = [archive for path in named for archive in _archives_in(path)]
    own = archive_directory(config)
    paths = [own, *named] if own.exists() or not named else named
    return [Archive(path) for path in {path.resolve(): path for path in paths}.values()]


class History:
    def __init__(
        self, present: Config, archives: Sequence[Archive], *, guesses: bool = True
    ) -> None:
        """With no archives, every answer comes from the present configuration.

        Without `guesses`, it answers as if some other archive covered every time.
        """
        self._present, self.archives, self._guesses = present, archives, guesses
        self._config = cache(self._read_config)
        self._lookup = lru_cache(maxsize=8)(self._open_lookup)
        self._pin_logs = lru_cache(maxsize=2)(lambda _stamp, *how: PinLog(*how))
        self._read()

    def reopen(self, archives: Sequence[Archive]) -> None:
        """Reads the journals again. It keeps expanded keys, and pin logs that have not changed."""
        self.archives = archives
        self._read()

    def _read(self) -> None:
        self.read_at = time.time()
        contents = {archive: archive.read() for archive in self.archives}
        self.spans = [span for each in contents.items() for span in spans_of(*each)]
        timeless = Span(EARLIEST, LATEST, None, follows_clock=True)
        self.timeline = Timeline(self.spans or [timeless], self._config_of, self._guesses)
        outcomes = (outcome for each in contents.values() for outcome in each.outcomes.values())
        self._fresh_heads = [
            outcome.known_until
            for outcome in outcomes
            if outcome.end is None and 0 <= self.read_at - outcome.known_until < _HEAD_LAG_SECONDS
        ]

    def wait_for(self, second: int) -> None:
        """Waits until running boxes have recorded `second`, if it is that recent."""
        second = min(second, int(time.time()))
        while any(known_until < second + 1 for known_until in self._fresh_heads):
            time.sleep(0.1)
            self._read()

    def lookup(self, segment: Segment) -> Lookup:
        """The result is valid until the next call."""
        period = segment.span.period
        lookup = self._lookup(*_source(period))
        lookup.key_for(segment.epoch.start if segment.epoch else 0)
        return lookup

    def pins(self, segment: Segment, by_outside: bool) -> tuple[PinLog | None, str | None]:
        """The segment's pin log, if it had one, and a warning if that is not known."""
        period = segment.span.period
        if not period or segment.span.is_guess or period.record.epoch != segment.epoch:
            return None, None
        if not (name := period.record.pins):
            return None, None
        path, outcome = period.archive.directory / name, period.outcome
        if outcome:
            check = outcome.pin_bytes, outcome.pin_crc
            return self._pin_log(path, by_outside, check) if outcome.pin_bytes else None, None
        if any(path.parent.glob(f"{name}*")):
            return self._pin_log(path, by_outside, None), None
        if segment.epoch is None or self._config_of(period).keys.rotation == "hard-cut":
            return None, None
        return None, (
            f"the archive {path.parent} is of format 1 for that time, and has no {name}: either "
            "no flow was pinned, or that log is lost"
        )

    def _pin_log(self, path: Path, by_outside: bool, check: tuple[int, int] | None) -> PinLog:
        return self._pin_logs(file_stamp(path), path, by_outside, check)

    def site_of(self, period: Period | None) -> str | None:
        """Its name in the fleet that it then belonged to."""
        fleet = self._config_of(period).fleet
        return str(fleet.site) if period and fleet and fleet.site else None

    def _config_of(self, period: Period | None) -> Config:
        return self._config(*_source(period))

    def _read_config(self, archive: Archive | None, basis: Basis | None) -> Config:
        """Without its lists, since every period that a look-up touches keeps one of these."""
        if archive is None or basis is None:
            return self._present
        return parse_unchecked(archive.config_text(basis.config), self._present.path)

    def _with_lists(self, archive: Archive | None, basis: Basis | None) -> Config:
        config = self._config(archive, basis)
        if archive is None or basis is None:
            if config.list_tables and not config.lists:
                path = config.path
                whole = load_config(path) if config.fleet else parse_config(config.text, path)
                return whole._replace(aes_rounds=config.aes_rounds)
            return config
        if config.list_tables:
            config = parse_with_lists(config.text, config.path, archive.lists.read(basis.lists))
        return config._replace(aes_rounds=basis.aes_rounds)

    def lists(self, segment: Segment) -> Lists:
        return self._with_lists(*_source(segment.span.period)).lists

    def _open_lookup(self, archive: Archive | None, basis: Basis | None) -> Lookup:
        return Lookup(self.keyring(archive, basis))

    def keyring(self, archive: Archive | None, basis: Basis | None) -> Keyring:
        config = self._with_lists(archive, basis).pools_alone()
        if sum(map(len, config.lists.values())) > _FEW_PREFIXES:
            self._lookup.cache_clear()
        seed = self._find_seed(config, basis.seed) if basis and basis.seed else None
        keyring = Keyring(config, seed)
        if basis and keyring.fixed_identity() != basis.fixed_keys:
            raise InputError("a pool's key_file has changed since then; put the old key back")
        return keyring

    def _find_seed(self, config: Config, identity: str) -> Seed:
        """Any other seed would name the wrong subscriber."""
        named = [each.file(each.keys.seed_file) for each in (self._present, config)]
        found = []
        for path in dict.fromkeys([*named, *sorted(config.path.parent.glob("*.seed"))]):
            with suppress(ValueError):
                found.append(read_seed(path))
        if nodes := [node for seed in found if seed.identity == identity for node in seed.nodes]:
            return Seed(identity, tuple(sorted(nodes)))
        if not found:
            Keyring(self._present.pools_alone())  # Raises what is wrong with the seed file.
        raise InputError(
            f"the seed of that time (id {identity}) is not here; put it beside "
            f"{config.path}, with mode 600, under a name that ends in .seed"
        )


def _source(period: Period | None) -> tuple[Archive | None, Basis | None]:
    return (period.archive, period.record.basis) if period else (None, None)
