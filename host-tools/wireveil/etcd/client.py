"""Blocking calls to whichever member of etcd answers. Any thread may make them.

The messages and stubs are aetcd's. Its own client has neither TLS nor a second endpoint.
"""

import os
import random
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.extras import require
from wireveil.common.names import printable
from wireveil.etcd.address import EtcdAddress

if TYPE_CHECKING:
    from wireveil.pki.credentials import Credentials

require("fleet", "aetcd", "grpc")
# gRPC would log each failed handshake, and we report it ourselves.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import grpc  # noqa: E402
from aetcd import rpc  # noqa: E402

# Fewer than etcd's --max-txn-ops, which is 128 by default.
MOST_OPERATIONS = 100

_PAUSE_SECONDS = 0.1
_NOTHING: Mapping[str, Any] = MappingProxyType({})
# A member that is cut off from the others then fails a call at once, and ends its watches.
_NEEDS_LEADER = (("hasleader", "true"),)
# etcd has no code for a proposal that was dropped, or that ran out of time at its end.
_UNCODED = grpc.StatusCode.UNKNOWN
_MAY_PASS = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, _UNCODED)
_OPTIONS = [
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Drops a connection that has gone silent. etcd allows a ping every five seconds.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 5_000),
]


class EtcdError(WireveilError):
    """etcd did not answer, or refused. A write that it did not answer may still be made."""


class DeniedError(EtcdError):
    """etcd's roles do not allow it."""


class Entry(NamedTuple):
    key: str
    value: bytes
    created: int  # a revision
    modified: int
    lease: int  # or 0


class Snapshot(NamedTuple):
    entries: dict[str, Entry]  # in the order of their keys
    revision: int


class _Member:
    def __init__(self, address: EtcdAddress, credentials: "Credentials | None") -> None:
        self.address, target = address, f"dns:///{address}"
        if credentials:
            own = credentials.authority, credentials.key, credentials.certificate
            self.channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*own), _OPTIONS)
        elif address.is_loopback:
            self.channel = grpc.insecure_channel(target, _OPTIONS)
        else:
            raise InputError(f"etcd at {address} is not on loopback, so it needs a certificate")
        self.watches: set[Any] = set()  # that are open
        self.kv, self.leases = rpc.KVStub(self.channel), rpc.LeaseStub(self.channel)
        # Both are streams each way. Sent as one request, they need no thread to feed them.
        self.watch = self.channel.unary_stream(
            "/etcdserverpb.Watch/Watch",
            rpc.WatchRequest.SerializeToString,
            rpc.WatchResponse.FromString,
        )
        self.keep_alive = self.channel.unary_unary(
            "/etcdserverpb.Lease/LeaseKeepAlive",
            rpc.LeaseKeepAliveRequest.SerializeToString,
            rpc.LeaseKeepAliveResponse.FromString,
        )


def _span(key: str, *, is_prefix: bool) -> dict[str, bytes]:
    first = key.encode(errors="surrogateescape")
    return {"key": first, "range_end": first[:-1] + bytes([first[-1] + 1]) if is_prefix else b""}


def _entry(pair: Any) -> Entry:
    key = pair.key.decode(errors="surrogateescape")
    return Entry(key, pair.value, pair.create_revision, pair.mod_revision, pair.lease)


def _cause(error: Any) -> str:
    if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
        return "it does not answer"
    # gRPC's own messages end with the cause, after a long preamble.
    details = re.sub(r".*(last error: \w+: \S+ |remote host: )", "", str(error.details()))
    return "connection refused" if "Connection refused" in details else printable(details)


class Etcd:
    def __init__(
        self,
        endpoints: Sequence[EtcdAddress],
        credentials: "Credentials | None",
        patience: float = 8,
    ) -> None:
        """It keeps to one member until that fails. A call gives up after `patience` seconds."""
        self._members = [_Member(address, credentials) for address in endpoints]
        self._patience, self._preferred = patience, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Calls in other threads end with EtcdError."""
        for member in self._members:
            member.channel.close()

    def _in_turn(self, attempt: Callable[[_Member, float], Any], patience: float = 0) -> Any:
        """Goes round again while some member is up, since an election takes a second or two."""
        patience, count = patience or self._patience, len(self._members)
        deadline, causes, pause = time.monotonic() + patience, {}, _PAUSE_SECONDS
        while True:
            is_up, first = False, self._preferred
            for index in range(first, first + count):
                member = self._members[index % count]
                try:
                    reply = attempt(member, patience / count)
                except ValueError:
                    raise EtcdError("the connection to etcd is closed") from None
                except grpc.RpcError as error:
                    cause = causes[member.address] = _cause(error)
                    if error.code() not in _MAY_PASS:
                        is_denied = error.code() == grpc.StatusCode.PERMISSION_DENIED
                        kind = DeniedError if is_denied else EtcdError
                        raise kind(f"etcd at {member.address} refuses: {cause}") from None
                    is_up |= cause.startswith("etcdserver") or error.code() == _UNCODED
                    self._preferred = (index + 1) % count
                    for stream in member.watches.copy():
                        stream.cancel()
                else:
                    self._preferred = index % count
                    return reply
            if not is_up or time.monotonic() > deadline:
                places = ", ".join(f"{address} ({cause})" for address, cause in causes.items())
                raise EtcdError(f"cannot reach etcd at {places}")
            # Every site is asking at once, which must not keep etcd from electing a leader.
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, patience / 8)

    def _call(self, method: Callable[[_Member], Any], request: Any, patience: float = 0) -> Any:
        # A serializable read is for when there may be no leader.
        metadata = () if getattr(request, "serializable", False) else _NEEDS_LEADER
        return self._in_turn(
            lambda member, seconds: method(member)(request, seconds, metadata), patience
        )

    def get(self, key: str) -> Entry | None:
        request = rpc.RangeRequest(**_span(key, is_prefix=False))
        return next(map(_entry, self._call(lambda member: member.kv.Range, request).kvs), None)

    def read(self, prefix: str, *, keys_only: bool = False, serializable: bool = False) -> Snapshot:
        """A `serializable` read needs no quorum, and may be stale."""
        request = rpc.RangeRequest(
            **_span(prefix, is_prefix=True), keys_only=keys_only, serializable=serializable
        )
        reply = self._call(lambda member: member.kv.Range, request)
        entries = {entry.key: entry for entry in map(_entry, reply.kvs)}
        return Snapshot(entries, reply.header.revision)

    def change(
        self,
        puts: Mapping[str, bytes] = _NOTHING,
        deletes: Iterable[str] = (),
        unchanged: Mapping[str, int] = _NOTHING,
        lease: int = 0,
    ) -> int:
        """One transaction. Returns its revision, or 0 if a key of `unchanged` has changed.

        `unchanged` gives the revision that last modified each key, or 0 if it must not exist. A key
        of `deletes` that ends in a slash is a prefix. `lease` is for all of `puts`.
        """
        request = rpc.TxnRequest()
        for key, revision in unchanged.items():
            request.compare.add(target="MOD", mod_revision=revision, **_span(key, is_prefix=False))
        for key in deletes:
            request.success.add(request_delete_range=_span(key, is_prefix=key.endswith("/")))
        for key, value in puts.items():
            request.success.add(request_put={"key": key.encode(), "value": value, "lease": lease})
        first, attempts = next(iter(puts), None), 0

        def transaction(member: _Member) -> Any:
            nonlocal attempts
            attempts += 1
            return member.kv.Txn

        if (reply := self._call(transaction, request)).succeeded:
            return int(reply.header.revision)
        # An earlier attempt may have been made, and only its answer lost.
        found = self.get(first) if first and attempts > 1 else None
        is_ours = found and (found.value, found.lease) == (puts[found.key], lease)
        return found.modified if found and is_ours else 0

    def wait(self, prefix: str, revision: int, seconds: float) -> None:
        """Returns once a key has changed since `revision`, or after `seconds`, or sooner.

        The caller then reads again, which also serves after compaction, a restore or a failure.
        A member that falls silent ends the wait once another call, such as a renewal, notices.
        """
        request = rpc.WatchRequest(
            create_request={**_span(prefix, is_prefix=True), "start_revision": revision + 1}
        )
        member = self._members[self._preferred]
        with suppress(grpc.RpcError, ValueError):
            member.watches.add(stream := member.watch(request, seconds, _NEEDS_LEADER))
            try:
                next((reply for reply in stream if reply.events or reply.canceled), None)
            finally:
                member.watches.remove(stream)
                stream.cancel()

    def grant(self, seconds: int) -> int:
        request = rpc.LeaseGrantRequest(TTL=seconds)
        return int(self._call(lambda member: member.leases.LeaseGrant, request).ID)

    def renew(self, lease: int, patience: float = 0) -> int:
        """Returns the seconds that it now lasts, or 0 if it has expired."""
        request = rpc.LeaseKeepAliveRequest(ID=lease)
        return max(0, int(self._call(lambda member: member.keep_alive, request, patience).TTL))

    def revoke(self, lease: int, patience: float = 0) -> None:
        request = rpc.LeaseRevokeRequest(ID=lease)
        self._call(lambda member: member.leases.LeaseRevoke, request, patience)
