"""Kernel routing and link state for a port's interface. DPDK's drivers handle neither."""

import errno
import logging
import socket
from collections.abc import Iterable
from contextlib import suppress

from pyroute2 import IPRoute, NetlinkError

from wireveil.common.errors import WireveilError
from wireveil.device.nic.ports import Port

_log = logging.getLogger(__name__)

_RTMGRP_LINK, _IFF_LOWER_UP = 1, 1 << 16
# Next after the rule for the host's own addresses.
_FENCE_PRIORITY = 1


def fence(ports: Iterable[Port]) -> None:
    """Keeps the kernel from routing what arrives on them, as it would with ip_forward=1.

    The kernel gets their frames whenever no software NIC runs, so this is never undone.
    """
    with IPRoute() as route:
        for name in (name for port in ports for name in port.kernel_names):
            for family in (socket.AF_INET, socket.AF_INET6):
                rule = {"family": family, "priority": _FENCE_PRIORITY, "iifname": name}
                try:
                    route.rule("add", action="blackhole", **rule)
                except NetlinkError as error:
                    if error.code not in (errno.EEXIST, errno.EAFNOSUPPORT):
                        _log.warning(
                            "warning: cannot keep the kernel from routing what arrives on %s (%s); "
                            "leave IP forwarding off",
                            *(name, error.args[1]),
                        )


class LinkWatch:
    """Call `check` when it is readable."""

    def __init__(self, ports: Iterable[Port]) -> None:
        self._is_up = {(port.name, port.interface): True for port in ports if port.interface}
        self._news = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
        self._news.bind((0, _RTMGRP_LINK))

    def fileno(self) -> int:
        return self._news.fileno()

    def check(self) -> None:
        """Logs each change of link. Raises if an interface has gone, since that needs a restart."""
        with suppress(OSError):
            while True:
                self._news.recv(1)
        with IPRoute() as route:
            for (name, index), was_up in self._is_up.items():
                try:
                    (link,) = route.get_links(index)
                except NetlinkError:
                    raise WireveilError(
                        f"the interface {name} has gone, and no traffic passes; "
                        "start again when it is back"
                    ) from None
                self._is_up[name, index] = is_up = bool(link["flags"] & _IFF_LOWER_UP)
                if is_up != was_up:
                    _log.warning("%s: the link is %s", name, "up again" if is_up else "down")

    def close(self) -> None:
        self._news.close()
