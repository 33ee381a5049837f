"""The secrets that a configuration names, and the keys derived from them.

Stored look-ups depend on every byte of this: docs/operating/keys.md is its specification.
"""

import hmac
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from wireveil.common.times import Epoch, format_time
from wireveil.config.model import FF3_TWEAK_BYTES, Config, Pool
from wireveil.keys.key_files import read_key_file
from wireveil.keys.seed import Seed, forget_before, read_seed

AES_KEY_BYTES = (16, 24, 32)

Purpose = Literal["flow", "address", "site", "unlink", "shuffle", "fingerprint"]


class CipherKey(NamedTuple):
    key: bytes
    tweak: bytes

    def __repr__(self) -> str:
        return "CipherKey(...)"


def seed_of(config: Config) -> Seed:
    try:
        return read_seed(config.file(config.keys.seed_file))
    except ValueError as error:
        raise config.error("keys.seed_file", str(error)) from None


def _expand(secret: bytes, pool: Pool, purpose: str, size: int) -> bytes:
    """HKDF-Expand (RFC 5869), for one block of output."""
    network = pool.prefix.network
    prefix = network.network_address.packed + bytes([network.prefixlen])
    info = b"\0".join([purpose.encode(), pool.cipher.encode(), prefix])
    return hmac.digest(secret, info + b"\1", "sha256")[:size]


class Keyring:
    """Reads every secret once, so that a missing one stops a command before it starts."""

    def __init__(
        self, config: Config, seed: Seed | None = None, *, running: "Keyring | None" = None
    ) -> None:
        """The secrets that `running` has read stay as they are, even if their files changed."""
        self.config = config
        self.files: list[Path] = []
        self.seed: Seed | None = (seed or seed_of(config)) if config.rotates else None
        if self.seed and running and running.seed and running.seed.identity != self.seed.identity:
            self.seed = running.seed
        self._read: dict[tuple[object, ...], bytes] = {}
        self._kept = running._read if running else {}
        self._fixed = {
            pool.key_file: self.read(f"pool[{index}].key_file", pool.key_file, AES_KEY_BYTES)
            for index, pool in enumerate(config.pools)
            if pool.key_file is not None
        }
        self._leaf: tuple[Epoch, bytes] | None = None
        # Each module's, by its class.
        self.secrets: dict[type, Any] = {
            type(section): section.read_secrets(config, self) for section in config.sections
        }
        self._kept = {}

    def read(self, key: str, name: str, sizes: Collection[int]) -> bytes:
        """The file `name`, which the configuration gives at `key`."""
        return self._secret(key, name, sizes, lambda path: read_key_file(path, sizes))

    def read_root(self, key: str, name: str) -> bytes:
        """Like `read`, for the root of a seed, which must cover every epoch."""
        return self._secret(key, name, (), lambda path: read_seed(path).root)

    def _secret(
        self, key: str, name: str, sizes: Collection[int], read: Callable[[Path], bytes]
    ) -> bytes:
        self.files.append(path := self.config.file(name))
        use = name, *sizes
        try:
            self._read[use] = self._kept.get(use) or read(path)
        except ValueError as error:
            raise self.config.error(key, str(error)) from None
        return self._read[use]

    def fixed_identity(self) -> str | None:
        """An id that changes with the pools' fixed keys, and discloses nothing of them."""
        identities = b"".join(hmac.digest(key, b"id", "sha256") for key in self._fixed.values())
        return hmac.digest(identities, b"id", "sha256")[:8].hex() if identities else None

    def covers(self, second: int) -> bool:
        """Whether the seed has the pools' keys for that second."""
        start = self.config.keys.epoch_at(second).start
        return self.seed is None or self.seed.node_over(start) is not None

    def forget_before(self, epoch: Epoch) -> None:
        """Drops earlier epochs' keys from memory, and from the file if the seed `forgets`."""
        assert self.seed
        if epoch.start >= 0:
            self.seed = self.seed.within(epoch.start)
        if self.seed.forgets:
            path = self.config.file(self.config.keys.seed_file)
            forget_before(path, self.seed.identity, epoch.start)

    def _secret_of(self, epoch: Epoch) -> bytes:
        assert self.seed
        if self._leaf is None or self._leaf[0] != epoch:
            if (secret := self.seed.secret(epoch.start)) is None:
                raise self.config.error(
                    "keys.seed_file",
                    f"it has no keys for the epoch from {format_time(epoch.start)}; it opens "
                    f"only those that start {self.seed.coverage()}",
                )
            self._leaf = epoch, secret
        return self._leaf[1]

    def cipher_key(self, pool: Pool, purpose: Purpose, epoch: Epoch | None) -> CipherKey:
        if pool.key_file is None:
            assert epoch is not None
            secret = self._secret_of(epoch)
        else:
            fixed = CipherKey(self._fixed[pool.key_file], bytes(pool.tweak or b""))
            if purpose == "flow":
                return fixed
            secret = hmac.digest(fixed.key, b"fixed\0" + fixed.tweak, "sha256")
        return CipherKey(
            _expand(secret, pool, f"{purpose}-key", 16),
            _expand(secret, pool, f"{purpose}-tweak", FF3_TWEAK_BYTES),
        )
