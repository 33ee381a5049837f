"""Converts TOML or JSON to a typed document. Each error names the key and the fix."""

import re
import tomllib
from pathlib import Path
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.reading import look_alike_in, read_text

_Document = TypeVar("_Document")

# tomllib's time grows with the square of a key's parts, so they are counted beforehand.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DEEP_KEY = rf"[\n{{,][ \t\[]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{limits.NESTING.most}}}"


class SchemaError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}" if key else problem)
        self.field, self.problem = key, problem


def read_config_text(path: Path) -> str:
    fix = "make one with `wireveil init PREFIX`, or name one with -c"
    return read_text(path, limits.DOCUMENT, fix)


def parse_document(text: str, path: Path, root: type[_Document]) -> _Document:
    try:
        return convert(parse_toml(text), root)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError with the fix."""
    if text.count(".") >= limits.NESTING.most and re.search(_DEEP_KEY, f"\n{text}"):
        raise ValueError(limits.NESTING)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError(limits.NESTING) from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(syntax_problem("TOML", text, error)) from None
    except ValueError:
        raise ValueError("a number has thousands of digits; write a smaller one") from None


def syntax_problem(language: str, text: str, error: Exception) -> str:
    """Adds the likely cause to a parser's error, which gives only the place."""
    place = re.search(r"line ([0-9]+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    if mark := look_alike_in(line.partition("#")[0]):
        return f"this is not {language}: {error}; it has {mark}, so type it again in plain text"
    fix = "; write a path with /, not \\" if "\\" in line else ""
    return f"this is not {language}: {error}{fix}"


def convert(document: dict[str, Any], root: type[_Document]) -> _Document:
    """Raises MisfitError."""
    _check_size(document, "", 0)
    try:
        return msgspec.convert(document, root, dec_hook=lambda kind, value: kind.parse(value))
    except msgspec.ValidationError as error:
        raise SchemaError(*_with_fix(str(error), root)) from None


def _check_size(value: dict[str, Any] | list[Any], key: str, depth: int) -> None:
    if depth > limits.NESTING.most:
        raise SchemaError("", str(limits.NESTING))
    if len(value) > limits.LIST.most:
        raise SchemaError(key.lstrip("."), str(limits.LIST))
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(part, (dict, list)):
            _check_size(part, f"{key}[{step}]" if type(step) is int else f"{key}.{step}", depth + 1)


def _fields(table: Any) -> dict[str, Any]:
    return {field.encode_name: field.type for field in msgspec.structs.fields(table)}


def _type_at(key: str, kind: Any) -> Any:
    for step in re.findall(r"\[|[a-z_][a-z0-9_]*", key):
        kind = get_args(kind)[0] if step == "[" else _fields(kind)[step]
        if NoneType in get_args(kind):
            kind = get_args(kind)[0]
    return kind


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _how_to_write(key: str, kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "write " + " or ".join(msgspec.json.encode(c).decode() for c in get_args(kind))
    if get_origin(kind) is tuple and _is_table(get_args(kind)[0]):
        return f"start each one with [[{key}]]"
    if get_origin(kind) is tuple and get_args(kind)[0] in (int, float):
        return "write a list of numbers, as [1, 2]"
    if get_origin(kind) is tuple:
        return 'write a list, as ["...", "..."]'
    if _is_table(kind):
        return f"write it as a table, under [{key}]"
    unquoted = {
        int: "write a whole number, without quotes",
        float: "write a number, without quotes",
        bool: "write true or false",
    }
    return unquoted.get(kind, "write it in quotes")


def _with_fix(message: str, root: type) -> tuple[str, str]:
    """Turns one of msgspec's messages into a key and what to do about it."""
    from difflib import get_close_matches

    problem, _, place = message.partition(" - at `$")
    key = place.strip(".`")
    if named := re.fullmatch(
        r"Object (contains unknown|missing required) field `(.*)`", problem, re.S
    ):
        full_key = f"{key}.{named[2]}".lstrip(".")
        if named[1] == "missing required":
            is_table = _is_table(_type_at(full_key, root))
            return full_key, "it is missing; add " + (
                f"[{full_key}]" if is_table else f'{named[2]} = "..."'
            )
        known = list(_fields(_type_at(key, root)))
        if close := get_close_matches(named[2], known, n=1):
            return full_key, f"there is no such key; did you mean {close[0]}?"
        return full_key, f"there is no such key here; use one of {', '.join(known)}"
    if problem.startswith(("Expected `", "Invalid enum value")):
        return key, f"this value does not fit; {_how_to_write(key, _type_at(key, root))}"
    return key, problem
