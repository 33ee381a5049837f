"""The tunnel tables, which are all in one symbol, `wv_esp`: an `EspRoot`, then records.

They lie outside the banks, so that one tunnel can change without the rest. A record is named
by its word offset, and 0 is none. Addresses are in wire order, and a pair of words is a
64-bit number with its low word first.
"""

from ctypes import LittleEndianStructure, sizeof
from ctypes import c_uint32 as word
from enum import IntEnum, IntFlag

from wireveil_tables.layout import CARD_WORDS, Action, Memory, Option, Reason

ESP_RULE_BUCKET_BITS = 16
ESP_SA_BUCKET_BITS = 15
ESP_HASH_MULTIPLIER = 0x9E3779B1
ESP_EVENT_BUCKETS = 1024
ESP_WINDOW_WORDS = 64
ESP_NO_RANK = 0xFFFFFFFF
ESP_ALL_PORTS = 0xFFFF0000  # a range has its first port low and its last high


class EspMode(IntFlag):
    """The controller sets these in the root, and the configuration file in its bank's word."""

    ENFORCED = 1  # traffic that no policy matches is discarded
    ROUTED = 2
    CLOSED = 4  # the tables are being rebuilt


class EspTable(IntEnum):
    POLICIES = 0
    ROUTES = 1
    ENDPOINTS = 2  # where inbound SAs listen


class EspAction(IntEnum):
    PROTECT = 0
    DISCARD = 1
    BYPASS = 2


class EspSuite(IntEnum):
    GCM = 0
    CTR_SHA256 = 1
    CTR_MD5 = 2
    NULL = 3


class EspFlag(IntFlag):
    IPV6 = 1
    UDP = 2
    ESN = 4
    FOLLOWS_PEER = 8
    NATIVE = 16  # the keys are in the form of the host's cipher library


class EspInfo(LittleEndianStructure):
    """The symbol `wv_esp_info`, which the firmware writes."""

    _fields_ = (
        ("words", word),  # of `wv_esp`
        ("key_words", word),  # that follow each SA
        ("has_native", word),
        ("reserved", word),
    )


class EspRoot(LittleEndianStructure):
    _fields_ = (
        ("generation", word),  # raised to learn when no worker can reach an unlinked record
        ("used", word),  # words to erase
        ("mode", word),
        ("rules", word),  # their number, which tells whether to prefetch
        ("subtables", word * 2 * len(EspTable)),  # a list for IPv4 and one for IPv6
        ("spare", word * 6),
        # Written by workers: an SA that reaches a limit counts in its bucket, then in the total.
        ("event_total", word * 16),
        ("event_buckets", word * 2 * ESP_EVENT_BUCKETS),
        ("rule_buckets", word * (1 << ESP_RULE_BUCKET_BITS)),
        ("sa_buckets", word * (1 << ESP_SA_BUCKET_BITS)),
    )


class EspSubtable(LittleEndianStructure):
    """A pair of prefix lengths that some rule has. Each subtable costs a packet one hash probe."""

    _fields_ = (
        ("next", word),
        ("best", word),  # no rule of this subtable has a lower rank
        ("masks", word * 2 * 4),  # word by word: source, destination
    )


class EspRule(LittleEndianStructure):
    """A policy, route or endpoint. The lowest rank wins, and a bucket is in order of rank."""

    _fields_ = (
        ("next", word),
        ("rank", word),
        ("edition", word),  # if not 0, only a bank with this edition sees it
        ("subtable", word),
        ("protocol", word),  # 0: any
        ("ports", word * 2),
        ("action", word),  # an EspAction, or a route's port
        # A policy: its outbound and its inbound EspTunnel. A route: the frame's first twelve
        # bytes, then whether the last six of those are to be set.
        ("data", word * 4),
        ("ends", word * 2 * 4),  # IPv4 stops after the first pair
    )


class EspTunnel(LittleEndianStructure):
    """What policies point at, so that one write renews an SA for all of them."""

    _fields_ = (
        ("sa", word),
        ("beside_sa", word),
        ("peer", word * 2),  # set by workers: the peer's IPv4 address and port behind a NAT
    )


class EspSa(LittleEndianStructure):
    """It never changes once it is linked. Its keys follow it."""

    _fields_ = (
        ("next", word),
        ("spi", word),
        ("edition", word),
        ("suite", word),
        ("flags", word),
        ("aes_rounds", word),
        ("salt", word),
        ("state", word),
        ("iv", word * 2),  # a packet's IV is this plus its sequence number
        ("tunnel", word),
        ("limit", word),  # outbound, the longest inner packet; inbound, the replay window
        ("ports", word),  # as in the UDP header
        ("key_words", word),  # in use
        ("ends", word * 2 * 4),
        ("spare", word * 10),
    )


class EspKeys(LittleEndianStructure):
    """AES columns have their first byte lowest."""

    _fields_ = (
        ("round_keys", word * 4 * 15),
        # GCM: the hash key times each of 16 nibbles. HMAC: the inner state, and at 8 the outer.
        ("hash", word * 64),
    )


class EspState(LittleEndianStructure):
    """What outlives a change to an SA that keeps its key. Inbound, the window's ring follows."""

    _fields_ = (
        ("count", word * 2),  # outbound, the last sequence number; inbound, packets accepted
        ("bytes", word * 2),
        ("refused", word * 2),
        ("top", word * 2),  # the highest sequence number accepted
        ("lock", word),  # outbound, it starts as the count's low half, and a card raises both
        ("event_bucket", word),
        # Limits on `count`, which the host sets. At the lowest, workers raise a limit event.
        ("ring_at", word * 2),
        ("last", word * 2),  # the hard limit, or where the number would wrap
        ("ceiling", word * 2),  # the highest sequence number that is saved to disk
    )


_T, _D = Action.TRANSLATED, Action.DROPPED

REASONS = (
    Reason("esp-encrypted", _T, "a policy protects it, so it leaves in a tunnel"),
    Reason("esp-decrypted", _T, "it came through a tunnel, and its policy allows it"),
    Reason("esp-reassembled", _T, "a fragment of ESP that a later one made whole", merges=True),
    Reason("policy-discard", _D, "a policy discards it"),
    Reason("no-policy", _D, "no policy matches, and it is neither pool traffic nor link control"),
    Reason("unprotected", _D, "it came in clear, and a policy protects it"),
    Reason("policy-mismatch", _D, "it came through a tunnel that its policy does not name"),
    Reason("no-sa", _D, "a policy protects it, and the tunnel has no outbound SA"),
    Reason("sa-expired", _D, "the SA is at its hard limit or its last sequence number"),
    Reason("sequence-unsaved", _D, "the SA has used every sequence number that is saved to disk"),
    Reason("too-big", _D, "it would not fit the tunnel, and was not fragmented; ICMP says so"),
    Reason("no-room", _D, "no room for a tunnel's header or trailer, or to reassemble ESP"),
    Reason("unknown-spi", _D, "ESP to a tunnel endpoint, with an SPI that no SA has"),
    Reason("replay", _D, "the sequence number has been seen, or is behind the replay window"),
    Reason("bad-icv", _D, "the integrity check fails"),
    Reason("bad-padding", _D, "ESP's padding or its length is wrong"),
    Reason("esp-short", _D, "too short for ESP's header, trailer and ICV, or not whole words"),
    Reason("esp-payload", _D, "what a tunnel carried is not one whole IP packet"),
    Reason("esp-fragment", _D, "a fragment of ESP whose others did not come; on a card, any"),
    Reason("esp-overlap", _D, "fragments of ESP that overlap, or that disagree on where it ends"),
    Reason("esp-filler", _D, "a NAT keepalive or a dummy packet, which is meant to be dropped"),
    Reason("congestion", _D, "the tunnel met congestion, and the packet in it has no ECN"),
    Reason("no-route", _D, "no route matches, or it leads from outside back outside"),
    Reason("ttl", _D, "a routed packet's TTL or hop limit has run out"),
)
# The tunnel tables on a card: 16 MiB, which holds 2,048 tunnels.
OPTIONS = (Option("EMEM_ESP_WORDS", 1 << 22, CARD_WORDS),)
MEMORIES = (
    Memory("esp", 1 << 26),
    Memory("esp_info", sizeof(EspInfo) // 4),
    Memory("esp_users", 2, per_worker=True),  # whether it is inside an even or an odd generation
)
