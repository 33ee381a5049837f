"""Inside to outside and back, by asking the data plane."""

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wireveil import native
from wireveil.config.model import Pool
from wireveil.device.offline import OfflineDevice
from wireveil.endpoint import Endpoint
from wireveil.errors import InputError
from wireveil.keyring import Keyring
from wireveil.times import Epoch
from wireveil_tables.reasons import REASONS, Action, Reason

_PORTLESS = {"gre": 47, "esp": 50, "6in4": 41, "ipip": 4, "sctp": 132}
PROTOCOLS = {"tcp": 6, "udp": 17, "icmp": 1, "dccp": 33, "udp-lite": 136, **_PORTLESS}
_ICMPV6 = 58
# Stands for a remote port that is not given, where no rule of the operator's reads it.
_ORDINARY_REMOTE_PORT = 443

# struct wv_query, with the address as little-endian bytes.
_QUERY = struct.Struct("<4I16s2I")


class Answer(NamedTuple):
    asked: Endpoint
    endpoint: Endpoint
    reason: Reason
    epoch: Epoch | None


class Lookup:
    """The mapping of one configuration at one time."""

    def __init__(self, keyring: Keyring, second: int) -> None:
        self._device = OfflineDevice(keyring)
        self._device.key_for(second)
        self._pools = keyring.config.pools
        self._last_pool: Pool | None = None

    def answer(
        self,
        endpoints: Sequence[Endpoint],
        *,
        inbound: bool,
        protocol: str = "tcp",
        remote_port: int | None = None,
    ) -> Iterator[Answer]:
        """Raises InputError on reaching an endpoint that has no one answer."""
        queries = bytearray().join(
            _query(endpoint, inbound, protocol, remote_port) for endpoint in endpoints
        )
        if queries:
            native.lookup(self._device.address, native.address_of(queries), len(endpoints))
        for asked, (*_, packed, port, number) in zip(
            endpoints, _QUERY.iter_unpack(queries), strict=True
        ):
            reason, pool = REASONS[number], self._pool_of(asked)
            if reason.name != "exempt":
                _check_question(pool, asked, protocol, remote_port)
            if reason.action is Action.DROPPED:
                raise InputError(f"{asked} has no mapping ({reason.name}): {reason.meaning}")
            address = type(asked.address)(
                int.from_bytes(packed[: asked.address.max_prefixlen // 8], "little")
            )
            endpoint = Endpoint(address, None if asked.port is None else port)
            yield Answer(asked, endpoint, reason, None if pool.key_file else self._device.epoch)

    def _pool_of(self, endpoint: Endpoint) -> Pool:
        if self._last_pool is None or endpoint.address not in self._last_pool.prefix.network:
            holders = (pool for pool in self._pools if endpoint.address in pool.prefix.network)
            self._last_pool = next(holders, None)
        if self._last_pool is None:
            raise InputError(f"{endpoint.address} is in no pool of this configuration")
        return self._last_pool


def _query(endpoint: Endpoint, inbound: bool, protocol: str, remote_port: int | None) -> bytes:
    ipv6 = endpoint.address.version == 6
    return _QUERY.pack(
        inbound,
        ipv6,
        _ICMPV6 if ipv6 and protocol == "icmp" else PROTOCOLS[protocol],
        _ORDINARY_REMOTE_PORT if remote_port is None else remote_port,
        int(endpoint.address).to_bytes(16, "little"),
        endpoint.port or 0,
        0,
    )


def _check_question(pool: Pool, asked: Endpoint, protocol: str, remote_port: int | None) -> None:
    """An answer to half a question would name the wrong subscriber."""
    if remote_port is None and pool.remote_ports is not None and protocol in ("tcp", "udp"):
        raise InputError(
            f"{pool.prefix} protects only some remote ports; add --remote ADDRESS:PORT"
        )
    if asked.port is None and protocol not in _PORTLESS:
        by_address = pool.mapping == "paired" and all(e.port is None for e in pool.exempt)
        if not by_address:
            example = Endpoint(asked.address, 40000)
            raise InputError(f"in {pool.prefix} the answer depends on the port; write {example}")
