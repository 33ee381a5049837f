"""What a configuration file may hold. docs/operating/configuration.md explains each key."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeVar

from msgspec import Struct, field, structs

from wireveil.common.endpoint import Address
from wireveil.common.errors import InputError
from wireveil.common.times import Epoch
from wireveil.config.feed import Feed, Monitor
from wireveil.config.fleet import Fleet, Origin
from wireveil.config.link import FrameType, TagType
from wireveil.config.lists import NamedList
from wireveil.config.places import Place, Places, Remotes
from wireveil.config.prefixes import Network, PrefixSet
from wireveil.config.sites import NamedSites, Site
from wireveil.config.values import Duration, Labels, Ports, Prefix, Tweak

Cipher = Literal["ff3-1", "ff1"]
MappingName = Literal["per-flow", "per-site", "paired", "paper"]
EngineName = Literal["auto", "t-table", "round-table", "vector", "baseline"]
UnlinkedField = Literal["ip-id", "flow-label", "tcp-timestamps"]
OptionalProtocol = Literal["l2tp", "etherip"]

PORT_BITS = 16
USUAL_SITE_LENGTH = {4: 24, 6: 48}
OPTIONAL_PROTOCOLS = {"l2tp": 115, "etherip": 97}
USUAL_DELEGATION = 56
AES_128_ROUNDS, FEWEST_AES_ROUNDS = 10, 3
# FF1 and FF3-1 are approved from a million values.
MIN_CIPHER_BITS = 20
MAX_CIPHER_BITS = 128
FF3_TWEAK_BYTES = 7

DEFAULT_KEPT_PORTS = Ports.parse(["0-1023", 1433, 1900, 3389, 4500, 5060, 11211])
NO_REMOTES = Remotes()

Problem = tuple[str, str]  # a key, and what is wrong with it


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Keys(Table, frozen=True):
    seed_file: str = "wireveil.seed"
    rotate: Duration = Duration(86400)
    offset: Duration = Duration(0)
    rotation: Literal["auto", "pinned", "hard-cut"] = "auto"
    archive: str | None = None
    audit_log: str | None = None

    def epoch_at(self, second: int) -> Epoch:
        return Epoch(second - (second - self.offset) % self.rotate, int(self.rotate))


class Pins(Table, frozen=True):
    flows: int = 1 << 20
    per_subscriber: int = 1 << 16
    max_age: Duration = Duration(7 * 86400)
    idle: Duration = Duration(2 * 3600 + 4 * 60)
    guard_ms: int = 300
    learn_ms: int = 10_000


class Pool(Table, frozen=True, dict=True):
    prefix: Prefix
    cipher: Cipher = "ff3-1"
    mapping: MappingName = "per-flow"
    engine: EngineName = "auto"
    remote_ports: Ports | None = None
    kept_ports: Ports = DEFAULT_KEPT_PORTS
    exempt: tuple[Place, ...] = ()
    paired_remotes: Remotes = NO_REMOTES
    bypass_remotes: Remotes = NO_REMOTES
    unlink: tuple[UnlinkedField, ...] = ()
    error_senders: Literal["any", "owner"] = "any"
    delegation: int | None = None
    key_file: str | None = None
    tweak: Tweak | None = None
    outside: Prefix | None = None
    site_length: int | None = None
    sites: tuple[Site, ...] = ()
    use_0_and_255: bool = False
    portless: tuple[OptionalProtocol, ...] = ()

    @property
    def networks(self) -> list[Network]:
        """Its subscribers' prefix, and then the one that they appear under if that differs."""
        return [prefix.network for prefix in (self.prefix, self.outside) if prefix]

    @property
    def site_prefix_length(self) -> int:
        return self.site_length or USUAL_SITE_LENGTH[self.prefix.network.version]

    @property
    def permutes_ports(self) -> bool:
        """Whether `kept_ports` applies."""
        return self.mapping in ("per-flow", "per-site")

    @property
    def flow_bits(self) -> int:
        return self.prefix.host_bits + PORT_BITS

    @property
    def subscriber_length(self) -> int:
        """The length of one subscriber's prefix."""
        return 32 if self.prefix.network.version == 4 else self.delegation or USUAL_DELEGATION

    @property
    def owner_length(self) -> int:
        """`subscriber_length`, or a full address if the pool is within one delegation."""
        network = self.prefix.network
        is_shared = self.subscriber_length > network.prefixlen
        return self.subscriber_length if is_shared else network.max_prefixlen

    @cached_property
    def exemptions(self) -> Places:
        return Places.of(self.exempt)

    @property
    def exempt_networks(self) -> PrefixSet:
        return self.exemptions.whole

    @cached_property
    def service_networks(self) -> PrefixSet:
        """The addresses that are exempt on some ports."""
        return PrefixSet.union({service.addresses for service in self.exemptions.every_service()})

    @property
    def tells_tcp_from_udp(self) -> bool:
        """Whether an endpoint's mapping may depend on which of the two it is."""
        rules = self.exemptions, self.paired_remotes.by_address, self.bypass_remotes.by_address
        return self.mapping == "per-site" or any(places.every_service() for places in rules)

    @cached_property
    def named_sites(self) -> NamedSites:
        return NamedSites.of(self.sites)

    @property
    def reads_remote_address(self) -> bool:
        return bool(self.paired_remotes.by_address or self.bypass_remotes.by_address)

    @property
    def reads_remote_port(self) -> bool:
        return self.remote_ports is not None or any(
            remotes.ports or any(remotes.by_address.services.values())
            for remotes in (self.paired_remotes, self.bypass_remotes)
        )


class Link(Table, frozen=True):
    mpls_labels: Labels = Labels()
    pass_labels: Labels = Labels()
    tag_types: tuple[TagType, ...] = ()
    pass_types: tuple[FrameType, ...] = ()
    propagate: bool = False


class SecretReader(Protocol):
    """`name` is a file that the configuration gives at `key`."""

    def read(self, key: str, name: str, sizes: Collection[int]) -> bytes: ...
    def read_root(self, key: str, name: str) -> bytes: ...


class Section(Table, frozen=True):
    """A module's part of the configuration. Its fields are top-level keys of the file."""

    @property
    def port_count(self) -> int:
        return 2

    def problems(self, config: "Config") -> Iterable[Problem]:
        """What is wrong although each value is well formed."""
        return ()

    def own_files(self, config: "Config") -> Iterable[str | None]:
        """Its key and state files, which no command's output may overwrite."""
        return ()

    def read_secrets(self, config: "Config", reader: SecretReader) -> object:
        """The result is stored in `Keyring.secrets`."""
        return None


_Section = TypeVar("_Section", bound=Section)


class Document(Table, frozen=True):
    """The keys that more than one module reads. `load` adds each module's own."""

    version: Literal[1] = 1
    keep_pools: bool = False
    keys: Keys = Keys()
    pins: Pins = Pins()
    link: Link = Link()
    pools: tuple[Pool, ...] = field(default=(), name="pool")
    monitor: Monitor = Monitor()
    feeds: tuple[Feed, ...] = field(default=(), name="feed")
    list_tables: tuple[NamedList, ...] = field(default=(), name="list")
    fleet: Fleet | None = None


class Config(NamedTuple):
    path: Path
    keys: Keys
    pools: tuple[Pool, ...]
    link: Link
    pins: Pins
    monitor: Monitor
    feeds: tuple[Feed, ...]
    list_tables: tuple[NamedList, ...]
    lists: Mapping[str, PrefixSet]  # by name
    keep_pools: bool
    sections: tuple[Section, ...]  # one for each module, in the table's order
    text: str  # for the archive
    fleet: Fleet | None
    origin: Origin | None = None  # if a version of the fleet is part of it
    # For research, and only from the command line: fewer rounds weaken AES-128 in every pool.
    aes_rounds: int = AES_128_ROUNDS
    insecure: bool = False  # from the command line too: weak ciphers are allowed
    mtu: int | None = None  # of a software NIC's outside port

    def section(self, kind: type[_Section]) -> _Section:
        return next(section for section in self.sections if isinstance(section, kind))

    @property
    def rotates(self) -> bool:
        """Whether any pool's key depends on the time."""
        return any(pool.key_file is None for pool in self.pools)

    @property
    def port_count(self) -> int:
        return max(section.port_count for section in self.sections)

    @property
    def prefixes(self) -> PrefixSet:
        """Of its pools, inside and outside."""
        return PrefixSet.of(network for pool in self.pools for network in pool.networks)

    def epoch_at(self, second: int) -> Epoch | None:
        return self.keys.epoch_at(second) if self.rotates else None

    def pools_alone(self) -> "Config":
        """For look-ups: it needs no other module's keys, and no table is slow to set up."""
        pools = tuple(structs.replace(pool, engine="vector", unlink=()) for pool in self.pools)
        return self._replace(pools=pools, sections=tuple(type(each)() for each in self.sections))

    def pool_of(self, address: Address) -> Pool | None:
        """By either of its prefixes."""
        return next((p for p in self.pools if any(address in n for n in p.networks)), None)

    def file(self, name: str) -> Path:
        return self.path.parent / name

    def error(self, key: str, problem: str) -> InputError:
        return InputError(f"{self.path}: {key}: {problem}")
