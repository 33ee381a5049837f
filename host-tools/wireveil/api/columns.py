"""Requests that come as arrays: their checks, their form for C, and their record in the log."""

from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from wireveil.api.arguments import PORT_END, SECOND_END, ArgumentError, is_many, one_endpoint
from wireveil.common.arrays import Array, first_outside, integers
from wireveil.common.endpoint import IPV4_MAPPED
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.lookup import Question, pack_queries
from wireveil.lispp.reveal.requests import AUDITED, as_audited
from wireveil.native import CData, ffi, lib, pointer

# Each line of the audit log waits for the disk.
_ROWS_IN_A_LINE = 1 << 16
_FORMS = "IPv4 is integers of shape (n,), and IPv6 is bytes of shape (n, 16)"
_TO_SECONDS = "for datetime64 in UTC, use .astype('datetime64[s]').astype(int)"


def _checked(name: str, array: Array, end: int) -> Array:
    if (index := first_outside(array, end)) is not None:
        place = name + str(list(index)) * bool(index)
        raise ArgumentError(f"{place} is {array[index]}, but must be from 0 to {end - 1}")
    return array


def _column(
    name: str, given: object, end: int, count: int, fix: str = "convert it with astype"
) -> Array:
    """A single number serves every row."""
    array = integers(name, given, fix)
    if array.shape not in ((), (count,)):
        raise ArgumentError(f"{name} has the shape {array.shape}, but there are {count} rows")
    return np.broadcast_to(_checked(name, array, end), count)


def _for_c(array: Array, dtype: type[np.integer[Any]]) -> Array:
    """A copy, so that no other thread can change a request after it is logged."""
    return np.array(array, dtype, order="C")


class Ends(NamedTuple):
    addresses: Array
    ports: Array | None

    @classmethod
    def of(cls, prefix: str, addresses: object, ports: object, count: int) -> "Ends":
        name = f"{prefix}addresses"
        if is_many(addresses):
            array = integers(name, addresses, _FORMS)
        else:
            packed, port = one_endpoint(name, addresses, None if ports is None else 0)
            ports = port if ports is None else ports
            one = np.frombuffer(packed, np.uint8) if len(packed) == 16 else int.from_bytes(packed)
            array = np.broadcast_to(one, (count, *np.shape(one)))
        if array.shape[1:] not in ((), (16,)):
            raise ArgumentError(f"{name} has the shape {array.shape}, but {_FORMS}")
        if len(array) != count:
            raise ArgumentError(f"{name} has {len(array)} rows, but there are {count}")
        dtype = np.uint32 if array.ndim == 1 else np.uint8
        array = _for_c(_checked(name, array, np.iinfo(dtype).max + 1), dtype)
        if ports is None:
            return cls(array, None)
        return cls(array, _for_c(_column(f"{prefix}ports", ports, PORT_END, count), np.uint16))

    @property
    def is_ipv6(self) -> bool:
        return self.addresses.ndim == 2

    @property
    def pointers(self) -> tuple[CData, CData]:
        """A `struct wv_ends`."""
        return pointer(self.addresses), ffi.NULL if self.ports is None else pointer(self.ports)

    def blank(self) -> "Ends":
        ports = None if self.ports is None else np.empty_like(self.ports)
        return Ends(np.empty_like(self.addresses), ports)

    def get(self, row: int) -> tuple[bytes, int | None]:
        """As the commands do, it reads an IPv4-mapped address as IPv4."""
        address = self.addresses[row]
        packed = address.tobytes() if self.is_ipv6 else int(address).to_bytes(4)
        port = None if self.ports is None else int(self.ports[row])
        return packed.removeprefix(IPV4_MAPPED), port

    def put(self, row: int, packed: bytes, port: int | None) -> None:
        if self.is_ipv6:
            self.addresses[row] = np.frombuffer((IPV4_MAPPED + packed)[-16:], np.uint8)
        else:
            self.addresses[row] = int.from_bytes(packed)
        if self.ports is not None:
            self.ports[row] = port


class Requests:
    def __init__(
        self,
        usual: Question,
        asked: tuple[object, object],
        remote: tuple[object, object] | None,
        seconds: object,
    ) -> None:
        """`remote` and `seconds` are None if `usual` has them for every row."""
        given = (*asked, *(remote or ()), seconds)
        self.count = count = next(len(each) for each in given if is_many(each))  # type: ignore[arg-type]
        self.asked = Ends.of("", *asked, count)
        self.remote = remote and Ends.of("remote ", *remote, count)
        if self.remote and self.remote.is_ipv6 != self.asked.is_ipv6:
            raise ArgumentError("the remote addresses are of another family than the addresses")
        self.seconds: Array | None = None
        if seconds is not None:
            self.seconds = _for_c(_column("at", seconds, SECOND_END, count, _TO_SECONDS), np.int64)
        self.usual = replace(usual, address=bytes(16 if self.asked.is_ipv6 else 4))

    def question(self, row: int) -> Question:
        usual = self.usual
        remote = self.remote.get(row) if self.remote else (usual.remote, usual.remote_port)
        second = usual.second if self.seconds is None else int(self.seconds[row])
        return Question(*self.asked.get(row), usual.protocol, *remote, second, usual.tolerance)

    def columns(self, protocol: str, inbound: bool) -> CData:
        """A `struct wv_columns`, valid while these requests are."""
        columns = ffi.new("struct wv_columns *", {"asked": self.asked.pointers})
        usual = pack_queries([replace(self.usual, protocol=protocol)], inbound)
        ffi.memmove(ffi.addressof(columns, "usual"), usual, len(usual))
        if self.remote:
            columns.remote = self.remote.pointers
        if self.seconds is not None:
            columns.seconds = pointer(self.seconds)
        return columns

    def audit(self, log: AuditLog) -> None:
        """What every row shares is written once, or the log would fill faster than a disk."""
        names = [
            "endpoint",
            *["remote"] * bool(self.remote),
            *["time"] * (self.seconds is not None),
        ]
        usual = zip(AUDITED, as_audited(self.usual), strict=True)
        shared = {name: value for name, value in usual if name not in names}
        columns = self.columns("tcp", inbound=True)
        text = np.empty(1 + min(self.count, _ROWS_IN_A_LINE) * lib.WV_AUDIT_ROW_BYTES, np.uint8)
        for first in range(0, self.count, _ROWS_IN_A_LINE):
            end = min(first + _ROWS_IN_A_LINE, self.count)
            last = lib.wv_audit_text(pointer(text[1:]), columns, first, end)
            text[0], text[last] = b"[]"  # The bracket replaces the last comma.
            log.add_encoded(shared, names, text[: last + 1].data)
