"""The LISPP paper's implementations, in p4/paper/. Their pools and keys are built in."""

import ctypes
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from wireveil.config.model import AES_128_ROUNDS, Config, Link, Pool, Problem
from wireveil.keys.keyring import Keyring
from wireveil.native import lib, pointer
from wireveil_tables import p4_rules
from wireveil_tables.registers import PARAMS_AES_ROUNDS, PARAMS_BITS, Schedule

# Each pool's round keys take 11 of the 256 actions that the SDK allows.
MAX_POOLS = 4
_AES_128_KEY_BYTES = 16
# `paper` never reads `kept_ports`, and every engine gives the same mapping.
_POOL_KEYS = ("prefix", "mapping", "key_file", "tweak", "engine", "kept_ports")


class Implementation(NamedTuple):
    name: str
    title: str
    extern: str | None

    @property
    def program(self) -> Path:
        return Path("p4/paper", self.name.replace("-", "_") + ".p4")

    @property
    def plugin(self) -> Path | None:
        return Path("firmware/nfp/paper", self.program.stem + ".c") if self.extern else None

    @property
    def tables(self) -> list[p4_rules.Table]:
        return [] if self.extern else p4_rules.aes_tables()


IMPLEMENTATIONS = (
    Implementation("pure-p4", "pure P4", None),
    Implementation("aes-in-micro-c", "AES in Micro-C", "wv_aes"),
    Implementation("ff3-in-micro-c", "FF3-1 in Micro-C", "wv_ff3"),
)


def _problems(config: Config) -> Iterator[Problem]:
    """Whatever would make `map` and `reveal` disagree with the image."""
    if not 1 <= len(config.pools) <= MAX_POOLS:
        yield "pool", f"the paper's implementations take 1 to {MAX_POOLS} pools"
    lacking = "the paper's implementations have no such option; remove it"
    for index, pool in enumerate(config.pools):
        if pool.mapping != "paper":
            yield f"pool[{index}].mapping", 'the paper\'s implementations have only "paper"'
        if pool.key_file is None:
            yield f"pool[{index}]", "its key is built in and cannot rotate; give key_file and tweak"
        for key in structs.fields(Pool):
            if key.name not in _POOL_KEYS and getattr(pool, key.name) != key.default:
                yield f"pool[{index}].{key.name}", lacking
    if config.link != Link():
        yield "link", lacking
    for section in config.sections:
        for key in structs.fields(section):
            if getattr(section, key.name) != key.default:
                yield key.encode_name, lacking


def _params(pool: Pool) -> int:
    return PARAMS_BITS.pack(pool.flow_bits) | PARAMS_AES_ROUNDS.pack(AES_128_ROUNDS)


def _schedule(keyring: Keyring, index: int, pool: Pool) -> Schedule:
    key, tweak = keyring.cipher_key(pool, "flow", None)
    if len(key) != _AES_128_KEY_BYTES:
        problem = f"the paper's implementations have only AES-128; give {_AES_128_KEY_BYTES} bytes"
        raise keyring.config.error(f"pool[{index}].key_file", problem)
    content = bytearray(ctypes.sizeof(Schedule))
    lib.wv_schedule_build(pointer(content), _params(pool), key, len(key), tweak, len(tweak))
    return Schedule.from_buffer(content)


def _calls(rows: Iterable[Iterable[int]]) -> str:
    return " ".join(f"X({', '.join(map(hex, row))})" for row in rows)


def _braces(items: Iterable[str]) -> str:
    return f"{{{', '.join(items)}}}"


class Macros(NamedTuple):
    """They hold the keys, so they go in private files and never on a command line."""

    program: dict[str, str]
    plugin: dict[str, str]

    def __repr__(self) -> str:
        return "Macros(...)"


def macros_of(config: Config) -> Macros:
    """p4/paper/program.p4 describes the program's, and firmware/nfp/paper/ uses the plugin's."""
    for key, problem in _problems(config):
        raise config.error(key, problem)
    keyring = Keyring(config)
    pools, round_keys, schedules = [], [], []
    for index, pool in enumerate(config.pools):
        schedule, network = _schedule(keyring, index, pool), pool.prefix.network
        number, host_bits = index + 1, pool.prefix.host_bits
        prefix = int(network.network_address) >> host_bits
        pools.append((number, network.version, prefix, host_bits, *schedule.tweak[:2]))
        keys = schedule.round_keys[: AES_128_ROUNDS + 1]
        round_keys += [(number, aes_round, *key) for aes_round, key in enumerate(keys)]
        words = [word for part in (schedule.tweak, *keys) for word in part]
        schedules.append(_braces(map(hex, words)))
    return Macros(
        {"WV_POOLS(X)": _calls(pools), "WV_ROUND_KEYS(X)": _calls(round_keys)},
        {
            "WV_PAPER": "1",
            "WV_KEY_WORDS": _braces(schedules),
            "WV_PARAMS_WORDS": _braces(hex(_params(pool)) for pool in config.pools),
        },
    )
