"""LISPP: pools, pins, look-ups and the archive. docs/research/python.md describes `Mapper`."""

from typing import TYPE_CHECKING

from wireveil.common.errors import (
    AmbiguousError,
    IncompleteError,
    InputError,
    WireveilError,
    WireveilWarning,
)

__all__ = [
    "AmbiguousError",
    "Answer",
    "Answers",
    "IncompleteError",
    "InputError",
    "Mapper",
    "WireveilError",
    "WireveilWarning",
]

if TYPE_CHECKING:
    from wireveil.api.mapper import Mapper
    from wireveil.api.results import Answer, Answers
else:
    # Every command imports this package, and none should wait for the API.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from wireveil.api import mapper

        return getattr(mapper, name)
