"""Undoes what af_xdp does to an interface, which the confined DPDK program may no longer do."""

import re
import socket
import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from pyroute2 import IPRoute, NetlinkError

# Otherwise libxdp pins a dispatcher in /sys/fs/bpf, which would outlast the detaching.
ENVIRONMENT = {"LIBXDP_SKIP_DISPATCHER": "1"}
# The kernel's words, which libbpf prints.
UNSUPPORTED = "driver does not support XDP"

_FLAGS_OF_MODE = {"xdp": 4, "xdpgeneric": 2}
_IFF_PROMISC, _SOL_PACKET, _PACKET_ADD_MEMBERSHIP, _PACKET_MR_PROMISC = 0x100, 263, 1, 1
_MEMBERSHIP = struct.Struct("iH10x")


def _interfaces(devices: Iterable[str], drivers: str) -> set[str]:
    """Those that the DPDK device strings of these drivers name."""
    return set(re.findall(rf"^net_(?:{drivers}).*?,iface=([^,\n]+)", "\n".join(devices), re.M))


@contextmanager
def borrowing_promiscuity(devices: Iterable[str], until: ExitStack) -> Iterator[None]:
    """For while the ports open. These drivers set an interface's own flag, which outlasts them.

    So the flag is put back, and a socket holds the mode, as libpcap's does. The kernel then ends
    the mode even after SIGKILL.
    """
    if not (names := _interfaces(devices, "af_xdp|af_packet")):
        yield
        return
    with IPRoute() as route, ExitStack() as flags:

        def put_back(index: int, flag: int) -> None:
            with suppress(NetlinkError):
                route.link("set", index=index, flags=flag, change=_IFF_PROMISC)

        # If it lacks the right, or an interface has gone, DPDK will say so.
        with suppress(OSError, NetlinkError):
            holder = until.enter_context(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
            for index in map(socket.if_nametoindex, names):
                membership = _MEMBERSHIP.pack(index, _PACKET_MR_PROMISC)
                holder.setsockopt(_SOL_PACKET, _PACKET_ADD_MEMBERSHIP, membership)
                flags.callback(put_back, index, route.get_links(index)[0]["flags"] & _IFF_PROMISC)
        yield


def detach(devices: Iterable[str]) -> None:
    """Takes af_xdp's program off its interfaces."""
    for name in _interfaces(devices, "af_xdp"):
        # The interface may have gone.
        with suppress(OSError, NetlinkError), IPRoute() as route:
            (link,) = route.get_links(socket.if_nametoindex(name))
            if flags := _FLAGS_OF_MODE.get(link.get(("IFLA_XDP", "IFLA_XDP_ATTACHED"))):
                nothing = [("IFLA_XDP_FD", -1), ("IFLA_XDP_FLAGS", flags)]
                route.link("set", index=link["index"], xdp={"attrs": nothing})
