"""Every node and tunnel that the controller knows."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping

from wireveil.common.socket_address import SocketAddress
from wireveil.esp.control.controller.node_link import NodeLink
from wireveil.esp.control.controller.plan import FIRST_TUNNEL, tunnel_number
from wireveil.esp.control.controller.session import Session
from wireveil.esp.control.controller.term import Term
from wireveil.esp.control.controller.tunnel import GRACE_SECONDS, Tunnel
from wireveil.esp.control.grpc_tls import RETRY_STATUS
from wireveil.esp.control.profile import Profile
from wireveil.pki.credentials import Credentials


class Registry:
    def __init__(
        self, nodes: Mapping[str, SocketAddress], credentials: Credentials, term: Term
    ) -> None:
        self.term = term
        self.nodes = {
            name: NodeLink(name, address, credentials, self._node_changed, self._mark_expired, term)
            for name, address in nodes.items()
        }
        self.tunnels: dict[int, Tunnel] = {}
        self.sessions: set[Session] = set()
        self._of_host: dict[str, dict[str, Tunnel]] = defaultdict(dict)

    def of_host(self, host: str) -> Mapping[str, Tunnel]:
        return self._of_host.get(host, {})

    def _tunnel(self, number: int) -> Tunnel:
        if number not in self.tunnels:
            self.tunnels[number] = Tunnel(number, self.nodes, self.tunnels.pop)
        return self.tunnels[number]

    def resume(self, profiles: Iterable[Profile]) -> None:
        """Hosts may be using their tunnels still, and are given time to come back."""
        for profile in profiles:
            self.set_profile(profile.name, profile).kept_until = time.monotonic() + GRACE_SECONDS

    def set_profile(self, name: str, profile: Profile | None) -> Tunnel:
        tunnel = self._tunnel(tunnel_number(name))
        if (old := tunnel.profile) == profile:
            return tunnel
        tunnel.profile = profile
        if old and old.host:
            del self._of_host[old.host][old.name]
        if profile and profile.host:
            self._of_host[profile.host][name] = tunnel
        hosts = {each.host for each in (old, profile) if each}
        is_same_host = bool(old and profile and len(hosts) == 1)
        tunnel.kept_until = time.monotonic() + GRACE_SECONDS if is_same_host else 0
        tunnel.attachment = None
        for session in self.sessions:
            if session.name in hosts:
                session.end(RETRY_STATUS, "its tunnels have changed")
        tunnel.wake()
        return tunnel

    def _node_changed(self, node: NodeLink) -> None:
        for number in node.installed:
            if number >= FIRST_TUNNEL:
                self._tunnel(number).wake()
        for tunnel in self.tunnels.values():
            if tunnel.profile and node.name in tunnel.profile.nodes:
                tunnel.wake()

    def _mark_expired(self, number: int, spi: int) -> None:
        if tunnel := self.tunnels.get(number):
            tunnel.mark_expired(spi)

    def stop(self) -> None:
        for tunnel in self.tunnels.values():
            tunnel.stop()
