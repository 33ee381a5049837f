"""Turns what the user calls a port into the DPDK devices that could serve it."""

import logging
import socket
from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

from pyroute2 import IPRoute, NetlinkError
from pyroute2.ethtool.ioctl import IoctlEthtool

from wireveil.common.errors import InputError, WireveilError
from wireveil.device.nic import offloads, pci

_log = logging.getLogger(__name__)

_ETHERNET, _IFF_UP = 1, 1
# An AF_XDP frame and its buffer's headers must fit in one page.
_AF_XDP_MAX_MTU = 3000
_MAX_MTU = 16000


class Choice(NamedTuple):
    device: str  # a DPDK device string, or one on each line
    queues: int | None  # None: as many as there are workers, if the driver can
    drawback: str = ""


class Port(NamedTuple):
    name: str
    choices: list[Choice]  # the best first
    mtu: int
    is_pci: bool = False
    interface: int | None = None  # its index, if DPDK reaches it through the kernel
    kernel_names: tuple[str, ...] = ()  # the interfaces that get its frames when DPDK does not
    node: int | None = None  # its NUMA node


def prepare_port(
    name: str,
    number: int,
    default_mtu: int,
    undo: ExitStack,
    *,
    bring_up: bool = True,
    has_vlans: bool = False,
) -> Port:
    """`undo` takes back what this changes on an interface, though it stays up."""
    with suppress(OSError):
        index = socket.if_nametoindex(name)
        try:
            port = _prepare_interface(name, index, number, undo, bring_up, has_vlans)
        except (NetlinkError, *offloads.ETHTOOL_ERRORS) as error:
            raise WireveilError(f"cannot set up {name} ({error}); run as root") from None
        return port._replace(interface=index, kernel_names=(name,), node=pci.interface_node(name))
    device, comma, arguments = name.partition(",")
    if function := pci.Function.named(device):
        return _prepare_pci(name, function, comma + arguments, default_mtu)
    if not name.startswith(("net_", "eth_")):
        known = ", ".join(interface for _, interface in socket.if_nameindex())
        raise InputError(
            f"{name} is not an interface ({known}), a PCI address, "
            "or a DPDK device string such as net_af_xdp0,iface=eth0"
        )
    if "af_packet" in device:
        _log.warning("warning: DPDK's af_packet driver loses IPv4 fragments")
    return Port(name, [Choice(name, None)], default_mtu)


def sharing_buffers(ports: list[Port], pairs: list[tuple[int, int]]) -> list[Port]:
    """All have buffers of one size, and af_xdp's would split another pair's jumbo frames."""
    mtu = max(min(ports[number].mtu for number in pair) for pair in pairs)
    drawback = f"af_xdp cannot share buffers with a pair whose MTU is {mtu}"
    return [
        port._replace(choices=[port.choices[-1]._replace(drawback=drawback)])
        if mtu > _AF_XDP_MAX_MTU and len(port.choices) > 1
        else port
        for port in ports
    ]


def _prepare_pci(name: str, function: pci.Function, arguments: str, mtu: int) -> Port:
    function.check_bound()
    for interface in function.interfaces:
        if (pci.SYSFS / "class/net" / interface / "master").exists():
            raise _enslaved(interface)
    choice = Choice(function.port_name + arguments, None)
    return Port(
        name, [choice], mtu, is_pci=True, kernel_names=function.interfaces, node=function.node
    )


def _enslaved(name: str) -> InputError:
    return InputError(
        f"{name} is part of a bridge or bond, which would pass real addresses around "
        f"wireveil; free it with `ip link set {name} nomaster`"
    )


def _prepare_interface(
    name: str, index: int, number: int, undo: ExitStack, bring_up: bool, has_vlans: bool
) -> Port:
    with IPRoute() as route:
        (link,) = route.get_links(index)
        has_address = any(entry["scope"] == 0 for entry in route.get_addr(index=index))
        if link["ifi_type"] != _ETHERNET:
            raise InputError(f"{name} is not an Ethernet interface")
        if link.get("master"):
            raise _enslaved(name)
        mtu = link.get("mtu")
        if mtu > _MAX_MTU:
            raise InputError(f"{name} has an MTU of {mtu}; no driver here passes over {_MAX_MTU}")
        if bring_up and not link["flags"] & _IFF_UP:
            route.link("set", index=index, state="up")
    if has_address:
        _log.warning("warning: %s has an IP address, which will stop working", name)

    tool = undo.enter_context(closing(IoctlEthtool(name)))
    offloads.turn_off(tool, name, offloads.RECEIVE_OFFLOADS, undo)
    kind = link.get(("linkinfo", "kind"))
    if is_veth := kind == "veth":
        offloads.finish_frames_at_peer(name, link.get("link"), link.get("link_netnsid"), undo)

    # Not af_packet, which loses IPv4 fragments and turns an 802.1ad tag into an 802.1Q one.
    pcap = f"net_pcap{number},rx_iface_in={name},tx_iface={name}"
    if mtu > _AF_XDP_MAX_MTU:
        return Port(name, [Choice(pcap, 1, f"af_xdp cannot carry an MTU of {mtu}")], mtu)
    # It would start, but XDP runs on the members, whose frames the bond's socket refuses.
    if kind == "bond":
        return Port(name, [Choice(pcap, 1, "af_xdp receives nothing on a bond")], mtu)
    # af_xdp would lose the outer tag. An inner one, the sender's own, would then pick the side.
    if has_vlans and offloads.strips_tags(tool):
        return Port(name, [Choice(pcap, 1, "it always strips VLAN tags")], mtu)
    # A veth has no hardware queue to poll.
    af_xdp = _af_xdp(tool, f"net_af_xdp{number}", f"iface={name}" + ",busy_budget=0" * is_veth)
    return Port(name, [af_xdp, Choice(pcap, 1, "af_xdp did not start")], mtu)


def _af_xdp(tool: IoctlEthtool, device: str, arguments: str) -> Choice:
    """On every receive queue, or the kernel would keep the packets that reach the others."""
    try:
        channels = tool.get_channels()
        combined, queues = channels.combined_count, channels.combined_count + channels.rx_count
    except offloads.ETHTOOL_ERRORS:
        combined = queues = 1
    if queues <= max(combined, 1):
        return Choice(f"{device},{arguments},queue_count={max(queues, 1)}", max(queues, 1))
    # DPDK counts only combined channels, so each of the others needs a device of its own.
    devices = (f"{device}q{queue},{arguments},start_queue={queue}" for queue in range(queues))
    return Choice("\n".join(devices), queues)
