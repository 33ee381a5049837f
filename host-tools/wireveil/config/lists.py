"""Named lists of prefixes, and their files."""

import hashlib
import re
from collections.abc import Collection, Sequence
from json import detect_encoding
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from msgspec import Struct, field

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.reading import decode_text, look_alike_in, read_bytes
from wireveil.config.document import parse_document, read_config_text
from wireveil.config.prefixes import LISTED, PrefixSet
from wireveil.config.values import Prefix, parse_network, quoted_text
from wireveil.native import ffi, lib, pointer

_LINE = re.compile(rb"[^\r\n]*")
_QUOTED_BYTES = 100
# By the digest of their text, so that a reload parses only the lists that have changed.
_in_use: WeakValueDictionary[bytes, PrefixSet] = WeakValueDictionary()


class ListName(str):
    @classmethod
    def parse(cls, value: object) -> Self:
        name = quoted_text(value, "opted-out").removeprefix("@")
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise ValueError(
                f"{name!r} cannot name a list; use up to 64 letters, digits, _, . or -"
            )
        return cls(name)


class NamedList(Struct, frozen=True, forbid_unknown_fields=True):
    name: ListName
    prefixes: tuple[Prefix, ...] | None = None
    file: str | None = None


def describe_list(name: str, prefixes: PrefixSet) -> str:
    return f"{name}: {len(prefixes):,} prefix{'es' * (len(prefixes) != 1)}"


def no_such_list(name: str, known: Collection[str]) -> str:
    from difflib import get_close_matches

    close = get_close_matches(name, known, n=1)
    fix = f"did you mean {close[0]}?" if close else f'add a [[list]] with name = "{name}"'
    return f"there is no list {name}; {fix}"


class _ListsAlone(Struct):
    tables: tuple[NamedList, ...] = field(default=(), name="list")
    fleet: Any = None


def read_list_tables(config_path: Path) -> tuple[NamedList, ...] | None:
    """None if they are a fleet's. Far quicker than loading the file, which imports every module."""
    found = parse_document(read_config_text(config_path), config_path, _ListsAlone)
    return found.tables if found.fleet is None else None


def holder_of(name: str, tables: Sequence[NamedList], config_path: Path) -> Path:
    """The file that has the list's prefixes, through any symbolic link."""
    for table in tables:
        if table.name == name:
            return (config_path.parent / table.file if table.file else config_path).resolve()
    raise InputError(f"{config_path}: {no_such_list(name, [table.name for table in tables])}")


def read_list_file(path: Path) -> tuple[bytes, str]:
    """Its text in UTF-8, and the encoding that it has. Comments may be in any 8-bit one."""
    content = read_bytes(path, limits.LIST_FILE, "make it, even if empty")
    if (encoding := detect_encoding(content)).startswith("utf-8"):
        return content, "utf-8"
    return decode_text(content, path).encode(), encoding


def line_at(text: bytes, start: int) -> bytes:
    line = _LINE.match(text, start)
    assert line
    return line[0]


def parse_list(text: bytes, path: Path) -> PrefixSet:
    digest = hashlib.sha256(text).digest()
    if (known := _in_use.get(digest)) is not None:
        return known
    room = min(_line_ends(text, len(text)) + 1, limits.LIST_PREFIXES.most)
    records, stop = bytearray(room * LISTED.size), ffi.new("size_t *")
    count = lib.wv_list_parse(text, len(text), pointer(records), room, stop)
    if stop[0] < len(text):
        is_full = count == limits.LIST_PREFIXES.most
        problem = limits.LIST_PREFIXES if is_full else _problem(line_at(text, stop[0]))
        raise InputError(f"{path}, line {_line_ends(text, stop[0]) + 1}: {problem}")
    del records[count * LISTED.size :]
    parsed = _in_use[digest] = PrefixSet.merging(records)
    return parsed


def _line_ends(text: bytes, end: int) -> int:
    feeds = text.count(b"\n", 0, end)
    if b"\r" not in text:
        return feeds
    return feeds + text.count(b"\r", 0, end) - text.count(b"\r\n", 0, end)


def _problem(line: bytes) -> str:
    entry = line[:_QUOTED_BYTES].partition(b"#")[0].decode("utf-8-sig", "replace").strip(" \t")
    if mark := look_alike_in(entry):
        return f"it has {mark}, so type it again in plain text"
    if len(re.split(r"[\s,;]", entry)) > 1:
        return f"{entry!r} is not one prefix; put each on its own line, and a # before a comment"
    try:
        return f"write {entry} as {parse_network(entry.partition('%')[0])}"
    except ValueError as error:
        return str(error)
