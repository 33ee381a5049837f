"""`[fleet]`, and which keys of a configuration are the fleet's. See docs/operating/fleet.md."""

from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct

from wireveil.common.errors import InputError
from wireveil.common.names import check_name
from wireveil.common.socket_address import SocketAddress
from wireveil.config.values import quoted_text
from wireveil.etcd.address import EtcdAddress

Tables = dict[str, Any]  # as TOML is parsed

# What sites must agree on: a whole key, or some keys of its table. All else is a site's own.
SHARED: dict[str, tuple[str, ...] | None] = {
    "keep_pools": None,
    "keys": ("rotate", "offset", "rotation"),
    "pins": ("max_age", "idle", "guard_ms", "learn_ms"),
    "link": ("mpls_labels", "pass_labels", "tag_types", "pass_types"),
    "list": None,
    "pool": None,
}


class NoVersionError(InputError):
    """A fleet's box has no usable copy of the fleet's part."""


class Name(str):
    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(check_name(quoted_text(value, "west")))


class LookUpAddress(SocketAddress):
    default_port = 9561


class Fleet(Struct, frozen=True, forbid_unknown_fields=True):
    endpoints: tuple[EtcdAddress, ...]
    site: Name | None = None
    certificate: str | None = None
    operator: str | None = None
    lookup: str | None = None
    listen: LookUpAddress | None = None
    name: Name = Name("wireveil")
    drain: Literal["never", "behind", "in-doubt"] = "never"
    directory: str | None = None

    def __post_init__(self) -> None:
        if not self.endpoints:
            raise ValueError('name the members of etcd, as endpoints = ["192.0.2.1:2379"]')
        remote = next((each for each in self.endpoints if not each.is_loopback), None)
        if remote and not self.certificate:
            raise ValueError(
                f'{remote} is not on loopback, so add certificate = "..."; make one with '
                "`wireveil certs --site NAME`"
            )
        if self.listen and not self.certificate:
            raise ValueError('look-ups use mutual TLS, so `listen` needs certificate = "..."')
        if self.listen and (self.listen.host in ("0.0.0.0", "::") or not self.listen.port):
            raise ValueError("others are told to ask at `listen`, so give an address of this box")


class Origin(NamedTuple):
    """What the configuration of a fleet's box was made from."""

    own_text: str
    version: int


def split(tables: Tables) -> tuple[Tables, Tables]:
    """Returns the fleet's part, and a site's own."""
    shared: Tables = {}
    own: Tables = {}
    for key, value in tables.items():
        if (inner := SHARED.get(key)) and isinstance(value, dict):
            for name, each in value.items():
                (shared if name in inner else own).setdefault(key, {})[name] = each
        else:
            (shared if key in SHARED else own)[key] = value
    return shared, own


def key_names(part: Tables) -> list[str]:
    """Those of one result of `split`, for a message."""
    return [
        name
        for key, value in part.items()
        for name in (
            [f"{key}.{each}" for each in value]
            if SHARED.get(key) and isinstance(value, dict)
            else [key]
        )
    ]


def parse_site(text: str) -> tuple[str, str]:
    name, equals, address = text.partition("=")
    if not equals:
        raise ValueError(f"{text!r} is not NAME=ADDRESS; write it as west=192.0.2.1:9561")
    return check_name(name.strip()), str(LookUpAddress.parse(address))
