"""The hosts, cables and routers of docs/operating/deployment.md, with that page's bird.conf.

subscribers -- access ==== east ==== edge -- server
                    `===== west ====='         and a cable from east to west, for their pins
"""

import re
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple

from testbed.box import wait_until
from testbed.namespace import Namespace, cable

POOL, SERVER = "198.51.100.0/24", "203.0.113.9"
BOXES = {"east": "10.0.0.1", "west": "10.0.0.2"}  # with each one's address on eth0
PATIENCE_SECONDS = 90

_PAGE = Path(__file__).parents[2] / "docs/operating/deployment.md"


class _Router(NamedTuple):
    port: str  # of each box
    addresses: tuple[str, str]  # toward each box
    host: str
    host_prefix: str
    host_subnet: str
    far_address: str  # one beyond the boxes
    # Where its bird.conf differs from the page's.
    changes: dict[str, str]


_ROUTERS = {
    "access": _Router(
        "eth1", ("192.0.2.1", "192.0.2.5"), "subscribers", POOL, "10.1.0", SERVER, {}
    ),
    "edge": _Router(
        *("eth2", ("192.0.2.2", "192.0.2.6"), "server", SERVER, "10.2.0", "198.51.100.7"),
        changes={
            "id 192.0.2.1": "id 192.0.2.2",
            "as 64512": "as 64513",
            f"route {POOL}": "route 0.0.0.0/0",
            "neighbor 192.0.2.2": "neighbor 192.0.2.1",
            "neighbor 192.0.2.6": "neighbor 192.0.2.5",
        },
    ),
}


def page_blocks(language: str) -> list[str]:
    """The blocks of code in the page's section on the pair."""
    section = _PAGE.read_text().partition("\n## A redundant pair\n")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


class PairNetwork(ExitStack):
    """bird runs, and no box yet. Each box's ports have that many `queues`."""

    def __init__(self, directory: Path, queues: int = 1) -> None:
        super().__init__()
        self.directory = directory
        self.hosts: dict[str, Namespace] = {}
        try:
            for role in ("subscribers", "server", *_ROUTERS, *BOXES):
                self._add_host(role)
            cable(self.hosts["east"], "eth0", self.hosts["west"], "eth0")
            for box, address in BOXES.items():
                self.hosts[box].ip(f"address add {address}/30 dev eth0")
            for name, router in _ROUTERS.items():
                self._lay_cables(self.hosts[name], router, queues)
                self._start_bird(name, router)
        except BaseException:
            self.close()
            raise

    def _add_host(self, role: str) -> None:
        host = self.hosts[role] = self.enter_context(Namespace(role))
        forwards = int(role in _ROUTERS)
        host.sysctl({"net.ipv6.conf.default.disable_ipv6": 1, "net.ipv4.ip_forward": forwards})

    def _lay_cables(self, near: Namespace, router: _Router, queues: int) -> None:
        for box, address in zip(BOXES, router.addresses, strict=True):
            cable(near, f"to-{box}", self.hosts[box], router.port, queues=queues)
            near.ip(f"address add {address}/30 dev to-{box}")
        host, prefix, subnet = self.hosts[router.host], router.host_prefix, router.host_subnet
        cable(near, "hosts", host, "uplink")
        near.ip(f"address add {subnet}.1/30 dev hosts", f"route add {prefix} via {subnet}.2")
        # Every address of the pool answers, so a misdelivered segment draws a reset.
        host.ip(
            f"address add {subnet}.2/30 dev uplink",
            f"route add local {prefix} dev lo",
            f"route add default via {subnet}.1",
        )

    def _start_bird(self, name: str, router: _Router) -> None:
        text = page_blocks("text")[-1]
        for old, new in router.changes.items():
            text = text.replace(old, new)
        path = self.directory / f"{name}.conf"
        path.write_text(text)
        self.hosts[name].start("bird", "-f", "-c", path, "-s", path.with_suffix(".ctl"))

    def _sends_through(self, box: str, router: str) -> bool:
        route = self.hosts[router].run(
            "ip", "route", "get", _ROUTERS[router].far_address, check=False
        )
        return f" dev to-{box} " in route

    def wait_for_route(self, box: str) -> None:
        for router in _ROUTERS:
            has_moved = partial(self._sends_through, box, router)
            wait_until(has_moved, f"{router} had moved to {box}", PATIENCE_SECONDS)

    def _is_redundant(self, router: str) -> bool:
        ask = partial(self.hosts[router].run, "birdc", "-s", self.directory / f"{router}.ctl")
        routes, sessions = ask("show route").count("via "), ask("show bfd sessions").count(" Up ")
        return routes == sessions == len(BOXES)

    def wait_for_both_routes(self) -> None:
        """Until each router has a route and a BFD session through each box."""
        for router in _ROUTERS:
            is_redundant = partial(self._is_redundant, router)
            wait_until(is_redundant, f"{router} had both routes", PATIENCE_SECONDS)
