"""LISPP as a module. Its settings are in `config.model`, since tunnels and feeds use pools too."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import ClassVar

from wireveil.config.lists import describe_list
from wireveil.config.model import AES_128_ROUNDS, Config, Pool, Problem
from wireveil.config.peers import PeersTable
from wireveil.device.bank import BankContents
from wireveil.device.module import Module, Part, Rows, Status, used_modules
from wireveil.device.registers import Registers
from wireveil.keys.keyring import Keyring
from wireveil.lispp import rules
from wireveil.lispp.bank import add_pools
from wireveil.lispp.domain import dropped_addresses, dropped_count, usable_count
from wireveil.lispp.pool_counters import PoolCounters

_LISTED_ADDRESSES = 16
# The LISPP paper recommends at least a /24.
_FEWEST_SUBSCRIBER_BITS = 8


def _size_warnings(pool: Pool) -> Iterator[str]:
    """A subscriber's anonymity set is only as large as its pool."""
    network = pool.prefix.network
    subscriber = pool.subscriber_length
    bits = subscriber - network.prefixlen
    if bits <= 0:
        yield (
            f"{network} is no larger than one subscriber's delegation, a /{subscriber}, so it "
            "hides nothing; make the pool wider, or set `delegation`"
        )
    elif bits < _FEWEST_SUBSCRIBER_BITS:
        yield (
            f"{network} is a small pool, of at most {1 << bits} subscribers to hide among; "
            f"use a /{subscriber - _FEWEST_SUBSCRIBER_BITS} or wider"
        )


def _count(number: int) -> str:
    return f"{number:,}" if number < 10**10 else f"{number:.1e}"


def _dropped(pool: Pool) -> str:
    listed = ", ".join(map(str, islice(dropped_addresses(pool), _LISTED_ADDRESSES)))
    more = dropped_count(pool) - _LISTED_ADDRESSES
    return f"{listed} and {more:,} more that end in .0 or .255" if more > 0 else listed


def _keys(status: Status) -> str:
    if not status.get("configured", True):
        return "none, so every packet is dropped"
    if not status["interval"]:
        return "fixed"
    interval = "from {} to {}".format(*status["interval"])
    return interval if status["config"] else f"{interval}; without `wireveil run` they never change"


class Lispp(Module, frozen=True):
    enabled_by: ClassVar[str] = "[[pool]]"

    peers: PeersTable | None = None

    def is_used(self, config: Config) -> bool:
        return bool(config.pools)

    def problems(self, config: Config) -> Iterable[Problem]:
        yield from rules.problems(config)
        yield from self.peers.problems() if self.peers else ()

    def own_files(self, config: Config) -> Iterable[str | None]:
        return [self.peers.certificate] if self.peers else []

    def refuse_change(self, running: Config, new: Config) -> None:
        if self.peers != running.section(Lispp).peers:
            raise new.error("peers", "it cannot change while the device runs; restart")

    def weaknesses(self, config: Config) -> Iterator[str]:
        if config.aes_rounds < AES_128_ROUNDS:
            yield f"{config.aes_rounds} rounds of AES protect nobody"

    def warnings(self, config: Config) -> Iterator[str]:
        if not used_modules(config):
            yield "there is no [[pool]], so every address passes unchanged"
        for pool in config.pools:
            yield from _size_warnings(pool)
            if pool.key_file is not None:
                yield f"{pool.prefix} has a fixed key, so its mapping never changes"
            if pool.mapping == "paper":
                yield (
                    f'{pool.prefix}: the "paper" mapping produces addresses and ports that '
                    'networks filter; use "per-flow" in front of subscribers'
                )

    def fill(self, contents: BankContents, keyring: Keyring, second: int) -> None:
        add_pools(contents, keyring)

    def new_part(self, registers: Registers, config: Config, *, live: bool) -> Part | None:
        return PoolCounters(registers) if live else None

    def summary(self, config: Config, contents: BankContents) -> Iterator[str]:
        for pool in config.pools:
            engine, usable = contents.engines[str(pool.prefix)], _count(usable_count(pool))
            how = f"{pool.mapping}, {pool.cipher}, {engine} engine"
            yield f"{' as '.join(map(str, pool.networks))}: {how}, {usable} addresses"
            if dropped_count(pool):
                yield f"  dropped, so give them to no subscriber: {_dropped(pool)}"
        yield from (f"list {describe_list(*entry)}" for entry in config.lists.items())

    @staticmethod
    def show(status: Status) -> Iterator[str | Rows]:
        if status["pools"] or not status.get("configured", True):
            yield f"keys: {_keys(status)}"
        if status["aes_rounds"] < AES_128_ROUNDS:
            yield f"INSECURE: AES has only {status['aes_rounds']} rounds"
        if peers := status.get("peers"):
            yield f"failover: {'safe' if status['failover_safe'] else 'NOT SAFE'}"
            for peer in peers:
                yield f"  {peer['peer']} ({peer['address']}): {peer['problem'] or 'the same pins'}"
        yield status["pools"]


MODULE = Lispp
