"""Reads a configuration file."""

from collections.abc import Mapping
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import defstruct, field, structs

from wireveil.common.errors import InputError
from wireveil.config.document import parse_document, read_config_text
from wireveil.config.feed import feed_problems
from wireveil.config.fleet import NoVersionError, Origin
from wireveil.config.lists import ListName, no_such_list, parse_list, read_list_file
from wireveil.config.model import Config, Document, Section
from wireveil.config.own_files import archive_directory
from wireveil.config.prefixes import EVERY_ADDRESS, PrefixSet
from wireveil_tables.modules import NAMES

if TYPE_CHECKING:
    from wireveil.config.versions import Reader, Version


def section_types() -> list[type[Section]]:
    """Each module listed in NAMES has a `module.py`, whose `MODULE` is its class."""
    return [import_module(f"wireveil.{name}.module").MODULE for name in NAMES]


@cache
def _document_type() -> type[Document]:
    added = [
        (key.name, key.type, field(default=key.default, name=key.encode_name))
        for kind in section_types()
        for key in structs.fields(kind)
    ]
    return defstruct("File", added, bases=(Document,), frozen=True)  # type: ignore[return-value]


def load_config(path: Path) -> Config:
    """The file of a fleet's box is joined with the version in force, from the box's copy."""
    return _whole(load_own(path))


def load_own(path: Path) -> Config:
    """The file alone, as `parse_unchecked` reads it."""
    return parse_unchecked(read_config_text(path), path)


def _whole(own: Config) -> Config:
    if not own.fleet:
        return _checked(_with_lists(own, {}))
    from wireveil.config.fleet_copy import Copy, refuse_shared_keys
    from wireveil.config.versions import in_force

    refuse_shared_keys(own)
    copy = Copy(own)
    return parse_version(in_force(copy.state().runnable), copy.read, own.path, own.text)


def parse_version(version: "Version", read: "Reader", path: Path, own_text: str = "") -> Config:
    """Its `text` is the whole, so the archive needs neither the fleet nor the site's file."""
    config = parse_unchecked(version.whole_text(read, own_text), path)
    lists = version.prefixes(read)
    for table in config.list_tables:
        if table.name not in lists:  # Or a version could make a site read any file.
            raise InputError(f"it lacks the prefixes of the list {table.name}")
    return _checked(_with_lists(config, lists))._replace(origin=Origin(own_text, version.number))


def load_for_look_ups(path: Path) -> Config:
    """It leaves any lists unread: the archive has those of the past, wherever it is copied to."""
    config = load_own(path)
    if config.fleet:
        try:
            return _whole(config)
        except NoVersionError:
            # A desk asks the sites, and an archive has whole configurations.
            if config.fleet.site and not archive_directory(config).exists():
                raise
            return config
    return config if config.list_tables else _checked(config)


def parse_unchecked(text: str, path: Path) -> Config:
    """Each value is well formed, and no more. It reads no list, so its pools lack theirs."""
    values = structs.asdict(parse_document(text, path, _document_type()))
    del values["version"]
    sections = tuple(kind(*map(values.pop, kind.__struct_fields__)) for kind in section_types())
    return Config(path, sections=sections, text=text, lists={}, **values)


def parse_with_lists(text: str, path: Path, lists: Mapping[str, PrefixSet]) -> Config:
    """For what was checked once already. `lists` stand in for the files of those that they name."""
    return _with_lists(parse_unchecked(text, path), lists)


def _with_lists(config: Config, lists: Mapping[str, PrefixSet]) -> Config:
    config = config._replace(lists=_read_lists(config, lists))
    _give_lists_to_pools(config)
    return config


def parse_config(text: str, path: Path, lists: Mapping[str, PrefixSet] | None = None) -> Config:
    return _checked(parse_with_lists(text, path, lists or {}))


def _checked(config: Config) -> Config:
    checks = [section.problems(config) for section in config.sections]
    for problems in (*checks, feed_problems(config.monitor, config.feeds, bool(config.pools))):
        for key, problem in problems:
            raise config.error(key, problem)
    return config


def _read_lists(config: Config, given: Mapping[str, PrefixSet]) -> dict[str, PrefixSet]:
    lists: dict[str, PrefixSet] = {}
    for index, table in enumerate(config.list_tables):
        if table.name in lists:
            raise config.error(f"list[{index}].name", f"two lists are {table.name}; rename one")
        if bool(table.file) != (table.prefixes is None):
            raise config.error(f"list[{index}]", 'give it either file = "..." or prefixes = [...]')
        if not table.file:
            lists[table.name] = PrefixSet.of(prefix.network for prefix in table.prefixes or ())
        elif table.name in given:
            lists[table.name] = given[table.name]
        else:
            path = config.file(table.file)
            lists[table.name] = parse_list(read_list_file(path)[0], path)
    return lists


def _give_lists_to_pools(config: Config) -> None:
    part = cache(lambda name, network: config.lists[name].within(network))
    for index, pool in enumerate(config.pools):
        own, family = pool.prefix.network, EVERY_ADDRESS[pool.prefix.network.version]
        for key, places, concern in (
            ("exempt", pool.exempt, own),
            ("paired_remotes", pool.paired_remotes.places, family),
            ("bypass_remotes", pool.bypass_remotes.places, family),
            ("sites", pool.sites, family),
        ):
            for place in places:
                if isinstance(place.where, ListName):
                    if place.where not in config.lists:
                        problem = no_such_list(place.where, config.lists)
                        raise config.error(f"pool[{index}].{key}", problem)
                    place.listed = part(place.where, concern)
