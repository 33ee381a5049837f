"""Installs the controller's entries in this host's kernel."""

import asyncio
import errno
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from itertools import product

from wireveil.common.endpoint import Address
from wireveil.common.errors import WireveilError
from wireveil.esp.control.agent.routes import NextHop, Route, Routes
from wireveil.esp.control.agent.xfrm import IN, OUT, Selector, Template, Xfrm, port_masks
from wireveil.esp.control.entries import InstalledTunnels, TunnelEntry
from wireveil.esp.control.protocol import Offer
from wireveil.esp.records import MAX_PRIORITY, InboundSa, OutboundSa, Policy, Update
from wireveil.esp.suites import SUITES
from wireveil.pki.tls import UnreachableError

# These request ids tell the agent's SAs and policies from any other IPsec on the host.
REQUEST_IDS = range(0x7776_0000, 0x7777_0000)
# The kernel drops a packet whose SA is deleted after the packet has chosen it.
_LINGER_SECONDS = 1.0
_FOLLOW_SECONDS = 1.0


def _selectors(policy: Policy) -> Iterator[Selector]:
    for ports in product(port_masks(*policy.src_ports), port_masks(*policy.dst_ports)):
        yield Selector(policy.src, policy.dst, policy.protocol, *ports)


class Host:
    def __init__(self, xfrm: Xfrm, routes: Routes, *, insecure: bool) -> None:
        self._xfrm, self._routes, self._insecure = xfrm, routes, insecure
        self.installed = InstalledTunnels()
        self.expired: set[tuple[int, int]] = set()  # tunnel and SPI
        self._request_ids: dict[int, int] = {}
        self._offers: Mapping[int, Offer] = {}
        self._next_hops: dict[int, NextHop] = {}
        self._outside: set[Address] = set()
        self._lock = asyncio.Lock()

    async def take_over(self) -> bool:
        """Removes a killed agent's IPsec, but keeps its networks unreachable until `choose`."""
        were_routed = await self._routes.take_over()
        self._xfrm.delete_all(REQUEST_IDS)
        return were_routed

    async def clear(self) -> None:
        """Removes all that any agent has added. Routes go first, so nothing leaves in clear."""
        async with self._lock:
            self._request_ids.clear()  # Stops any write that is in progress.
            try:
                await self._routes.delete_all()
            finally:
                self._xfrm.delete_all(REQUEST_IDS)

    async def choose(self, offers: list[Offer], controllers: set[Address]) -> dict[str, str]:
        """Keeps only these tunnels. Returns the host's source address toward each gateway."""
        async with self._lock:
            self._offers = {offer.tunnel: offer for offer in offers}
            self._outside = {*controllers, *(ip_address(offer.gateway) for offer in offers)}
            for tunnel in self.installed.keys() - self._offers.keys():
                for entry in self.installed[tunnel].entries():
                    await self._apply(Update("delete", entry))
            for tunnel in self._offers:
                self._request_ids.setdefault(tunnel, REQUEST_IDS[len(self._request_ids)])
            with suppress(OSError):  # Add new exceptions first; old next hops may be gone.
                await self._route()
            await self._find_next_hops()
            return {offer.name: str(self._next_hops[offer.tunnel].source) for offer in offers}

    async def _find_next_hops(self) -> None:
        self._next_hops = {
            tunnel: await self._routes.next_hop_to(ip_address(offer.gateway))
            for tunnel, offer in self._offers.items()
        }
        await self._routes.detect_lost_routes()
        await self._route()

    async def follow_network(self, on_move: Callable[[], None]) -> None:
        """Repairs the routes as links change, and calls `on_move` if the host's address does."""
        while True:
            await asyncio.sleep(_FOLLOW_SECONDS)
            async with self._lock:
                before = [hop.source for hop in self._next_hops.values()]
                with suppress(OSError, UnreachableError):
                    await self._find_next_hops()
                if before != [hop.source for hop in self._next_hops.values()]:
                    on_move()

    async def _route(self, *, without: Policy | None = None) -> None:
        # Each network is unreachable unless a policy's route, later in the list, overrides that.
        offered = (network for offer in self._offers.values() for network in offer.networks)
        routes = [Route(ip_network(network)) for network in offered]
        for tunnel, offer in self._offers.items():
            for policy in self.installed[tunnel].policies - {without}:
                source, hop = policy.src.network_address, self._next_hops.get(tunnel)
                if str(source) in offer.addresses:
                    routes.append(Route(policy.dst, hop, source))
                else:
                    # From another source the policy would not match, and packets would go in clear.
                    routes.append(Route(policy.dst, hop if hop and hop.source == source else None))
        routes += [Route(ip_network(address), is_exception=True) for address in self._outside]
        await self._routes.set(routes)

    async def apply(self, update: Update) -> None:
        """Raises OSError or WireveilError."""
        async with self._lock:
            await self._apply(update)

    async def _apply(self, update: Update) -> None:
        kind, entry = update
        if not isinstance(entry, TunnelEntry) or entry.tunnel not in self._request_ids:
            raise WireveilError("the host has not asked for this tunnel")
        if isinstance(entry, Policy):
            await (self._delete_policy if kind == "delete" else self._add_policy)(entry)
        elif kind != "delete":
            self._add_sa(entry)
        else:
            self._xfrm.delete_sa(entry.dst, entry.spi)
            self.installed.record(update)
            self.expired.discard((entry.tunnel, entry.spi))

    def _add_sa(self, sa: OutboundSa | InboundSa) -> None:
        sa.check()
        if (weakness := SUITES[sa.suite].weakness) and not self._insecure:
            raise WireveilError(f"{sa.suite} needs `wireveil agent --insecure`, since {weakness}")
        self._xfrm.add_sa(sa, self._request_ids[sa.tunnel])
        installed = self.installed[sa.tunnel]
        if isinstance(sa, OutboundSa):
            old = installed.outbound
            is_moved = not old or (old.src, old.dst) != (sa.src, sa.dst)
            for policy in installed.policies:
                self._put_policy(policy, sa, (IN, OUT) if is_moved else (OUT,), is_new=False)
            if old:
                self.expired.discard((old.tunnel, old.spi))
                asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._retire, old)
        self.installed.record(Update("insert", sa))

    def _retire(self, sa: OutboundSa) -> None:
        with suppress(OSError):  # On failure, it is deleted when the agent exits.
            self._xfrm.delete_sa(sa.dst, sa.spi)

    def _templates(self, tunnel: int, sa: OutboundSa | None) -> dict[int, Template]:
        """The outbound template names its SA, so that switching to another is atomic."""
        mark = self._request_ids[tunnel]
        if not sa:
            return {IN: Template(mark), OUT: Template(mark)}
        return {IN: Template(mark, (sa.dst, sa.src)), OUT: Template(mark, (sa.src, sa.dst), sa.spi)}

    def _put_policy(
        self, policy: Policy, sa: OutboundSa | None, directions: tuple[int, ...], *, is_new: bool
    ) -> None:
        templates, rank = self._templates(policy.tunnel, sa), MAX_PRIORITY - policy.priority
        made = []
        try:
            for outward, direction in product(_selectors(policy), directions):
                selector = outward if direction == OUT else outward.mirrored()
                self._xfrm.put_policy(
                    selector, direction, rank, templates[direction], is_new=is_new
                )
                made.append((selector.pack(), direction))
        except OSError as error:
            for each in made * is_new:
                self._xfrm.delete_policy(*each)
            if error.errno == errno.EEXIST:
                raise WireveilError(f"the kernel has another policy for {policy.dst}") from None
            raise

    async def _add_policy(self, policy: Policy) -> None:
        policy.check()
        self._put_policy(policy, self.installed[policy.tunnel].outbound, (IN, OUT), is_new=True)
        self.installed.record(Update("insert", policy))
        try:
            await self._route()
        except OSError:
            await self._delete_policy(policy)
            raise

    async def _delete_policy(self, policy: Policy) -> None:
        await self._route(without=policy)
        for selector in _selectors(policy):
            self._xfrm.delete_policy(selector.pack(), OUT)
            self._xfrm.delete_policy(selector.mirrored().pack(), IN)
        self.installed.record(Update("delete", policy))

    def poll_expiries(self) -> set[tuple[int, int]]:
        """Returns the SAs that have newly reached a limit, and adds them to `expired`."""
        installed = {
            (self._request_ids[tunnel], sa.spi): (tunnel, sa.spi)
            for tunnel, each in self.installed.items()
            for sa in (each.outbound, *each.inbound.values())
            if sa
        }
        try:
            fresh = {installed[expiry] for expiry in self._xfrm.expired() if expiry in installed}
        except OSError:
            fresh = set(installed.values())  # Some messages were lost, so any may have expired.
        fresh -= self.expired
        self.expired |= fresh
        return fresh
