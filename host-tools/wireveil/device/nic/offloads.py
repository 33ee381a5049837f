"""Turns off the offloads that would change frames on their way through."""

import logging
import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from pyroute2 import IPRoute, NetlinkError, netns
from pyroute2.ethtool.ioctl import IoctlEthtool, NoSuchDevice, NotSupportedError

_log = logging.getLogger(__name__)

ETHTOOL_ERRORS = (OSError, NoSuchDevice, NotSupportedError)

# These merge frames, or move a VLAN tag out of the frame or filter by it.
RECEIVE_OFFLOADS = (
    "rx-gro",
    "rx-gro-hw",
    "rx-lro",
    "rx-vlan-hw-parse",
    "rx-vlan-stag-hw-parse",
    "rx-vlan-filter",
    "rx-vlan-stag-filter",
)
# A veth has no hardware to do this work, so frames would arrive without it done.
_SEND_OFFLOADS = (
    "tx-checksum-ip-generic",
    "tx-checksum-sctp",
    "tx-sctp-segmentation",
    "tx-udp-segmentation",
    "tx-gso-list",
    "tx-vlan-hw-insert",
    "tx-vlan-stag-hw-insert",
)


def _set(tool: IoctlEthtool, names: Iterable[str], *, on: bool) -> list[str]:
    """Returns those that it changed."""
    features = tool.get_features()
    changed = [
        name
        for name, enabled, changeable, *_ in features
        if name in names and changeable and enabled != on
    ]
    for name in changed:
        features[name] = on
    if changed:
        tool.set_features(features)
    return changed


def strips_tags(tool: IoctlEthtool) -> bool:
    return any(name == "rx-vlan-hw-parse" and enabled for name, enabled, *_ in tool.get_features())


def turn_off(tool: IoctlEthtool, label: str, names: Iterable[str], undo: ExitStack) -> None:
    def restore() -> None:
        with suppress(*ETHTOOL_ERRORS):
            _set(tool, changed, on=True)

    if changed := _set(tool, names, on=False):
        undo.callback(restore)
        _log.info("%s: offloads off until exit: %s", label, " ".join(changed))


def _namespace_files() -> Iterator[Path]:
    yield from Path("/run/netns").glob("*")
    yield from Path("/proc").glob("[0-9]*/ns/net")


def _enter_namespace(namespace_id: int, leave: ExitStack) -> None:
    """Moves this thread into the namespace that the present one knows by that number."""
    seen = set()
    with IPRoute() as route:
        for path in _namespace_files():
            # One that is being made or deleted is a plain file, which netlink refuses.
            with suppress(OSError, NetlinkError), path.open("rb") as file:
                inode = os.fstat(file.fileno()).st_ino
                if (
                    inode not in seen
                    and route.get_netnsid(fd=file.fileno())["nsid"] == namespace_id
                ):
                    home = leave.enter_context(Path("/proc/self/ns/net").open("rb"))
                    netns.setns(file.fileno(), flags=0, fork=False)
                    leave.callback(netns.setns, home.fileno(), flags=0, fork=False)
                    return
                seen.add(inode)
    raise FileNotFoundError


def finish_frames_at_peer(
    name: str, peer_index: int, namespace_id: int | None, undo: ExitStack
) -> None:
    """Has a veth's peer compute its own checksums and segments, in whatever namespace."""
    try:
        with ExitStack() as leave:
            if namespace_id is not None:
                _enter_namespace(namespace_id, leave)
            peer = socket.if_indextoname(peer_index)
            # Its socket stays in the peer's namespace.
            tool = undo.enter_context(closing(IoctlEthtool(peer)))
        turn_off(tool, f"{name}'s peer {peer}", _SEND_OFFLOADS, undo)
    except ETHTOOL_ERRORS:
        _log.warning(
            "warning: cannot reach the other end of %s. Unless its offloads are off, TCP and UDP "
            "will fail; there, run: ethtool -K DEVICE tx off txvlan off",
            name,
        )
