"""Takes af_xdp's program off an interface, which the confined DPDK program may no longer do."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress

from pyroute2 import IPRoute, NetlinkError

# Otherwise libxdp pins a dispatcher in /sys/fs/bpf, which would outlast the detaching.
ENVIRONMENT = {"LIBXDP_SKIP_DISPATCHER": "1"}
# The kernel's words, which libbpf prints.
UNSUPPORTED = "driver does not support XDP"

_FLAGS_OF_MODE = {"xdp": 4, "xdpgeneric": 2}


def detach(devices: Iterable[str]) -> None:
    """Of these DPDK device strings, only af_xdp's count."""
    for name in set(re.findall(r"^net_af_xdp.*?,iface=([^,\n]+)", "\n".join(devices), re.M)):
        # The interface may have gone.
        with suppress(OSError, NetlinkError), IPRoute() as route:
            (link,) = route.get_links(socket.if_nametoindex(name))
            if flags := _FLAGS_OF_MODE.get(link.get(("IFLA_XDP", "IFLA_XDP_ATTACHED"))):
                nothing = [("IFLA_XDP_FD", -1), ("IFLA_XDP_FLAGS", flags)]
                route.link("set", index=link["index"], xdp={"attrs": nothing})
