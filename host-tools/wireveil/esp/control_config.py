"""The tables of the tunnels' control plane. docs/operating/tunnels.md explains each key."""

from typing import Self

from msgspec import field

from wireveil.common.names import check_name
from wireveil.common.socket_address import SocketAddress
from wireveil.config.model import Table
from wireveil.config.values import quoted_text
from wireveil.etcd.address import EtcdAddress

P4RUNTIME_PORT = 9559  # IANA's
CONTROLLER_PORT = 9560


class NodeAddress(SocketAddress):
    default_port = P4RUNTIME_PORT


class ControllerAddress(SocketAddress):
    default_port = CONTROLLER_PORT


class Nodes(dict[str, SocketAddress]):
    @classmethod
    def parse(cls, value: object) -> Self:
        if not isinstance(value, dict):
            raise ValueError('write names and addresses, as { west = "192.0.2.1:9559" }')
        return cls({check_name(name): NodeAddress.parse(text) for name, text in value.items()})


class EtcdPrefix(str):
    @classmethod
    def parse(cls, value: object) -> Self:
        return cls(check_name(quoted_text(value, "wireveil-tunnels")))


class P4Runtime(Table, frozen=True):
    certificate: str
    listen: NodeAddress = NodeAddress("127.0.0.1", P4RUNTIME_PORT)


class Controller(Table, frozen=True):
    certificate: str
    nodes: Nodes = field(default_factory=Nodes)
    listen: ControllerAddress = ControllerAddress("127.0.0.1", CONTROLLER_PORT)
    profiles: str = "tunnels"
    etcd: tuple[EtcdAddress, ...] = ()
    etcd_prefix: EtcdPrefix = EtcdPrefix("wireveil-tunnels")
