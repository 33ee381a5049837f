"""Turns a site's own file back into a whole configuration."""

import time
from pathlib import Path

import tomlkit
from msgspec.structs import replace

from wireveil.common.errors import InputError
from wireveil.common.files import create_file, replace_file
from wireveil.config.document import parse_toml
from wireveil.config.fleet import SHARED, split
from wireveil.config.load import parse_config
from wireveil.config.model import Config
from wireveil.fleet.store import Store


def stand_alone(config: Config) -> list[Path]:
    """Rewrites its file with the version in force, and its comments. Returns the lists' files."""
    assert config.origin
    document = tomlkit.parse(config.origin.own_text)
    del document["fleet"]
    for key, value in split(parse_toml(config.text))[0].items():
        if SHARED[key] and key in document:
            document[key].update(value)
        else:
            document[key] = value
    parse_config(text := document.as_string(), config.path, config.lists)
    files = {
        config.file(table.file): b"".join(config.lists[table.name].text())
        for table in config.list_tables
        if table.file
    }
    for path, content in files.items():
        if path.exists() and path.read_bytes() != content:
            raise InputError(f"{path} exists, and differs from the fleet's list; move it away")
    for path, content in files.items():
        if not path.exists():
            create_file(path, content, 0o600)
    replace_file(config.path.resolve(), text.encode(), erase=False)
    return list(files)


def mark_left(store: Store, name: str) -> None:
    if not (site := store.sites().get(name)):
        raise InputError(f"there is no site {name}; `wireveil fleet status` lists them")
    store.put_site(name, replace(site, left=site.left or int(time.time()) + 1))
