"""Nodes and a controller, driven as their user would, and two networks for them."""

import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from testbed.box import Box, Service, wait_until, wireveil
from testbed.namespace import Argument, Namespace, cable
from wireveil.esp.control.admin import request

ENDPOINTS = {
    "west": {4: "192.0.2.1", 6: "2001:db8:f::1"},
    "east": {4: "192.0.2.2", 6: "2001:db8:f::2"},
}
NETWORKS = {"west": ["10.1.0.0/24", "fd00:1::/64"], "east": ["10.2.0.0/24", "fd00:2::/64"]}
HOSTS = {"west": {4: "10.1.0.1", 6: "fd00:1::1"}, "east": {4: "10.2.0.1", 6: "fd00:2::1"}}
# Each in a namespace of our own, where no port is taken.
NODES = {"west": "127.0.0.1:9559", "east": "127.0.0.2:9559"}


def make_certificates(directory: Path) -> None:
    holders = "--controller main --node west --node east --host alice --host bob"
    wireveil("certs", "--folder", directory / "pki", *holders.split())


def site(name: str, family: int = 4, **more: Any) -> dict[str, Any]:
    """An end of a profile."""
    return {"node": name, "endpoint": ENDPOINTS[name][family], "networks": NETWORKS[name], **more}


def _lines(table: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())


def write_profile(
    path: Path, left: Mapping[str, Any], right: Mapping[str, Any], **top: Any
) -> Path:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"{_lines(top)}[left]\n{_lines(left)}[right]\n{_lines(right)}")
    return path


def start_node(
    namespace: Namespace, directory: Path, name: str, *options: Argument, more: str = ""
) -> Box:
    """`more` is further tables of its configuration."""
    config = directory / f"{name}.toml"
    settings = {"certificate": f"pki/{name}.pem", "listen": NODES[name]}
    config.write_text(f"[p4runtime]\n{_lines(settings)}{more}")
    return Box(namespace, config, *options, inside=f"{name}-in", outside=f"{name}-out")


def start_both_nodes(namespace: Namespace, directory: Path, *options: Argument) -> list[Box]:
    with ThreadPoolExecutor() as threads:
        return list(
            threads.map(lambda name: start_node(namespace, directory, name, *options), NODES)
        )


def controller_config(
    directory: Path, nodes: Mapping[str, str], name: str = "main", **settings: Any
) -> Path:
    """`name` is its certificate's, and `settings` are further keys of [controller]."""
    settings = {"certificate": f"pki/{name}.pem", "listen": "127.0.0.1:0"} | settings
    path = directory / ("controller.toml" if name == "main" else f"{name}.toml")
    path.write_text(f"[controller]\n{_lines(settings)}[controller.nodes]\n{_lines(nodes)}")
    return path


class Controller(Service):
    def __init__(
        self,
        namespace: Namespace | None,
        directory: Path,
        *options: Argument,
        nodes: Mapping[str, str] = NODES,
        **settings: Any,
    ) -> None:
        config = controller_config(directory, nodes, **settings)
        super().__init__(namespace, "controller", config, *options)

    @property
    def address(self) -> str:
        return str(re.findall(r"agents reach it on (\S+)", self.log)[-1])

    def leads(self) -> bool:
        return self.log.count(" leads in term ") > self.log.count("no longer leads; tunnels stay")

    def tunnels(self, *names: str) -> dict[str, dict[str, Any]]:
        return {each["name"]: each for each in request(self.config, "list", names=names)["tunnels"]}

    def wait_for(self, name: str, state: str = "up") -> None:
        try:
            wait_until(
                lambda: self.tunnels(name)[name]["state"].startswith(state), f"it was {state}"
            )
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.log}") from None


class Sites(ExitStack):
    """`wire` holds both nodes and the controller. Each site is one host, which is its own router.

    west -- (wire) -- internet -- (wire) -- east
    """

    def __init__(self) -> None:
        super().__init__()
        with ExitStack() as stack:
            self.wire, self.internet, *hosts = (
                stack.enter_context(Namespace(role)) for role in ("wire", "internet", *HOSTS)
            )
            self.hosts = dict(zip(HOSTS, hosts, strict=True))
            self.wire.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
            for namespace in (self.internet, *hosts):
                namespace.sysctl(
                    {"net.ipv6.conf.default.accept_dad": 0, "net.ipv4.conf.all.arp_announce": 2}
                )
            self.internet.ip("link add switch up type bridge mcast_snooping 0")
            for name, other in (("west", "east"), ("east", "west")):
                cable(self.hosts[name], "uplink", self.wire, f"{name}-in")
                cable(self.internet, name, self.wire, f"{name}-out")
                self.internet.ip(f"link set {name} master switch")
                for family, length in ((4, 28), (6, 64)):
                    host = HOSTS[name][family]
                    self.hosts[name].ip(
                        f"address add {ENDPOINTS[name][family]}/{length} dev uplink",
                        f"address add {host} dev lo",
                        f"route add default via {ENDPOINTS[other][family]} src {host}",
                    )
            self.push(stack.pop_all())
