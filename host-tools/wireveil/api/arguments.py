"""A Python caller's arguments, read by the parsers that read the commands' options."""

import math
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from ipaddress import IPv4Address, IPv6Address
from numbers import Integral, Real
from typing import TypeVar

from wireveil.common.endpoint import Endpoint, parse_packed
from wireveil.common.errors import InputError
from wireveil.common.times import parse_time
from wireveil.lispp.lookup import PROTOCOLS
from wireveil.lispp.reveal.requests import parse_tolerance

OneEndpoint = str | Endpoint | IPv4Address | IPv6Address
Time = datetime | str | float

PORT_END = 1 << 16
SECOND_END = 10**10  # A time in milliseconds is above it.

_Parsed = TypeVar("_Parsed")


class ArgumentError(InputError, ValueError):
    """An argument has the right type, and a wrong value or shape."""


def parsed(name: str, parse: Callable[[str], _Parsed], text: str) -> _Parsed:
    try:
        return parse(text)
    except ValueError as error:
        raise ArgumentError(f"{name}: {error}") from None


def is_many(value: object) -> bool:
    return isinstance(value, list | range) or bool(getattr(value, "ndim", 0))


def one_endpoint(name: str, endpoint: object, port: object = None) -> tuple[bytes, int | None]:
    if not isinstance(endpoint, OneEndpoint):
        raise TypeError(
            f"{name} is of type {type(endpoint).__name__}, but must be text such as "
            "'198.51.100.7:40000', an ipaddress address, or an array of addresses"
        )
    address, own_port = parsed(name, parse_packed, str(endpoint))
    if port is None:
        return address, own_port
    if own_port is not None:
        raise ArgumentError(f"{name} has a port already, so give no other")
    if not isinstance(port, Integral) or isinstance(port, bool):
        raise TypeError(f"{name}'s port is of type {type(port).__name__}, but must be an integer")
    if not 0 <= int(port) < PORT_END:
        raise ArgumentError(f"{name}'s port is {port}, but must be from 0 to {PORT_END - 1}")
    return address, int(port)


def protocol_name(proto: str) -> str:
    if (name := str(proto).lower()) not in PROTOCOLS:
        raise ArgumentError(f"proto: {proto!r} is not one of {', '.join(PROTOCOLS)}")
    return name


def unix_second(at: object) -> int:
    """A time that could be two moments is refused, since the wrong one names another subscriber."""
    if at is None:
        return int(time.time())
    if isinstance(at, str):
        return parsed("at", parse_time, at)
    if isinstance(at, datetime):
        if at.utcoffset() is None:
            raise ArgumentError(f"at: {at} has no time zone; give it one, as tzinfo=datetime.UTC")
        if at.replace(fold=0).utcoffset() != at.replace(fold=1).utcoffset():
            raise ArgumentError(f"at: the clocks changed at {at:%F %T}; give the time in UTC")
        return math.floor(at.timestamp())
    if not isinstance(at, Real | Decimal) or isinstance(at, bool):
        raise TypeError(
            f"at is of type {type(at).__name__}, but must be a datetime with a time zone, "
            "text or Unix seconds"
        )
    if not 0 <= float(at) < SECOND_END:
        raise ArgumentError(f"at: {at} is not a time in Unix seconds")
    return math.floor(float(at))


def tolerance_seconds(tolerance: timedelta | str | float) -> int:
    """Rounded up, which can only add candidates."""
    if isinstance(tolerance, timedelta):
        tolerance = tolerance.total_seconds()
    if not isinstance(tolerance, str):
        if not 0 <= tolerance < math.inf:
            raise ArgumentError(f"tolerance: {tolerance} is not a number of seconds from 0")
        tolerance = str(math.ceil(tolerance))
    return parsed("tolerance", parse_tolerance, tolerance)
