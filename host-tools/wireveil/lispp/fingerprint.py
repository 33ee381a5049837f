"""What two sites compare to know that they map alike.

Every key of a table is included unless it is excluded here, so a new one cannot be forgotten. A
new key is included only when it is set, so that sites on different releases still agree.
"""

import hmac
import json
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from msgspec import structs

from wireveil.common.times import Epoch
from wireveil.config.model import Pool, Table
from wireveil.config.places import Place, Remotes
from wireveil.config.prefixes import Network
from wireveil.config.values import Ports, Prefix
from wireveil.keys.keyring import Keyring

_DIGITS = 12  # 48 bits, which a Prometheus sample holds exactly

_IN_THE_POOLS_KEY = {"prefix", "cipher", "key_file", "tweak"}
_IN_OWNER_LENGTH = {"error_senders", "delegation"}
# These change a box's speed or its memory, and no flow's endpoint.
_LOCAL = {"engine", "flows", "per_subscriber", "learn_ms", "propagate"}

# msgspec evaluates a class's annotations at each call, which takes longer than all the rest.
_fields = cache(structs.fields)


@lru_cache(16)
def _listed(ports: Ports) -> tuple[int, ...]:
    """Most pools have the same few sets."""
    return tuple(ports)


def _canonical(value: Any) -> Any:
    """A form that does not depend on how the file spells or orders the value."""
    match value:
        case None | str() | int():
            return value
        case range():
            return value.start, value.stop
        case Ports():
            return _listed(value)
        case Prefix():
            return str(value)
        case Place():
            return value.identity()
        case Remotes():
            return _canonical(value.ports), _canonical(value.places)
        case tuple():
            return sorted(set(map(_canonical, value)))
    return tuple(map(_canonical, vars(value).values()))


def _settings(table: Table, released: int, left_out: Collection[str] = ()) -> list[Any]:
    """The first `released` keys are identified by position, and later ones by name."""
    keys = [key for key in _fields(type(table)) if key.name not in left_out]
    values = [_canonical(getattr(table, key.name)) for key in keys]
    later = zip(keys[released:], values[released:], strict=True)
    return values[:released] + [(k.name, v) for k, v in later if v != _canonical(k.default)]


def _mapping_settings(pool: Pool) -> list[Any]:
    return _settings(pool, 7, _IN_THE_POOLS_KEY | _IN_OWNER_LENGTH | _LOCAL)


def _pool_settings(pool: Pool) -> list[Any]:
    settings = _mapping_settings(pool)
    return [*settings, pool.owner_length] if pool.error_senders == "owner" else settings


def fingerprint(keyring: Keyring, epoch: Epoch | None, has_pins: bool) -> str:
    """Keyed by each pool's own keys, so it changes with the epoch and discloses nothing."""
    config = keyring.config
    pins = has_pins and _settings(config.pins, 3, _LOCAL)
    link = _settings(config.link, 1, _LOCAL)
    digest = json.dumps([config.aes_rounds, epoch, *link, pins]).encode()
    for pool in sorted(config.pools, key=lambda pool: str(pool.prefix)):
        key = keyring.cipher_key(pool, "fingerprint", epoch).key
        digest = hmac.digest(key, digest + json.dumps(_pool_settings(pool)).encode(), "sha256")
    return hmac.digest(b"", digest, "sha256").hex()[:_DIGITS]


def _key_identity(keyring: Keyring, pool: Pool) -> str:
    secrets = keyring.seed and keyring.seed.identity, keyring.fixed_identity()
    text = json.dumps([secrets, str(pool.prefix), pool.cipher, sorted(set(pool.unlink))])
    # A fixed key's tweak is a secret too, so it enters only through a key.
    key = keyring.cipher_key(pool, "fingerprint", None).key if pool.key_file else b""
    return hmac.digest(key, text.encode(), "sha256").hex()[:_DIGITS]


def key_identities(keyring: Keyring) -> frozenset[str]:
    """For each pool, an id of what its keys and masks derive from, whatever the epoch."""
    return frozenset(_key_identity(keyring, pool) for pool in keyring.config.pools)


def lasting_fingerprint(keyring: Keyring) -> str:
    """Boxes that have the same one map alike in every epoch."""
    config, keys = keyring.config, keyring.config.keys
    pools = {_key_identity(keyring, pool): _pool_settings(pool) for pool in config.pools}
    tables = _settings(config.link, 1, _LOCAL), _settings(config.pins, 3, _LOCAL), pools
    text = json.dumps([config.aes_rounds, keys.rotate, keys.offset, *tables], sort_keys=True)
    return hmac.digest(b"", text.encode(), "sha256").hex()[:_DIGITS]


def pool_fingerprints(keyring: Keyring, epoch: Epoch | None) -> dict[Network, bytes]:
    """While a pool's stays the same, so do its flows' endpoints and masks."""
    rounds = keyring.config.aes_rounds
    return {
        pool.prefix.network: hmac.digest(
            keyring.cipher_key(pool, "fingerprint", epoch).key,
            json.dumps([rounds, *_mapping_settings(pool)]).encode(),
            "sha256",
        )
        for pool in keyring.config.pools
    }
