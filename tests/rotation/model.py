"""The model that look-ups are held to: each packet carries its true sender and the true time."""

import gzip
import shutil
from collections import Counter
from typing import NamedTuple

from testbed.network import SERVER
from tests.rotation.asking import question
from tests.rotation.wire import SMALL_POOL, text
from wireveil.common.errors import WireveilError
from wireveil.config.load import load_config
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.archive.history import History
from wireveil.lispp.reveal.candidates import find_candidates

HOSTS = [f"198.51.100.{host}" for host in range(1, 15)]
# A kept port has only the pool's 14 endpoints, so pins displace such flows all the time.
PORTS = 123, 123, 40000, 40001, 40002
REMOTE_PORTS = range(7000, 7040)


class Sighting(NamedTuple):
    second: int
    outside: tuple[str, int]
    remote_port: int
    sender: tuple[str, int]


class Flows:
    """Some go on for long, some begin, and some end."""

    def __init__(self, chance):
        self._chance = chance
        self._open = [self._new() for _ in range(30)]

    def _new(self):
        choose = self._chance.choice
        return (choose(HOSTS), choose(PORTS)), choose(REMOTE_PORTS)

    def some(self, count):
        self._open[self._chance.randrange(len(self._open))] = newest = self._new()
        return [newest, *self._chance.sample(self._open, count - 1)]


def reconfigure(site, chance, rotate, learn_ms=200, pins=""):
    """Often the same mapping as before, and sometimes another, or another table of pins."""
    flows = chance.choice([4096, 4096, 4096, 2048])
    return site.configure(
        SMALL_POOL,
        top=f"# {chance.random()}\n[pins]\nguard_ms = 0\nlearn_ms = {learn_ms}\nflows = {flows}\n"
        + pins,
        keys={"rotate": f"{rotate}s"},
        cipher=chance.choice(["ff3-1", "ff3-1", "ff3-1", "ff1"]),
        exempt=chance.choice([[], [], [], HOSTS[:1]]),
    )


def move(site, chance, rotate, learn_ms, pins=""):
    """Nearly always another mapping, with the usual table of pins."""
    settings = chance.choice(
        [
            {},
            {"mapping": "paired"},
            {"mapping": "per-site"},
            {"outside": chance.choice(["192.0.2.32/28", "192.0.2.48/28"])},
            {"kept_ports": [40000]},
            {"bypass_remotes": list(REMOTE_PORTS[:10])},
            {"prefix": "198.51.100.0/27"},
            {"prefix": "192.0.2.0/28", "exempt": []},
        ]
    )
    return site.configure(
        {"prefix": SMALL_POOL, "exempt": chance.sample(HOSTS, chance.randrange(5)), **settings},
        top=f"[pins]\nguard_ms = 0\nlearn_ms = {learn_ms}\nflows = 4096\n{pins}",
        keys={"rotate": f"{rotate}s"},
    )


def judge(site, archive, sightings, quiet=()):
    """Asks at tolerance 0. Returns how many answers were of each kind."""
    questions = [
        question(each.outside, each.second, text((SERVER[4], each.remote_port)), protocol="udp")
        for each in sightings
    ]
    try:
        history = History(load_config(site.config), [Archive(archive)])
    except WireveilError:
        return Counter(refused=len(questions))
    kinds = Counter()
    findings = find_candidates(history, questions, inbound=True)
    for each, found in zip(sightings, findings, strict=True):
        truth = [one for one in found.candidates if one.endpoint == text(each.sender)]
        if each.sender == each.outside and "in no pool" in (found.error or ""):
            kinds["in no pool"] += 1
            continue
        if each.second in quiet:
            assert (found.candidates, found.warnings) == (truth[:1], {}), (each, found)
            assert truth, (each, found)
            kinds["quiet"] += 1
        if found.is_damage or found.warnings:
            assert archive.name in f"{found.error} {list(found.warnings)}"
            kinds["warned" if found.error in (None, found.unmapped) else "refused"] += 1
        else:
            assert truth, (each, found)
            kinds["displaced" if "displaced" in truth[0].reason else truth[0].rule] += 1
    return kinds


def damaged_copy(archive, copy, chance):
    """One file is lost, packed, cut, short of a line, or has one bit wrong."""
    shutil.copytree(archive, copy)
    suffix = chance.choice([".pins", ".pins", ".jsonl", ".jsonl", ".toml", ".head"])
    path = chance.choice(sorted(copy.glob("*" + suffix)) or [copy / "periods.jsonl"])
    content, how = bytearray(path.read_bytes()), chance.randrange(5)
    at, lines = chance.randrange(len(content)), content.splitlines(keepends=True)
    path.unlink()
    if how == 1:
        path.with_name(path.name + ".gz").write_bytes(gzip.compress(content))
    elif how == 2:
        path.write_bytes(content[:at])
    elif how == 3:
        del lines[chance.randrange(len(lines))]
        path.write_bytes(b"".join(lines))
    elif how == 4:
        content[at] ^= 1 << chance.randrange(8)
        path.write_bytes(content)
    return copy
