"""What [monitor] and [[feed]] may hold. docs/research/monitor.md explains each key."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, Self

from msgspec import Struct

from wireveil.common import limits
from wireveil.config.values import Duration, Prefix, rotate_problem

NamedProtocol = Literal["dns", "tls", "http", "quic"]

MAX_PORTS = 32  # DPDK's
MAX_ALPHA = 10_000
MAX_WINDOW_DAYS = 365
MAX_MIRRORS = 64
VXLAN_PORT = 4789
_MAX_MIRROR_ID = {"erspan": (1 << 10) - 1, "vxlan": (1 << 24) - 1}
_MAX_BUFFERS = 1 << 22
_BYTES = {"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


class Size(int):
    """Bytes."""

    @classmethod
    def parse(cls, value: object) -> Self:
        parts = re.fullmatch(r" *([0-9]{1,9}) *([kmgt])(?:i?b)? *", str(value).lower())
        if not parts:
            raise ValueError(f'{value!r} is not a size; write it as "256MB" or "2GB"')
        return cls(int(parts[1]) * _BYTES[parts[2]])


class Mirror(Struct, frozen=True, forbid_unknown_fields=True):
    type: Literal["erspan", "vxlan"]
    dst: Prefix
    src: Prefix | None = None
    id: int | None = None
    port: int | None = None


class Monitor(Struct, frozen=True, forbid_unknown_fields=True):
    taps: tuple[str, ...] = ()
    buffers: int = 0
    mirror: tuple[Mirror, ...] = ()


class Feed(Struct, frozen=True, forbid_unknown_fields=True):
    output: str | None = None
    port: str | None = None
    clients: tuple[Prefix, ...] | None = None
    key_file: str | None = None
    rotate: Duration | None = None
    alpha: int = 10
    window: Duration = Duration(60)
    names: tuple[NamedProtocol, ...] = ("dns", "tls", "http", "quic")
    count_by: Literal["name", "domain"] = "name"
    delegation: int | None = None
    servers: Literal["keep", "alpha"] = "keep"
    user_agent: Literal["cut", "alpha"] = "cut"
    macs: Literal["zero", "keep", "timestamp"] = "zero"
    vlans: Literal["strip", "keep"] = "strip"
    payload: Literal["cut", "keep"] = "cut"
    lengths: Literal["original", "fitted"] | None = None
    memory: Size = Size(1 << 30)
    lossless: bool = False

    @property
    def label(self) -> str:
        return self.output or self.port or ""


def feed_problems(
    monitor: Monitor, feeds: Sequence[Feed], has_pools: bool
) -> Iterator[tuple[str, str]]:
    if len(feeds) > limits.FEEDS.most:
        yield "feed", str(limits.FEEDS)
    if not 0 <= monitor.buffers <= _MAX_BUFFERS:
        yield "monitor.buffers", f"write a number from 0 to {_MAX_BUFFERS}"
    if len(monitor.mirror) > MAX_MIRRORS:
        yield "monitor.mirror", f"name {MAX_MIRRORS} at most; `src` and `dst` may be prefixes"
    for index, mirror in enumerate(monitor.mirror):
        for key, problem in _mirror_problems(mirror):
            yield f"monitor.mirror[{index}].{key}", problem
    places: dict[tuple[str | None, str | None], int] = {}
    for index, feed in enumerate(feeds):
        for key, problem in _problems(feed, has_pools):
            yield f"feed[{index}].{key}", problem
        if (first := places.setdefault((feed.output, feed.port), index)) != index:
            yield (
                f"feed[{index}].{'output' if feed.output else 'port'}",
                f"feed[{first}] goes there too; give each feed its own",
            )


def _mirror_problems(mirror: Mirror) -> Iterator[tuple[str, str]]:
    if mirror.src and mirror.src.network.version != mirror.dst.network.version:
        yield "src", f"write an IPv{mirror.dst.network.version} address or prefix, as `dst` is"
    if mirror.id is not None and not 0 <= mirror.id <= (most := _MAX_MIRROR_ID[mirror.type]):
        yield "id", f"write a number from 0 to {most}"
    if mirror.port is not None and mirror.type == "erspan":
        yield "port", "ERSPAN has no port; leave it out"
    elif mirror.port is not None and not 1 <= mirror.port <= 65535:
        yield "port", "write a UDP port, from 1 to 65535"


def _problems(feed: Feed, has_pools: bool) -> Iterator[tuple[str, str]]:
    if bool(feed.output) == bool(feed.port):
        yield "output", 'give one of output = "FILE.pcapng" and port = "PORT"'
    if not (has_pools if feed.clients is None else feed.clients):
        yield "clients", 'name the subscribers\' addresses, as ["10.0.0.0/8"], or add a [[pool]]'
    if not 1 <= feed.alpha <= MAX_ALPHA:
        yield "alpha", f"write a number of clients from 1 to {MAX_ALPHA}"
    if not 1 <= feed.window <= MAX_WINDOW_DAYS * 86400:
        yield "window", f'write a duration from "1s" to "{MAX_WINDOW_DAYS}d"'
    if problem := rotate_problem(feed.rotate):
        yield "rotate", problem
    if feed.delegation is not None and not 1 <= feed.delegation <= 128:
        yield "delegation", "write the length of one subscriber's IPv6 prefix, such as 56"
    if not _BYTES["m"] <= feed.memory <= _BYTES["t"]:
        yield "memory", 'write a size from "1MB" to "1TB"'
