"""The configurations that the harnesses run under, made by the product's own builders."""

import os
import random
import struct
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest import mock

from testbed.in_memory import key_manager_at
from testbed.network import POOLS
from tests.esp import support as esp
from tests.ibf import support as ibf
from tests.monitor import mirrors
from tests.rotation.wire import END
from tests.support import random_traffic
from tests.support.site import Site
from wireveil.config.load import load_config
from wireveil.device.registers import Registers
from wireveil.device.software import SoftwareMemory
from wireveil.monitor.settings import key_feeds, pack_settings
from wireveil.service.key_manager import KeyManager

_PAGE = 4096
MOMENT = END - 5
CLIENTS = ["10.20.30.0/24", POOLS[6], "172.16.0.0/12"]
# Each has its suite, its outer family and its SAs' options, and carries 10.x.N.0/24.
TUNNELS = [
    ("gcm-256", 4, {}),
    ("gcm-128", 6, {"udp_ports": [4500, 4500], "esn": True}),
    ("ctr-128-sha256", 4, {"udp_ports": [4500, 4500]}),
    ("ctr-256-sha256", 6, {"esn": True}),
    ("ctr-128-md5", 4, {}),
    ("null", 4, {}),
    ("null", 6, {"udp_ports": [4500, 4500]}),
]
_POOL_TABLES = "".join(esp.table("pool", prefix=prefix) for prefix in POOLS.values())
FORWARDERS = [
    {},
    {"ports": 16, "k": 16, "max_ones": 256, "pools": _POOL_TABLES},
    {"bind_payload": True, "replay_cache": 16},
    {"function": "static", "k": 1},
    {"function": "static", "ports": 7},
    {"function": "moustique", "k": 2, "max_ones": 256},
]


def _pieces(descriptor: int) -> Iterator[bytes]:
    at = 0
    with suppress(OSError):  # no more data
        while True:
            at = os.lseek(descriptor, at, os.SEEK_DATA)
            if any(page := os.pread(descriptor, _PAGE, at)):
                yield struct.pack(">II", at, len(page)) + page
            at += _PAGE


@contextmanager
def keyed(site: Site, memory: SoftwareMemory) -> Iterator[KeyManager]:
    """Just before a rotation, so the next epoch is staged and any pins are learning."""
    chance = random.Random(0)
    with (
        mock.patch("secrets.randbits", chance.getrandbits),
        mock.patch("os.urandom", chance.randbytes),
        closing(key_manager_at(Registers(memory), site.keyring(), MOMENT)) as key_manager,
    ):
        while not key_manager.tick():
            pass
        yield key_manager


def _device(site: Site) -> bytes:
    memory = SoftwareMemory()
    with keyed(site, memory):
        return b"".join(_pieces(memory.descriptor))


def _settings(site: Site) -> bytes:
    config = load_config(site.config)
    return pack_settings(key_feeds(config), config.monitor.mirror)


def _pools(site: Site, pins: bool = False, rules: bool = False, **options: object) -> None:
    pools = [{"prefix": prefix} for prefix in POOLS.values()]
    if rules:
        pools[0] |= {"exempt": ["198.51.100.64/30", "198.51.100.7:8443/tcp"]}
        pools[0] |= {"bypass_remotes": ["203.0.113.10", 123], "paired_remotes": [21]}
        pools[1] |= {"exempt": ["2001:db8:1:7::1"], "remote_ports": [53, 443, "4000-5000"]}
    top = "[link]\nmpls_labels = [16]\ntag_types = [0x9200, 0x8926]\n"
    top += "[pins]\nflows = 64\nper_subscriber = 8\n"
    keys = {"rotation": "pinned" if pins else "hard-cut"}
    site.configure(*pools, top=top, keys=keys, **options)


_UNLINK = ["ip-id", "flow-label", "tcp-timestamps"]
POOL_OPTIONS = [
    {},
    {"pins": True},
    {"rules": True, "unlink": _UNLINK, "cipher": "ff1", "engine": "vector"},
    {"rules": True, "mapping": "paired"},
    {"mapping": "paper", "engine": "t-table"},
    {"pins": True, "rules": True, "unlink": _UNLINK},
]


def network(side: int, tunnel: int, family: int) -> str:
    return f"10.{side + 1}.{tunnel}.0/24" if family == 4 else f"fd00:{side + 1}:{tunnel}::/48"


def spi(sender: int, tunnel: int) -> int:
    return 0x100 + 2 * tunnel + sender + 0x1000 * (TUNNELS[tunnel][0] == "null")


def _gateway(site: Site, side: int = 0, routed: bool = False) -> None:
    top = esp.table("esp", engine=esp.ENGINES[side], mtu=1400)
    top += esp.table(
        "policy", src="10.0.0.0/8", dst="10.9.0.0/16", action="bypass", protocol="udp", dst_port=7
    )
    for number, (suite, outer, options) in enumerate(TUNNELS):
        ends, spis = (esp.NEAR[outer], esp.FAR[outer]), (spi(side, number), spi(1 - side, number))
        for family in 4, 6:
            networks = {
                "src": network(side, number, family),
                "dst": network(1 - side, number, family),
            }
            top += esp.protect(**networks, out_spi=spis[0], in_spi=spis[1])
        follows = {"follows_peer": True} if number == 2 else {}
        near, far, suite = ends[side], ends[1 - side], esp.SUITES[suite]
        top += esp.sa(site, spis[0], near, far, suite, **options, **follows)
        top += esp.sa(site, spis[1], far, near, suite, **options, replay_window=64)
    # The harness takes the sites' whole networks for protected; unmatched link control would pass.
    for sites in "10.0.0.0/8", "fd00::/16":
        top += esp.table("policy", src=sites, dst=sites, action="discard")
    inside = f"10.{side + 1}.0.0/16", f"fd00:{side + 1}::/32", *POOLS.values()
    for port, prefixes in {"inside": inside, "outside": ("128.0.0.0/1", "::/0")}.items():
        for prefix in prefixes if routed else ():
            top += esp.table("route", prefix=prefix, port=port, next_hop="02:00:00:00:00:09")
    site.configure(top=top, keys={"rotation": "hard-cut"})


FEEDS = [
    {"alpha": 1, "user_agent": "alpha"},
    {"alpha": 10000, "lengths": "fitted", "rotate": "1h"},
    {"alpha": 2, "servers": "alpha", "count_by": "domain", "macs": "keep", "vlans": "keep"},
    {"alpha": 2, "payload": "keep", "names": ["dns", "http"], "macs": "timestamp"},
]


def _random_pools(site: Site, number: int) -> None:
    keys = {"rotation": "pinned" if number & 1 else "hard-cut"}
    site.configure(
        *RANDOM_POOLS[number], keys=keys, top=f"{random_traffic.LISTS}[pins]\nflows = 64"
    )


def _feeds(site: Site, **options: object) -> None:
    site.write_key("feed.key", bytes(range(50, 82)))
    common = {"clients": CLIENTS, "key_file": "feed.key", "memory": "1MB", "delegation": 124}
    feeds = "".join(esp.table("feed", output=output, **common, **options) for output in "ab")
    site.config.write_text(mirrors.NAMED + feeds)


_LISPP = [partial(_pools, **options) for options in POOL_OPTIONS]
RANDOM_POOLS = [random_traffic.random_pools(random.Random(seed)) for seed in range(8)]
_PATHS = [partial(_random_pools, number=number) for number in range(len(RANDOM_POOLS))]
_ESP = [partial(_gateway, side=side, routed=routed) for routed in (0, 1) for side in (0, 1)]
_IBF = [partial(ibf.configure, **table) for table in FORWARDERS]
_FEEDS = [partial(_feeds, **options) for options in FEEDS]
# Each of these configures a site.
DEVICES = {
    "lispp": _LISPP,
    "paths": _PATHS,
    "esp": _ESP,
    "ibf": _IBF,
    "capture": [_LISPP[0], _ESP[0], _ESP[2], _IBF[1]],
}
_MONITORS = {"feeds": _FEEDS, "capture": _FEEDS[:1]}


@contextmanager
def temporary_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as directory:
        yield Site(Path(directory))


def write_snapshots(target: str, folder: Path) -> None:
    for kind, choices, make in ("device", DEVICES, _device), ("feeds", _MONITORS, _settings):
        for number, configure in enumerate(choices.get(target, ())):
            with temporary_site() as site:
                configure(site)
                (folder / f"{kind}-{number}").write_bytes(make(site))
