"""Reads a profile. Each error names the file, the key and the fix."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.names import check_name
from wireveil.common.reading import read_text
from wireveil.config.document import SchemaError, convert, parse_toml, syntax_problem
from wireveil.esp.control.profile import Profile, WrittenProfile, resolve
from wireveil.esp.control.published import from_published, is_published, published_key
from wireveil.esp.records import BadEntryError

SUFFIXES = (".toml", ".json")


class ProfileText(NamedTuple):
    """The file's name, less its suffix, is the tunnel's."""

    path: str
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(str(path), read_text(path, limits.PROFILE))

    def parse(self) -> Profile:
        path = Path(self.path)
        try:
            name = check_name(path.stem)
            document = _document(path.suffix.lower(), self.text)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None
        published = is_published(document)
        try:
            document = from_published(document) if published else document
            return resolve(name, convert(document, WrittenProfile))
        except (BadEntryError, SchemaError) as error:
            key = published_key(error.field) if published else error.field
            raise InputError(f"{path}: {SchemaError(key, error.problem)}") from None


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"{key} is given twice; remove one")
        table[key] = value
    return table


def _document(suffix: str, text: str) -> dict[str, Any]:
    if suffix not in SUFFIXES:
        raise ValueError("a profile's name must end in .toml or .json")
    if suffix == ".toml":
        return parse_toml(text)
    try:
        document = json.loads(text, object_pairs_hook=_no_repeats)
    except RecursionError:
        raise ValueError(limits.NESTING) from None
    except json.JSONDecodeError as error:
        raise ValueError(syntax_problem("JSON", text, error)) from None
    if not isinstance(document, dict):
        raise ValueError("a file holds one profile, in braces")
    return document
