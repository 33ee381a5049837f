"""An address and perhaps a port, as users write them."""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple

Address = IPv4Address | IPv6Address

_WITH_PORT = re.compile(r"(?:\[(?P<six>[^]]+)\]|(?P<four>[^:]+))(?::(?P<port>[0-9]{1,9}))?")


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

    def __str__(self) -> str:
        if self.port is None:
            return str(self.address)
        if self.address.version == 6:
            return f"[{self.address}]:{self.port}"
        return f"{self.address}:{self.port}"


def address_words(number: int) -> tuple[int, int, int, int]:
    """An address or mask as the firmware holds it, least significant word first."""
    low = 0xFFFFFFFF
    return number & low, number >> 32 & low, number >> 64 & low, number >> 96 & low
