"""Turns feeds into the bytes that host-tools/monitor/settings.h describes."""

import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from ipaddress import collapse_addresses
from typing import Any, NamedTuple

from wireveil.config.feed import VXLAN_PORT, Feed, Mirror
from wireveil.config.model import Config
from wireveil.config.prefixes import Network
from wireveil.keys.key_files import read_key_file
from wireveil.keys.seed import Seed, read_seed
from wireveil.monitor.library import library
from wireveil.native import ffi

KEY_BYTES = 32


class KeyedFeed(NamedTuple):
    """A feed with its defaults filled in. With no output and no port, it only counts."""

    feed: Feed
    key: bytes
    clients: Sequence[Network]
    delegation: int | None

    def __repr__(self) -> str:
        return f"KeyedFeed({self.feed.label!r})"


def key_feeds(config: Config) -> list[KeyedFeed]:
    delegations = [pool.delegation for pool in config.pools if pool.delegation]
    return [
        KeyedFeed(
            feed,
            _key_of(config, index, feed),
            [prefix.network for prefix in feed.clients or ()]
            or [network for pool in config.pools for network in pool.networks],
            feed.delegation or min(delegations, default=None),
        )
        for index, feed in enumerate(config.feeds)
    ]


def _key_of(config: Config, index: int, feed: Feed) -> bytes:
    if feed.key_file is None:
        return secrets.token_bytes(KEY_BYTES)
    place, path = f"feed[{index}].key_file", config.file(feed.key_file)
    try:
        key = read_key_file(path, [KEY_BYTES])
    except ValueError as error:
        fix = f"; make one with `(umask 077; openssl rand -hex {KEY_BYTES} > FILE)`"
        raise config.error(place, str(error) + ("" if path.exists() else fix)) from None
    if name := _wire_file_with(config, key):
        raise config.error(place, f"this is the key in {name}; give the feed its own")
    return key


def _wire_file_with(config: Config, key: bytes) -> str | None:
    """The file, if any, in which the data plane has this key. Seeds are compared by identity."""
    with suppress(ValueError):
        seed_file = config.keys.seed_file
        if config.pools and read_seed(config.file(seed_file)).identity == Seed.of(key).identity:
            return seed_file
    for pool in config.pools:
        with suppress(ValueError):
            if pool.key_file and key == read_key_file(config.file(pool.key_file), [KEY_BYTES]):
                return pool.key_file
    return None


def feed_warnings(config: Config, feeds: Sequence[KeyedFeed]) -> Iterator[str]:
    owners: dict[bytes, str] = {}
    for feed, key, clients, delegation in feeds:
        if (owner := owners.setdefault(key, feed.label)) != feed.label:
            yield f"{owner} and {feed.label} have one key, so their pseudonyms can be joined"
        if feed.key_file and config.file(feed.key_file).stat().st_mode & 0o077:
            yield f"{config.file(feed.key_file)} is open to other users; close it with `chmod 600`"
        if feed.alpha == 1:
            yield f"{feed.label}: with alpha = 1, every name shows"
        elif delegation is None and any(n.version == 6 and n.prefixlen < 128 for n in clients):
            yield (
                f"{feed.label}: each IPv6 address counts as a client, so one home can pass any "
                "alpha; set `delegation`"
            )


def _options(feed: Feed) -> int:
    lib = library()
    chosen = {
        lib.MON_COUNTS_SERVERS: feed.servers == "alpha",
        lib.MON_COUNTS_DOMAINS: feed.count_by == "domain",
        lib.MON_COUNTS_USER_AGENTS: feed.user_agent == "alpha",
        lib.MON_KEEPS_VLANS: feed.vlans == "keep",
        lib.MON_KEEPS_PAYLOAD: feed.payload == "keep",
        # Unlike pcapng, a port cannot mark a frame as truncated.
        lib.MON_FITS_LENGTHS: feed.lengths == "fitted" if feed.lengths else bool(feed.port),
        lib.MON_ONLY_REPORTS: not feed.label,
    } | {getattr(lib, f"MON_READS_{name.upper()}"): True for name in feed.names}
    return sum(option for option, is_on in chosen.items() if is_on)


def _ranges(clients: Sequence[Network], version: int) -> list[bytes]:
    family: list[Any] = [network for network in clients if network.version == version]
    return [
        int(network[0]).to_bytes(16, sys.byteorder) + int(network[-1]).to_bytes(16, sys.byteorder)
        for network in collapse_addresses(family)
    ]


def _mirror_fields(mirror: Mirror) -> dict[str, object]:
    lib, dst = library(), mirror.dst.network
    ends = mirror.src.network if mirror.src else dst.supernet(new_prefix=0), dst
    return {
        "type": getattr(lib, f"MON_MIRROR_{mirror.type.upper()}"),
        "ipv6": dst.version == 6,
        "port": mirror.port or (VXLAN_PORT if mirror.type == "vxlan" else 0),
        "id": lib.MON_MIRROR_NO_ID if mirror.id is None else mirror.id,
        "ends": b"".join(end.network_address.packed for end in ends),
        "masks": b"".join(end.netmask.packed for end in ends),
    }


def pack_settings(feeds: Sequence[KeyedFeed], mirrors: Sequence[Mirror] = ()) -> bytes:
    lib = library()
    head = lib.MON_SETTINGS_VERSION, len(feeds), len(mirrors), [*map(_mirror_fields, mirrors)]
    parts = [ffi.buffer(ffi.new("struct mon_settings *", head))]
    for feed, key, clients, delegation in feeds:
        ipv4, ipv6 = _ranges(clients, 4), _ranges(clients, 6)
        policy = ffi.new("struct mon_policy *")
        policy.key, policy.memory, policy.rotate = key, feed.memory, feed.rotate or 0
        policy.window, policy.alpha, policy.delegation = feed.window, feed.alpha, delegation or 128
        policy.macs = getattr(lib, f"MON_MACS_{feed.macs.upper()}")
        policy.options, policy.range_count = _options(feed), (len(ipv4), len(ipv6))
        parts += [ffi.buffer(policy), *ipv4, *ipv6]
    return b"".join(parts)
