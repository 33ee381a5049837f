"""A tunnel's profile: who its ends are, what it carries, and how it is keyed."""

from ipaddress import ip_network
from typing import Literal, NamedTuple, Self

from msgspec import Struct

from wireveil.common import limits
from wireveil.common.endpoint import Address
from wireveil.common.names import check_name
from wireveil.config.prefixes import Network, PrefixSet
from wireveil.config.values import Duration, Ports, Prefix
from wireveil.esp.config import PORTED_PROTOCOLS, Host, IpProtocol, SuiteName
from wireveil.esp.records import ALL_PORTS, MAX_MTU, MAX_PACKET_LIMIT, MIN_MTU, BadEntryError
from wireveil.esp.suites import SUITES

DEFAULT_SOFT_LIMIT = 2**30
DEFAULT_HARD_LIMIT = 2**36


class Ip(Host):
    @classmethod
    def parse(cls, value: object) -> Self:
        if (host := super().parse(value)).address.is_loopback:
            raise ValueError(f"{host.address} cannot be an end of a tunnel; it is a loopback")
        return host


class WrittenSide(Struct, forbid_unknown_fields=True):
    node: str | None = None
    endpoint: Ip | None = None
    public_endpoint: Ip | None = None
    networks: tuple[Prefix, ...] = ()
    mtu: int = 0
    host: str | None = None
    addresses: tuple[Ip, ...] = ()
    ports: Ports | None = None


class WrittenProfile(Struct, forbid_unknown_fields=True):
    """As in its file. docs/operating/tunnels.md explains each key."""

    left: WrittenSide
    right: WrittenSide
    version: Literal[1] = 1
    protocol: IpProtocol = IpProtocol(0)
    suite: SuiteName = "aes-gcm"
    aes_bits: Literal[128, 192, 256] | None = None
    esn: bool | None = None
    udp: bool = False
    soft_limit: int | None = None
    hard_limit: int = DEFAULT_HARD_LIMIT
    renew_every: Duration = Duration(8 * 3600)


class Side(NamedTuple):
    """A node; or, with no endpoint, a host, whose `networks` are its virtual IPs."""

    name: str
    networks: tuple[Network, ...]
    ports: tuple[tuple[int, int], ...]
    endpoint: Address | None = None
    public_endpoint: Address | None = None
    mtu: int = 0


class Profile(NamedTuple):
    name: str
    left: Side
    right: Side
    protocol: int
    suite: SuiteName
    key_size: int
    esn: bool
    udp: bool
    soft_limit: int
    hard_limit: int
    renew_seconds: int

    @property
    def host(self) -> str | None:
        return None if self.left.endpoint else self.left.name

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(side.name for side in (self.left, self.right) if side.endpoint)


def _require(condition: object, key: str, problem: str) -> None:
    if not condition:
        raise BadEntryError(key, problem)


def _ranges(ports: Ports | None) -> tuple[tuple[int, int], ...]:
    if ports is None:
        return (ALL_PORTS,)
    return tuple((run[0], run[-1]) for run in ports.ranges())


def _side(key: str, side: WrittenSide) -> Side:
    kind = "node" if side.host is None else "host"
    _require((side.node is None) != (side.host is None), key, 'give node = "..." or host = "..."')
    try:
        name = check_name(side.node or side.host or "")
    except ValueError as error:
        raise BadEntryError(f"{key}.{kind}", str(error)) from None
    ports = _ranges(side.ports)
    _require(ports, f"{key}.ports", "it is empty; leave it out to allow any")
    if kind == "host":
        _require(key == "left", f"{key}.host", "a host is the left end; swap the two")
        for field in ("endpoint", "public_endpoint", "networks", "mtu"):
            _require(not getattr(side, field), f"{key}.{field}", "only a node has it; remove it")
        networks = tuple(ip_network(each.address) for each in side.addresses)
        is_one_each = len({network.version for network in networks}) == len(networks)
        _require(is_one_each, f"{key}.addresses", "write at most one IPv4 and one IPv6 address")
        return Side(name, networks, ports)
    _require(not side.addresses, f"{key}.addresses", "only a host has it; write networks")
    _require(side.networks, f"{key}.networks", 'it is missing; add networks = ["10.1.0.0/24"]')
    if not side.endpoint:
        raise BadEntryError(f"{key}.endpoint", 'it is missing; add endpoint = "192.0.2.1"')
    endpoint, public = side.endpoint.address, (side.public_endpoint or side.endpoint).address
    is_ipv4 = endpoint.version == public.version == 4
    _require(endpoint == public or is_ipv4, f"{key}.public_endpoint", "NAT is for IPv4 alone")
    is_mtu = not side.mtu or MIN_MTU <= side.mtu <= MAX_MTU
    _require(is_mtu, f"{key}.mtu", f"write {MIN_MTU} to {MAX_MTU}")
    networks = tuple(PrefixSet.of(prefix.network for prefix in side.networks))
    return Side(name, networks, ports, endpoint, public, side.mtu)


def _check_ends(left: Side, right: Side) -> None:
    assert right.endpoint and right.public_endpoint  # noqa: PT018
    if left.endpoint:
        _require(left.name != right.name, "right.node", "both ends are one node; name another")
        is_one_family = left.endpoint.version == right.endpoint.version
        _require(is_one_family, "right.endpoint", "the two endpoints must be of one family")
        differ = left.public_endpoint != right.public_endpoint
        _require(differ, "right.endpoint", "both ends have this address; write another")
    elif not left.networks:
        is_apart = not any(right.public_endpoint in network for network in right.networks)
        _require(is_apart, "left.addresses", "the networks hold the endpoint, so lend the host one")
    families = {network.version for network in left.networks} or {right.endpoint.version}
    _require(
        families == {network.version for network in right.networks},
        "right.networks",
        "the two ends differ in family; give each IPv4, IPv6 or both",
    )
    pairs = sum(a.version == b.version for a in left.networks for b in right.networks)
    count = (pairs or len(right.networks)) * len(left.ports) * len(right.ports)
    _require(
        count <= limits.PROFILE_POLICIES.most,
        "right.networks",
        f"networks and ports make {count:,} policies, and {limits.PROFILE_POLICIES}",
    )


def _protocol(written: WrittenProfile) -> int:
    number = int(written.protocol)
    if written.left.ports or written.right.ports:
        has_ports = number in PORTED_PROTOCOLS.values()
        _require(has_ports, "protocol", 'ports need a protocol that has them, such as "tcp"')
    return number


def resolve(name: str, written: WrittenProfile) -> Profile:
    """Raises BadEntryError, with the key that is at fault."""
    left, right = _side("left", written.left), _side("right", written.right)
    _check_ends(left, right)
    suite, is_null = SUITES[written.suite], written.suite == "null"
    for key in ("aes_bits", "esn"):
        _require(not (is_null and getattr(written, key)), key, "null has none; remove it")
    key_size = suite.key_sizes[0]
    if written.aes_bits:
        key_size = suite.key_size(written.aes_bits // 8)
    hard, soft = written.hard_limit, written.soft_limit
    _require(1 < hard <= MAX_PACKET_LIMIT, "hard_limit", f"write 2 to {MAX_PACKET_LIMIT}")
    soft = min(DEFAULT_SOFT_LIMIT, hard // 2) if soft is None else soft
    _require(0 < soft < hard, "soft_limit", f"write 1 to {hard - 1}, which is below the hard limit")
    esn = not is_null if written.esn is None else written.esn
    _require(esn or soft < 2**32 - 1, "soft_limit", "without esn, it must be below 4294967295")
    udp = written.udp or any(side.endpoint != side.public_endpoint for side in (left, right))
    protocol, seconds = _protocol(written), int(written.renew_every)
    return Profile(
        name, left, right, protocol, written.suite, key_size, esn, udp, soft, hard, seconds
    )
