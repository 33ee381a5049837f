"""The registers and counters of LISPP, the mapping of subscribers' addresses and ports."""

from ctypes import LittleEndianStructure
from ctypes import c_uint32 as word
from enum import IntEnum, IntFlag

from wireveil_tables.layout import Action, Field, Option, Permutation, Permutes, Reason, Schedule

# In a LinkRule's `action` word: how many words of the payload it compares.
LINK_PATTERN_WORDS = Field(8, 2)
# In a Pool's `mapping` word, beside its PoolFlags.
POOL_MAPPING = Field(0, 2)
# In a PoolTail's `portless` word, bit n stands for this IP protocol plus n.
FIRST_OPTIONAL_PROTOCOL = 96
FFX_MIN_BITS = 8
# per-site covers all TCP, and UDP to this port, which is QUIC.
SITE_UDP_PORT = 443


class Mapping(IntEnum):
    PER_FLOW = 0
    PAIRED = 1
    PAPER = 2
    PER_SITE = 3


class PoolFlag(IntFlag):
    """A pool with `outside` has two records, and the first two flags tell them apart."""

    IS_INSIDE = 4
    IS_OUTSIDE = 8
    USES_0_AND_255 = 16
    IS_WATCHED = 32  # Not a pool: a prefix that exempts all, so that its flows can have pins.


class Remote(IntEnum):
    """How to treat flows to a remote port or address. If the two differ, the greater applies."""

    ORDINARY = 0
    PAIRED = 1
    UNPROTECTED = 2
    BYPASS = 3


class Exempt(IntEnum):
    """How much of a block of addresses is exempt."""

    NONE = 0
    ALL = 1
    SOME = 3


class LinkAction(IntEnum):
    """In a rule for an ethertype, a value of READ or more is the length of a tag to skip."""

    DROP = 0
    PASS = 1
    READ = 2


class Unlink(IntFlag):
    IP_ID = 1
    FLOW_LABEL = 2
    TCP_TIMESTAMPS = 4


class Prefix(LittleEndianStructure):
    _fields_ = (("network", word * 4), ("mask", word * 4))


class Pool(LittleEndianStructure):
    _fields_ = (
        ("prefix", Prefix),
        ("mapping", word),
        ("exemptions", word),  # slot, with its places.Places flags; 0: none
        ("kept_ports", word),  # slot: a bit for each port
        ("remote_ports", word),  # slot: a Remote for each port
        ("flow", Permutation),  # of host bits and port
        ("address", Permutation),  # of host bits alone
        ("remotes", word),  # a Remotes record; 0: none
        ("unlinking", word),  # an Unlinking record; 0: none
    )


class PoolTail(LittleEndianStructure):
    """It follows each Pool. Few packets need it, so a card's threads keep no copy."""

    _fields_ = (
        # For a CPU's vector path: a slot with an Exempt for each aligned block of addresses, and
        # the bits of a block's size. Both are 0 if there is none.
        ("exempt_map", word * 2),
        # The leading bits that a protected sender of an ICMP error must share with its quote.
        ("owner_bits", word),
        ("portless", word),
        ("sites", word),  # a Sites record, for the per-site mapping
        ("crossing", word),  # four words: the inside prefix XOR the outside one
    )


class Sites(LittleEndianStructure):
    _fields_ = (
        ("mask", word * 4),  # the bits of a remote address that name its site
        ("address_words", word),
        ("named", word),  # slot, with Places.ADDRESSES; 0: none
        ("address", Permutation),
        ("port", Permutation),
    )


class Remotes(LittleEndianStructure):
    """Each is as a Pool's `exemptions`, and is searched for the remote end."""

    _fields_ = (("paired", word), ("bypass", word))


class UnlinkStart(LittleEndianStructure):
    """AES's first two rounds, as far as a pool of /16 or longer fixes them. A card's shortcut adds
    what the address's low half and the port give."""

    _fields_ = (
        ("whitening", word),  # round key 0's bytes for those two, in that order
        ("first_round", word * 3),  # columns 0, 2 and 3; they do not reach column 1
        ("second_round", word * 4),
    )


class UnlinkKey(LittleEndianStructure):
    _fields_ = (("schedule", Schedule), ("ipv4", UnlinkStart))


class Unlinking(LittleEndianStructure):
    """`key` is the slot of an UnlinkKey, and `shuffle` that of a permutation of 16 bits."""

    _fields_ = (("fields", word), ("key", word), ("shuffle", word))


class LinkRule(LittleEndianStructure):
    """For keys from `first` to `first + span`. A mask and a value follow for each pattern word."""

    _fields_ = (("first", word), ("span", word), ("action", word))


_T, _P, _D = Action.TRANSLATED, Action.PASSED, Action.DROPPED

REASONS = (
    Reason(
        "per-flow",
        _T,
        "address and port are encrypted together, until the result is allowed",
        permutes=Permutes.ENDPOINT,
    ),
    Reason(
        "paper", _T, "address and port are encrypted together, once", permutes=Permutes.ENDPOINT
    ),
    Reason("paired", _T, "the pool's mapping is the address map alone", permutes=Permutes.ADDRESS),
    Reason(
        "kept-port",
        _T,
        "the port is in `kept_ports`, so only the address map applies",
        permutes=Permutes.ADDRESS,
    ),
    Reason(
        "paired-remote",
        _T,
        "the remote end is IKE, PPTP or in `paired_remotes`, so only the address map applies",
        permutes=Permutes.ADDRESS,
    ),
    Reason(
        "portless",
        _T,
        "the protocol has no port to use, so only the address map applies",
        permutes=Permutes.ADDRESS,
    ),
    Reason(
        "per-site",
        _T,
        "address and port are each permuted, by the remote end's site",
        permutes=Permutes.BY_SITE,
    ),
    Reason(
        "error-source",
        _T,
        "an ICMP error about a flow that passes takes that flow's address, to hide its sender",
        exposes=True,
    ),
    Reason(
        "not-ip", _P, "a control protocol, a type that `[link]` passes, or with no pool any but IP"
    ),
    Reason("link-control", _P, "ARP, ND or routing that comes from no protected address"),
    Reason("exempt", _P, "the pool's `exempt` lists this address or service", exposes=True),
    Reason("remote-port", _P, "the pool's `remote_ports` leaves this port out", exposes=True),
    Reason("bypass", _P, "the pool's `bypass_remotes` lists the remote end", exposes=True),
    Reason("unusable-address", _D, "the pool's first or last address, or one ending in .0 or .255"),
    Reason("hidden-address", _D, "from outside, to a real address of a pool that has `outside`"),
    Reason(
        "outside-address",
        _D,
        "from inside with an `outside` address, or to one from a remote end that sees real ones",
    ),
    Reason("protocol", _D, "the pool's mapping cannot carry this protocol"),
    Reason("fragment-miss", _D, "a later fragment whose first did not come in time"),
    Reason(
        "fragment-conflict", _D, "a fragment that overlaps its first, or has two different ones"
    ),
    Reason("icmp-type", _D, "an ICMP message that is neither an echo nor a translatable error"),
    Reason("icmp-quote", _D, "an ICMP error that is fragmented, or whose quote is short or wrong"),
    Reason("protected-link-control", _D, "ARP, ND or routing from a protected address"),
    Reason(
        "mpls",
        _D,
        "a label hides a pool address, a bad header or a pseudowire; "
        "list it in `[link]`, under `mpls_labels` to translate or `pass_labels` to pass",
    ),
    Reason(
        "unknown-type",
        _D,
        "the frame's type could hide a subscriber's packet; "
        "list it in `[link]`, under `tag_types` to translate behind it or `pass_types` to pass",
    ),
)
OPTIONS = (Option("WITH_UNLINK", "WV_WITH_LISPP"), Option("WITH_PER_SITE"))
