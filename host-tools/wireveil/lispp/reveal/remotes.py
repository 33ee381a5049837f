"""Stand-ins for a remote end that a request omits: one for each rule that could match it."""

from collections.abc import Hashable
from functools import cache, lru_cache
from ipaddress import ip_address, ip_network

from wireveil.config.model import Pool
from wireveil.config.places import SERVICE_PROTOCOLS, Places
from wireveil.config.prefixes import EVERY_ADDRESS, NO_PREFIXES, PrefixSet
from wireveil.config.values import PORT_COUNT, Ports
from wireveil.lispp.bank import PAIRED_REMOTE_PORTS
from wireveil.lispp.lookup import ORDINARY_REMOTE_PORT
from wireveil_tables.lispp import SITE_UDP_PORT

RemoteEnd = tuple[bytes, int]

_SITE_PORTS = Ports.parse([SITE_UDP_PORT])
_OTHER_PROTOCOL = 0


class _Rules:
    """The rule changes only at the edge of a range of ports, so the edges are enough."""

    def __init__(self, version: int, paired: Places, bypass: Places, *sets: Ports | None) -> None:
        self._paired, self._bypass, self._sets = paired, bypass, list(filter(None, sets))
        self._everything = PrefixSet.of([EVERY_ADDRESS[version]])
        self._listed = paired.whole | bypass.whole
        is_overridden = paired.whole.first_outside(bypass.whole) is None
        self._paired_whole = NO_PREFIXES if is_overridden else paired.whole
        ranges = [run for ports in self._sets for run in ports.ranges()]
        ranges += (s.ports for places in (paired, bypass) for s in places.every_service())
        edges = (edge for run in ranges for edge in (run.start, run.stop))
        # As in a look-up with no remote port, assume that it is not IKE's or PPTP's.
        usable = ((edge + (edge in PAIRED_REMOTE_PORTS)) % PORT_COUNT for edge in edges)
        self._ports = list(dict.fromkeys((ORDINARY_REMOTE_PORT, *usable)))

    def for_remote(self, address: bytes, port: int | None) -> list[RemoteEnd]:
        among = PrefixSet.of([ip_network(ip_address(address))]) if address else self._everything
        paired_whole, bypass_whole = (
            among & whole if address else whole
            for whole in (self._paired_whole, self._bypass.whole)
        )
        found: dict[Hashable, RemoteEnd] = {}
        for each in self._ports if port is None else [port]:
            for protocol in (*SERVICE_PROTOCOLS.values(), _OTHER_PROTOCOL):
                paired, bypass = (p.serving(protocol, each) for p in (self._paired, self._bypass))
                # An address that has the rule is in the first set, and in neither of the others.
                for rule, within, few, many in (
                    ("ordinary", among, paired | bypass, self._listed),
                    ("paired", paired_whole, bypass, bypass_whole),
                    ("paired", among & paired, bypass, bypass_whole),
                    ("bypass", bypass_whole, NO_PREFIXES, NO_PREFIXES),
                    ("bypass", among & bypass, NO_PREFIXES, NO_PREFIXES),
                ):
                    kind = rule, protocol, *(each in ports for ports in self._sets)
                    if not within or kind in found:
                        continue
                    if (first := (within - few).first_outside(many)) is not None:
                        found[kind] = first.packed, each
        return list(dict.fromkeys(found.values()))


class StandIns:
    """It keeps the pools' lists in memory, so it should not outlive their configuration."""

    def __init__(self) -> None:
        self._rules, self._ends = cache(_Rules), lru_cache(maxsize=1024)(_Rules.for_remote)

    def of(self, pool: Pool, address: bytes, port: int | None) -> list[RemoteEnd]:
        """Each is consistent with the address or port that is given. The likeliest comes first."""
        paired, bypass = pool.paired_remotes, pool.bypass_remotes
        by_site = _SITE_PORTS if pool.mapping == "per-site" else None
        sets = pool.remote_ports, by_site, paired.ports, bypass.ports
        rules = self._rules(
            pool.prefix.network.version, paired.by_address, bypass.by_address, *sets
        )
        return self._ends(rules, address, port)
