"""Interfaces that are borrowed into namespaces, where nothing else can reach or hear them."""

import json
import os
import subprocess
from contextlib import ExitStack
from ipaddress import ip_network
from typing import Any

from testbed.namespace import Namespace
from wireveil.common.errors import InputError
from wireveil.device.nic import pci

POOLS = {4: "198.51.100.0/24", 6: "2001:db8:1:7::/64"}
# The link's own addresses are in no pool, so the client's is also the untranslated source.
BYSTANDER = {4: "192.0.2.1", 6: "2001:db8:f::1"}
FAR = {4: "192.0.2.2", 6: "2001:db8:f::2"}
LINK = {4: ip_network("192.0.2.0/28"), 6: ip_network("2001:db8:f::/64")}


def _ip(*arguments: str) -> Any:
    done = subprocess.run(["ip", "-json", *arguments], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"ip {' '.join(arguments)}: {done.stderr.strip()}")
    return json.loads(done.stdout or "[]")


def interface_problem(name: str) -> str:
    """Why it may not be borrowed: an interface loses its addresses and routes when it moves."""
    try:
        links = _ip("address", "show")
    except FileNotFoundError:
        return "--inside and --outside need the ip command, from iproute2"
    link = next((link for link in links if link["ifname"] == name), None)
    if link is None or link["link_type"] != "ether":
        return f"there is no Ethernet interface {name}"
    # A veth's link is its peer, and names it back.
    uppers = [
        other["ifname"]
        for other in links
        if other.get("link") == name and other["ifname"] != link.get("link")
    ]
    addresses = [
        address["local"]
        for address in link["addr_info"]
        if address["scope"] != "link" or address["family"] == "inet"
    ]
    routes = [
        route
        for family in ("-4", "-6")
        for route in _ip(family, "route", "show", "table", "all", "dev", name)
        if route.get("protocol") != "kernel"
    ]
    uses = [*addresses, *uppers, *(f"a route to {route['dst']}" for route in routes)]
    if "master" in link:
        uses.append(link["master"])
    return f"{name} is in use ({', '.join(uses)}); choose an interface that is not" if uses else ""


def is_dpdk_port(name: str) -> bool:
    """A PCI address or a device string, which is no interface of the kernel's."""
    return bool(pci.Function.named(name)) or (name.startswith("net_") and "," in name)


def port_problem(name: str) -> str:
    """Why the tests may not send on it."""
    if function := pci.Function.named(name):
        try:
            function.check_bound()
        except InputError as error:
            return str(error)
        return next(filter(None, map(interface_problem, function.interfaces)), "")
    return "" if is_dpdk_port(name) else interface_problem(name)


def borrow(stack: ExitStack, namespace: Namespace, interface: str) -> None:
    """Closing the stack gives it back as it was."""
    (link,) = _ip("link", "show", "dev", interface)
    _ip("link", "set", "dev", interface, "netns", namespace.name)
    stack.callback(_ip, "link", "set", "dev", interface, "up" if "UP" in link["flags"] else "down")
    stack.callback(namespace.ip, f"link set dev {interface} mtu {link['mtu']} netns {os.getpid()}")
    namespace.ip(f"link set dev {interface} mtu 1500 up")
