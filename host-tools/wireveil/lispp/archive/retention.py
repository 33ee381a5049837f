"""Destroys what a look-up before some time would need."""

from wireveil.config.model import Config
from wireveil.keys.seed import Seed, forget_before
from wireveil.lispp import pin_file
from wireveil.lispp.archive.directory import Contents
from wireveil.lispp.archive.history import History, archives_of
from wireveil.lispp.archive.journal import Format1Period, Intent
from wireveil.lispp.archive.spans import spans_of


def first_epoch_kept(config: Config, second: int) -> int:
    """The start of the earliest epoch that was in force at that second, or after it."""
    history = History(config, archives_of(config))
    epochs = [segment.epoch for segment in history.timeline.between(second, second)]
    later = (span for span in history.spans if span.first >= second and not span.is_guess)
    epochs += [span.period.record.epoch for span in later if span.period]
    return min(epoch.start for epoch in (config.keys.epoch_at(second), *epochs) if epoch)


def destroy_before(config: Config, seed: Seed, start: int) -> None:
    def ended(contents: Contents) -> set[Intent | Format1Period]:
        periods = (r for r in contents.records if isinstance(r, Intent | Format1Period))
        spans = (span for span in spans_of(archive, contents) if span.end > start)
        needed = {span.period.record for span in spans if span.period}
        return {period for period in periods if period.start < start} - needed

    forget_before(config.file(config.keys.seed_file), seed.identity, start)
    (archive,) = archives_of(config)
    archive.destroy(ended)
    # A box that runs writes its record anew every few minutes, so these are of boxes that do not.
    for path in archive.directory.glob(f"*{pin_file.SUFFIX}*"):
        if path.stat().st_mtime < start:
            path.unlink()
