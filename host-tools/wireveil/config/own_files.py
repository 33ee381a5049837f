"""The configuration, keys, archive and other files that no output may overwrite."""

from collections.abc import Iterator
from pathlib import Path

from wireveil.config.model import Config


def archive_directory(config: Config) -> Path:
    return config.file(config.keys.archive or f"{config.path.stem}.archive")


def audit_log(config: Config) -> Path:
    return config.file(config.keys.audit_log or f"{config.path.stem}.audit.jsonl")


def fleet_directory(config: Config) -> Path:
    return config.file((config.fleet and config.fleet.directory) or f"{config.path.stem}.fleet")


def source_files(config: Config) -> Iterator[Path]:
    """The configuration, and the keys and lists that it names. Some may not exist."""
    names = (
        config.keys.seed_file,
        *(table.key_file for tables in (config.pools, config.feeds) for table in tables),
        *(table.file for table in config.list_tables),
        *(name for section in config.sections for name in section.own_files(config)),
        *((fleet.certificate, fleet.operator, fleet.lookup) if (fleet := config.fleet) else ()),
    )
    yield config.path
    yield from (config.file(name) for name in names if name)


def own_files(config: Config) -> Iterator[Path]:
    yield from source_files(config)
    yield audit_log(config)
    yield from archive_directory(config).glob("*")
    yield from fleet_directory(config).glob("*")
