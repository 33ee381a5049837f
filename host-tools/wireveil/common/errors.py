"""Failures that end a command with a message and no traceback."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class WireveilError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(WireveilError):
    """The user's arguments, configuration or file are wrong."""

    exit_status = 2


class AmbiguousError(WireveilError):
    """A look-up has several answers."""

    exit_status = 3


class IncompleteError(WireveilError):
    """A look-up lacks the answer of some site."""

    exit_status = 4


class WireveilWarning(UserWarning):
    """In the Python API: what a command would print as a warning."""


def in_words(error: WireveilError | OSError) -> str:
    """The message for the user, without an OSError's errno and quotes."""
    if not isinstance(error, OSError):
        return str(error)
    place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
    return f"{place}{error.strerror or error}"


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Names `path` in any OSError, which would otherwise name no file, or a temporary one."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path)
        raise
