"""Where a member of etcd listens. A configuration can hold one without importing gRPC."""

import re
from ipaddress import ip_address
from typing import Self

from wireveil.common.socket_address import SocketAddress


class EtcdAddress(SocketAddress):
    default_port = 2379

    @classmethod
    def parse(cls, value: object) -> Self:
        """etcd's own tools write a URL. The certificate decides on TLS, not the scheme."""
        if isinstance(value, str):
            value = re.sub(r"^https?://|/$", "", value.strip())
        return super().parse(value)

    @property
    def is_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"
