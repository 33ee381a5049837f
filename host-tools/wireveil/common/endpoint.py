"""An address and perhaps a port, as users write them."""

import re
from _socket import AF_INET, AF_INET6, inet_ntop, inet_pton
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

Address = IPv4Address | IPv6Address

_WITH_PORT = re.compile(
    r"(?:\[(?P<six>[^]]+)\]|(?P<four>[^:]+|(?i:::ffff:)[0-9]+\.[0-9.]+))(?::(?P<port>[0-9]{1,9}))?"
)
IPV4_MAPPED = bytes(10) + b"\xff\xff"


class Endpoint(NamedTuple):
    address: Address
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        text = text.strip()
        parts = _WITH_PORT.fullmatch(text)
        try:
            address = ip_address(parts["six"] or parts["four"] if parts else text)
        except ValueError:
            raise ValueError(
                f"{text!r} is not an endpoint; write 198.51.100.7:40000 or [2001:db8::7]:40000"
            ) from None
        port = int(parts["port"]) if parts and parts["port"] else None
        if port is not None and port > 65535:
            raise ValueError(f"{text!r} has a port above 65535")
        return cls(address, port)

    @classmethod
    def parse_logged(cls, text: str) -> "Endpoint":
        """A dual-stack server logs an IPv4 client as ::ffff:198.51.100.7 (RFC 4291, 2.5.5.2)."""
        address, port = cls.parse(text)
        return cls((isinstance(address, IPv6Address) and address.ipv4_mapped) or address, port)

    def __str__(self) -> str:
        return format_endpoint(self.address.packed, self.port)


def format_endpoint(packed: bytes, port: int | None) -> str:
    if len(packed) == 4:
        address = "%d.%d.%d.%d" % tuple(packed)  # noqa: UP031 - inet_ntop takes longer
        return address if port is None else f"{address}:{port}"
    address = inet_ntop(AF_INET6, packed)
    return address if port is None else f"[{address}]:{port}"


def parse_packed(text: str) -> tuple[bytes, int | None]:
    """`Endpoint.parse_logged`, but quick for the usual spellings."""
    address, colon, port = text.rpartition(":")
    try:
        if not colon:
            return inet_pton(AF_INET, text), None
        if ":" in address and address[0] != "[":
            return inet_pton(AF_INET6, text).removeprefix(IPV4_MAPPED), None
        if port.isdecimal() and (number := int(port)) <= 65535:
            if address[0] + address[-1] == "[]":
                return inet_pton(AF_INET6, address[1:-1]).removeprefix(IPV4_MAPPED), number
            return inet_pton(AF_INET, address), number
    except (OSError, ValueError, IndexError):
        pass
    endpoint = Endpoint.parse_logged(text)
    return endpoint.address.packed, endpoint.port


def address_words(number: int) -> tuple[int, int, int, int]:
    """An address or mask as the firmware holds it, least significant word first."""
    low = 0xFFFFFFFF
    return number & low, number >> 32 & low, number >> 64 & low, number >> 96 & low
