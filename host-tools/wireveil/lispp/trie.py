"""Builds the path-compressed tries of pools that microc/net/endpoint.h searches."""

from collections.abc import Sequence
from typing import NamedTuple

from wireveil.config.prefixes import Network
from wireveil.device.bank import BankContents
from wireveil_tables.registers import NODE_BASE, NODE_SHIFT, NODE_WIDTH, NODE_WORD, Feature

_MAX_WIDTH = 8
# A vector of packets descends as far as its deepest, so a CPU gets wider nodes and fewer levels,
# unless so many pools would fill the bank.
_EXTRA_WIDTH, _MAX_SPARSE_ENTRIES = 4, 1024


class Entry(NamedTuple):
    first: int
    last: int
    record: int

    @classmethod
    def of(cls, network: Network, record: int) -> "Entry":
        return cls(int(network.network_address), int(network.broadcast_address), record)


def build_trie(contents: BankContents, entries: Sequence[Entry]) -> int:
    """Returns the root node. The entries are disjoint."""
    is_sparse = Feature.VECTOR in contents.features and len(entries) <= _MAX_SPARSE_ENTRIES
    return _node(contents, entries, _EXTRA_WIDTH * is_sparse)


def _node(contents: BankContents, entries: Sequence[Entry], extra_width: int) -> int:
    if len(entries) <= 1:
        return NODE_BASE.pack(entries[0].record if entries else 0)
    # Branch from the highest bit in which two entries differ, within its word.
    top = (min(entries).first ^ max(entries).first).bit_length()
    width = min((len(entries) - 1).bit_length(), _MAX_WIDTH) + extra_width
    width = min(width, (top - 1) % 32 + 1)
    shift, mask = top - width, (1 << width) - 1
    children: list[list[Entry]] = [[] for _ in range(mask + 1)]
    for entry in entries:
        for index in range(entry.first >> shift & mask, (entry.last >> shift & mask) + 1):
            children[index].append(entry)
    base = contents.add_words([_node(contents, child, extra_width) for child in children])
    return (
        NODE_BASE.pack(base)
        | NODE_WIDTH.pack(width)
        | NODE_SHIFT.pack(shift % 32)
        | NODE_WORD.pack(shift // 32)
    )
