"""The terms in which a module describes its registers, counters and options."""

from ctypes import LittleEndianStructure
from ctypes import c_uint32 as word
from enum import Enum
from typing import NamedTuple

AES_MAX_ROUNDS = 14
FEISTEL_MAX_ROUNDS = 10

# The sizes that a memory on a card may have.
CARD_WORDS = range(16, 2**28, 16)


class Action(Enum):
    TRANSLATED = "translated"
    PASSED = "passed"
    DROPPED = "dropped"


class Permutes(Enum):
    """What goes through the cipher under a reason's rule."""

    ENDPOINT = 0  # the address and the port, together
    ADDRESS = 1
    BY_SITE = 2  # the address and the port, each by itself
    NOTHING = 3


class Reason(NamedTuple):
    """What became of a packet. Each reason has a counter."""

    name: str
    action: Action
    meaning: str
    exposes: bool = False  # outbound, the packet leaves with a real pool address
    permutes: Permutes = Permutes.NOTHING
    merges: bool = False  # the packet becomes part of another, and does not leave by itself


class Option(NamedTuple):
    """NAME=VALUE for `make firmware`, and WV_NAME in C.

    WITH_X builds an optional part, which gets the bit Feature.X. A CPU has all such parts.
    """

    name: str
    default: int | str = 0  # a string is an expression in C
    allowed: range = range(2)


class Memory(NamedTuple):
    """Words that a software device keeps outside the banks, as the symbol wv_NAME."""

    name: str
    words: int
    per_worker: bool = False


class Field(NamedTuple):
    """Some bits of a word."""

    shift: int
    width: int

    def pack(self, value: int) -> int:
        if not 0 <= value < 1 << self.width:
            raise OverflowError(f"{value} needs more than {self.width} bits")
        return value << self.shift

    def unpack(self, packed: int) -> int:
        return packed >> self.shift & ((1 << self.width) - 1)


class Permutation(LittleEndianStructure):
    _fields_ = (("params", word), ("slot", word))


class FeistelWords(LittleEndianStructure):
    """AES's input in each Feistel round, for a half of zero, in few enough words for microcode.

    `shared` starts with round 0's block, XOR round key 0. A round XORs its word of `by_round` into
    the column that has the round's number.

    For FF3-1 on 80 bits, the bytes that no half reaches have also been through AES's first round.
    `shared` then has columns 0 to 2 for even rounds and again for odd ones, with the halves of
    columns 0 and 1 swapped, and `by_round` has column 3.
    """

    _fields_ = (("shared", word * 6), ("by_round", word * FEISTEL_MAX_ROUNDS))


class Schedule(LittleEndianStructure):
    """A key and tweak, expanded. AES columns have their first byte lowest.

    Each engine reads further than the one before, so a card caches only the start.
    """

    _fields_ = (
        # baseline: FF3-1's tweak halves for even and odd rounds. FFX: its MAC after one block.
        ("tweak", word * 4),
        ("round_keys", word * 4 * (AES_MAX_ROUNDS + 1)),
        # t-table: for each Feistel round, AES's first round over the columns that no half
        # reaches, then the whitening of the two columns that it may reach.
        ("first_round", word * 6 * FEISTEL_MAX_ROUNDS),
        # vector: each Feistel round's block for a half of zero, XOR round key 0.
        ("whitening", word * 4 * FEISTEL_MAX_ROUNDS),
        # microcode: the card caches these in place of `first_round`.
        ("feistel", FeistelWords),
    )
