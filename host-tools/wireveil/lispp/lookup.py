"""Inside to outside and back, by asking the data plane."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address

from msgspec import Struct

from wireveil.common.endpoint import Endpoint, format_endpoint
from wireveil.common.times import Epoch
from wireveil.config.model import OPTIONAL_PROTOCOLS, Pool
from wireveil.device.offline import OfflineDevice
from wireveil.keys.keyring import Keyring
from wireveil.native import CData, layout, lib, pointer
from wireveil_tables.lispp import SITE_UDP_PORT
from wireveil_tables.reasons import REASONS, Action, Reason

PORTLESS = {"gre": 47, "esp": 50, "6in4": 41, "ipip": 4, "sctp": 132, **OPTIONAL_PROTOCOLS}
PROTOCOLS = {"tcp": 6, "udp": 17, "icmp": 1, "dccp": 33, "udp-lite": 136, **PORTLESS}
# By the size of an address.
PROTOCOL_NUMBERS = {4: PROTOCOLS, 16: PROTOCOLS | {"icmp": 58}}
# Used when the remote port is not given and no configured rule depends on it.
ORDINARY_REMOTE_PORT = 443
# An endpoint is its address, as little-endian bytes, and its port.
_QUERY = layout(
    "struct wv_query", inbound="I", ipv6="I", protocol="I", remote="16sI", endpoint="16sI"
)
_FATE = layout("struct wv_query", endpoint="16sI", reason="I", pool="I")


class Question(Struct, gc=False):
    """Addresses are packed, as on the wire, since there may be a million questions."""

    address: bytes
    port: int | None
    protocol: str = "tcp"
    remote: bytes = b""
    remote_port: int | None = None
    second: int = 0
    tolerance: int = 0

    @classmethod
    def of(cls, asked: Endpoint | None, protocol: str, remote: Endpoint | None) -> "Question":
        near, far = ((e.address.packed, e.port) if e else (b"", None) for e in (asked, remote))
        return cls(*near, protocol, *far)


class Fate(Struct, gc=False):
    address: bytes
    port: int | None
    reason: Reason
    epoch: Epoch | None
    pool: Pool | None
    lacks_remote: bool  # A rule reads more of the remote end than the question gives.
    lacking: str | None  # a message asking for what the question lacks, if the answer depends on it

    @property
    def endpoint(self) -> Endpoint:
        return Endpoint(ip_address(self.address), self.port)

    def why_unmapped(self, question: Question) -> str | None:
        if self.reason.name == "not-pool":
            return f"{format_endpoint(question.address, None)} is in no pool of this configuration"
        if self.reason.action is Action.DROPPED:
            asked = format_endpoint(question.address, question.port)
            return f"{asked} has no mapping ({self.reason.name}): {self.reason.meaning}"
        return None


def pack_queries(questions: Sequence[Question], inbound: bool) -> bytearray:
    """A `struct wv_query` for each."""
    return bytearray().join(
        [
            _QUERY.pack(
                inbound,
                len(q.address) == 16,
                PROTOCOL_NUMBERS[len(q.address)][q.protocol],
                q.remote[::-1],
                ORDINARY_REMOTE_PORT if q.remote_port is None else q.remote_port,
                q.address[::-1],
                q.port or 0,
            )
            for q in questions
        ]
    )


class Lookup:
    """The mapping that one configuration's keys give, without pins."""

    def __init__(self, keyring: Keyring, second: int | None = None) -> None:
        self._device = OfflineDevice(keyring, with_parts=False)
        # By their offset: each with its epoch, and whether a rule of it reads the remote end.
        self._pools: dict[int, tuple[Pool, Epoch | None, bool]] = {}
        self._valid_seconds = range(0)
        if second is not None:
            self.key_for(second)

    def key_for(self, second: int) -> None:
        if second not in self._valid_seconds:
            contents = self._device.key_for(second)
            self._valid_seconds = range(contents.first, contents.end)
            self._pools = {
                offset: (
                    pool,
                    None if pool.key_file else contents.epoch,
                    pool.reads_remote_port
                    or pool.reads_remote_address
                    or pool.mapping == "per-site",
                )
                for offset, pool in contents.pools.items()
            }

    @property
    def pool_offsets(self) -> list[int]:
        """What a query's `pool` may be, besides 0."""
        return list(self._pools)

    @property
    def device(self) -> CData:
        return self._device.address

    def ask(self, questions: Sequence[Question], inbound: bool) -> Iterator[Fate]:
        queries = pack_queries(questions, inbound)
        lib.wv_lookup(self.device, pointer(queries), len(questions))
        for asked, (packed, port, number, offset) in zip(
            questions, _FATE.iter_unpack(queries), strict=True
        ):
            reason, pool, epoch, lacks_remote, lacking = REASONS[number], None, None, False, None
            address, port = (
                packed[len(asked.address) - 1 :: -1],
                None if asked.port is None else port,
            )
            if offset:
                pool, epoch, reads_remote = self._pools[offset]
                is_open = (reads_remote or asked.port is None) and reason.name != "exempt"
                if is_open and not (lacking := _lacking_site(pool, asked)):
                    lacks_remote = bool(lacking := _lacking_remote(pool, asked))
                    lacking = lacking or _lacking_port(pool, asked, reason, address)
            yield Fate(address, port, reason, epoch, pool, lacks_remote, lacking)


def _lacking_site(pool: Pool, asked: Question) -> str | None:
    """Every site has another answer, so there is no list of candidates to give instead."""
    may_be_quic = asked.protocol == "udp" and asked.remote_port in (None, SITE_UDP_PORT)
    is_covered = pool.mapping == "per-site" and (asked.protocol == "tcp" or may_be_quic)
    if is_covered and len(asked.remote) != len(asked.address):
        return (
            f"in {pool.prefix} the answer depends on the site; add --remote with the "
            f"IPv{pool.prefix.network.version} address that the subscriber reached"
        )
    return None


def _lacking_remote(pool: Pool, asked: Question) -> str | None:
    """Guessing the remote end could name the wrong subscriber."""
    needs_port = pool.reads_remote_port and asked.protocol not in ("icmp", *PORTLESS)
    needs_port |= pool.mapping == "per-site" and asked.protocol == "udp"
    if (needs_port and asked.remote_port is None) or (
        pool.reads_remote_address and len(asked.remote) != len(asked.address)
    ):
        return (
            f"in {pool.prefix} the rule depends on the remote end; add --remote with its "
            f"IPv{pool.prefix.network.version} address{' and port' * needs_port}"
        )
    return None


def _lacking_port(pool: Pool, asked: Question, reason: Reason, answer: bytes) -> str | None:
    if asked.port is not None or asked.protocol in PORTLESS:
        return None
    by_flow = pool.mapping in ("per-flow", "paper") or reason.name in ("per-flow", "kept-port")
    # A flow that meets an exempt service walks on, unless the pool has another prefix.
    ends = [asked.address] if pool.outside else [asked.address, answer]
    if not by_flow and not any(pool.service_networks.containing(ip_address(end)) for end in ends):
        return None
    fix = f"write {format_endpoint(asked.address, 40000)}"
    if by_flow and pool.mapping == "per-site" and asked.protocol == "udp":
        fix += f", or if it was TCP add --proto tcp; UDP needs none only to port {SITE_UDP_PORT}"
    return f"in {pool.prefix} the answer depends on the port; {fix}"
