"""The table of the boxes that share this one's pins. docs/operating/peers.md explains it."""

from collections.abc import Iterator
from typing import Self

from wireveil.common.names import check_name
from wireveil.common.socket_address import SocketAddress
from wireveil.config.model import Problem, Table

# Each takes two threads and two connections.
_MOST_PEERS = 16


class PeerAddress(SocketAddress):
    default_port = 9563


class Sites(dict[str, PeerAddress]):
    @classmethod
    def parse(cls, value: object) -> Self:
        if not isinstance(value, dict):
            raise ValueError('write names and addresses, as { west = "192.0.2.2" }')
        return cls({check_name(name): PeerAddress.parse(text) for name, text in value.items()})


class PeersTable(Table, frozen=True):
    certificate: str
    listen: PeerAddress
    sites: Sites

    def problems(self) -> Iterator[Problem]:
        if not 1 <= len(self.sites) <= _MOST_PEERS:
            yield "peers.sites", f'name 1 to {_MOST_PEERS} boxes, as {{ west = "192.0.2.2" }}'
        named = {"listen": self.listen} | {f"sites.{n}": a for n, a in self.sites.items()}
        for key, address in named.items():
            if not address.port:
                yield f"peers.{key}", "write a port from 1 to 65535"
