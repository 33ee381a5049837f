"""The agent's routes, and the virtual IPs that the controller assigns to it.

The routes have a table of their own, consulted before the main one, so that no route which a
local network hands out can draw a tunnel's traffic away.
"""

import errno
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple

from pyroute2 import AsyncIPRoute, NetlinkError

from wireveil.common.endpoint import Address
from wireveil.config.prefixes import Network
from wireveil.esp.control.agent.xfrm import FAMILIES
from wireveil.pki.tls import UnreachableError

TABLE = 0x7776  # "wv"
RULE_PRIORITY = 219

_METRIC, _UNREACHABLE_METRIC = 1, 2
_LOOPBACK, _THROW = 1, 9
_NO_DUPLICATE_CHECK = 2


class NextHop(NamedTuple):
    """How the host reaches an address."""

    source: Address
    interface: int
    router: Address | None


class Route(NamedTuple):
    """Each is backed by an `unreachable` route, which stays even if its link goes down."""

    network: Network
    hop: NextHop | None = None  # None: only the `unreachable` route
    virtual_ip: Address | None = None
    is_exception: bool = False  # the main table decides


class _Found(NamedTuple):
    """One of the kernel's entries in the table."""

    network: Network
    metric: int
    source: Address | None
    is_exception: bool


@contextmanager
def _unless(*codes: int) -> Iterator[None]:
    try:
        yield
    except NetlinkError as error:
        if error.code not in codes:
            raise OSError(error.code, error.args[1]) from None


_GONE = (
    errno.ESRCH,
    errno.ENOENT,
    errno.EADDRNOTAVAIL,
    errno.ENODEV,
    errno.EAFNOSUPPORT,
    errno.EOPNOTSUPP,
)


class Routes:
    def __init__(self) -> None:
        self._netlink = AsyncIPRoute()
        self._routes: dict[Network, Route] = {}

    def close(self) -> None:
        self._netlink.close()

    async def next_hop_to(self, address: Address) -> NextHop:
        try:
            (route,) = await self._netlink.route("get", dst=str(address))
            router = route.get("gateway")
            return NextHop(
                ip_address(route.get("prefsrc")), route.get("oif"), router and ip_address(router)
            )
        except (NetlinkError, ValueError):
            raise UnreachableError(f"this host has no route to {address}") from None

    async def set(self, routes: Collection[Route]) -> None:
        """Raises OSError."""
        old, wanted = list(self._routes.values()), {route.network: route for route in routes}
        # Exceptions come first and go last, so that the controller is never out of reach.
        for route in sorted(wanted.values(), key=lambda route: not route.is_exception):
            if self._routes.get(route.network) != route:
                self._routes[route.network] = Route(route.network, virtual_ip=route.virtual_ip)
                await self._put(route)
                self._routes[route.network] = route
        for route in sorted(old, key=lambda route: route.is_exception):
            if route.network not in wanted:
                for metric in (_METRIC, _UNREACHABLE_METRIC):
                    await self._delete_route(route.network, metric)
        for address in {route.virtual_ip for route in old} - {route.virtual_ip for route in routes}:
            if address:
                await self._address("del", address)
        self._routes = wanted

    async def detect_lost_routes(self) -> None:
        """Marks the routes that went down with a link, so that the next `set` restores them."""
        present = {route[:2] for route in await self._dump()}
        for network, route in self._routes.items():
            if (network, _METRIC) not in present:
                self._routes[network] = route._replace(hop=None, is_exception=False)

    async def _dump(self) -> list[_Found]:
        found = []
        with _unless():
            async for route in await self._netlink.route("dump", table=TABLE):
                if route["family"] in FAMILIES.values():
                    start = route.get("dst") or ("::" if route["family"] == FAMILIES[6] else 0)
                    network, source = ip_network((start, route["dst_len"])), route.get("prefsrc")
                    metric, is_exception = route.get("priority"), route["type"] == _THROW
                    found.append(
                        _Found(network, metric, source and ip_address(source), is_exception)
                    )
        return found

    async def _put(self, route: Route) -> None:
        network, hop = route.network, route.hop
        with _unless(errno.EEXIST):
            await self._rule("add", network.version)
        fields: dict[str, Any] = {"type": "throw"}
        if hop:
            fields = {"oif": hop.interface}
            # Across families any route will do: the kernel looks the gateway up by itself.
            if hop.router and hop.router.version == network.version:
                fields["gateway"] = str(hop.router)
        if route.virtual_ip:
            await self._address("add", route.virtual_ip)
            fields["prefsrc"] = str(route.virtual_ip)
        with _unless():
            if hop or route.is_exception:
                await self._route("replace", network, _METRIC, **fields)
            await self._route("replace", network, _UNREACHABLE_METRIC, type="unreachable")
        if not (hop or route.is_exception):
            await self._delete_route(network, _METRIC)

    async def _route(self, command: str, network: Network, metric: int, **fields: Any) -> None:
        place = {"dst": str(network.network_address), "dst_len": network.prefixlen}
        family = FAMILIES[network.version]
        await self._netlink.route(
            command, table=TABLE, family=family, priority=metric, **place, **fields
        )

    async def _delete_route(self, network: Network, metric: int) -> None:
        with _unless(*_GONE):
            await self._route("del", network, metric, type=0, scope=255, proto=0)

    async def _rule(self, command: str, version: int) -> None:
        family = FAMILIES[version]
        await self._netlink.rule(command, table=TABLE, priority=RULE_PRIORITY, family=family)

    async def _address(self, command: str, address: Address) -> None:
        with _unless(*(_GONE if command == "del" else [errno.EEXIST])):
            await self._netlink.addr(
                command,
                index=_LOOPBACK,
                address=str(address),
                prefixlen=address.max_prefixlen,
                flags=_NO_DUPLICATE_CHECK,
            )

    async def take_over(self) -> bool:
        """Leaves a killed agent's networks unreachable. Returns whether there were any."""
        found = await self._dump()
        exceptions = {each.network for each in found if each.is_exception}
        for network in {each.network for each in found}:
            self._routes[network] = Route(network, is_exception=network in exceptions)
            await self._put(self._routes[network])
        for address in filter(None, {each.source for each in found}):
            await self._address("del", address)
        return bool(found)

    async def delete_all(self) -> None:
        virtual_ips = {route.virtual_ip for route in self._routes.values()}
        self._routes = {}
        for version in FAMILIES:
            with _unless(*_GONE):
                await self._rule("del", version)
        for network, metric, source, _ in await self._dump():
            await self._delete_route(network, metric)
            virtual_ips.add(source)
        for address in filter(None, virtual_ips):
            await self._address("del", address)
