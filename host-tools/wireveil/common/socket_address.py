"""A host and a TCP port, as a configuration or an option gives them."""

import re
from ipaddress import ip_address
from typing import ClassVar, Self


class SocketAddress:
    """To parse one, make a subclass that has the service's port."""

    default_port: ClassVar[int]

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port

    @classmethod
    def parse(cls, value: object) -> Self:
        text = value.strip() if isinstance(value, str) else ""
        pattern = r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9][A-Za-z0-9.-]{0,252}))(?::([0-9]{1,5}))?"
        parts = re.fullmatch(pattern, text) or re.fullmatch(pattern, f"[{text}]")
        try:
            if not parts or int(parts[3] or 0) > 65535:
                raise ValueError
            host = str(ip_address(parts[1])) if parts[1] else parts[2]
            host.encode("idna")
        except ValueError:
            raise ValueError(
                f'{value!r} is not an address; write it as "192.0.2.1:{cls.default_port}", '
                f'"[2001:db8::1]:{cls.default_port}" or "name:{cls.default_port}"'
            ) from None
        return cls(host, int(parts[3] or cls.default_port))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SocketAddress) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))
