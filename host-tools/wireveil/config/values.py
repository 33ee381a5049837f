"""The kinds of value in a configuration. Each `parse` raises ValueError with the mend."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_interface
from typing import Self

from wireveil.endpoint import Endpoint

Network = IPv4Network | IPv6Network

SERVICE_PROTOCOLS = {"tcp": 6, "udp": 17}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _text(value: object, example: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f'write it in quotes, as "{example}"')
    return value.strip()


def parse_network(text: str) -> Network:
    try:
        interface = ip_interface(text)
    except ValueError:
        raise ValueError(
            f"{text!r} is not a prefix; write it as 198.51.100.0/24 or 2001:db8::/40"
        ) from None
    if interface.ip != interface.network.network_address:
        raise ValueError(f"{text} has host bits set; write {interface.network}")
    return interface.network


class Prefix:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.host_bits = network.max_prefixlen - network.prefixlen

    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(parse_network(_text(value, "198.51.100.0/24")))

    def __str__(self) -> str:
        return str(self.network)


class Duration(int):
    """Whole seconds."""

    @classmethod
    def parse(cls, value: object) -> Self:
        text = _text(value, "24h").replace(" ", "")
        if not re.fullmatch(r"([0-9]{1,9}[smhd])+", text):
            raise ValueError(f'{value!r} is not a duration; write it as "90s", "1h30m" or "7d"')
        return cls(sum(int(n) * _SECONDS[unit] for n, unit in re.findall(r"(\d+)(.)", text)))


class Ports(frozenset[int]):
    @classmethod
    def parse(cls, value: object) -> Self:
        mend = 'write a list of ports and ranges, as [53, 443, "8000-8100"]'
        if not isinstance(value, list):
            raise ValueError(mend)
        ports: set[int] = set()
        for entry in value:
            bounds = re.fullmatch(r" *([0-9]{1,5}) *(?:- *([0-9]{1,5}) *)?", str(entry))
            first, last = (int(bounds[1]), int(bounds[2] or bounds[1])) if bounds else (1, 0)
            if not first <= last <= 65535:
                raise ValueError(f"{entry!r} is not a port or range within 0-65535; {mend}")
            ports.update(range(first, last + 1))
        return cls(ports)


class Tweak(bytes):
    @classmethod
    def parse(cls, value: object) -> Self:
        try:
            return cls.fromhex(_text(value, ""))
        except ValueError:
            # It is as secret as the key, so the message does not repeat it.
            raise ValueError("write it as whole bytes of hex, in quotes") from None


class Exempt:
    """Addresses that pass unchanged, or with `port`, one service of one address."""

    def __init__(self, network: Network, port: int | None = None, protocol: int = 0) -> None:
        self.network, self.port, self.protocol = network, port, protocol

    @classmethod
    def parse(cls, value: object) -> Self:
        text = _text(value, "198.51.100.1")
        start, _, ending = text.rpartition("/")
        if ending.isdigit() and start and "]" not in start and start.count(":") != 1:
            return cls(parse_network(text))
        endpoint = Endpoint.parse(start or text)
        network = ip_interface(endpoint.address).network
        if endpoint.port is None and not start:
            return cls(network)
        if endpoint.port is None or ending.lower() not in SERVICE_PROTOCOLS:
            raise ValueError(
                f"{text!r} is not a service; write 198.51.100.10:8443/tcp or [2001:db8::10]:53/udp"
            )
        return cls(network, endpoint.port, SERVICE_PROTOCOLS[ending.lower()])
