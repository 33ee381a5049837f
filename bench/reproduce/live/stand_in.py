"""The software NIC in a card's place: a device between two ports, and nothing more."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bench.measure import CORE, UnavailableError
from testbed.box import Box
from testbed.namespace import Namespace
from wireveil.device.nic.process import PROGRAM

INTERFACES = ("to-inside", "to-outside")
_SIDES = ("inside", "outside")
_RING_SIZE = 2048  # As on a NIC.


def shared_memory_links(directory: Path, name: str) -> tuple[list[str], list[str]]:
    """The sender's ports, which must be opened first, and the device's.

    They are vhost-user. On a veth the kernel's work would hide the cipher's.
    """
    paths = list(enumerate(directory / f"{name}-{side}" for side in _SIDES))
    return (
        [f"net_vhost{n},iface={path}" for n, path in paths],
        [f"net_virtio_user{n},path={path},queue_size={_RING_SIZE}" for n, path in paths],
    )


def start_box(namespace: Namespace, config: Path, ports: Sequence[str] = _SIDES) -> Box:
    if not PROGRAM.exists():
        raise UnavailableError("it needs the software NIC; install libdpdk-dev and run make")
    return Box(namespace, config, "--cores", CORE, inside=ports[0], outside=ports[1])


def start_stand_in(stack: ExitStack, config: Path) -> Box:
    """On veth pairs. Moves this thread to where INTERFACES are, until the stack closes."""
    lab, wire = (stack.enter_context(Namespace(role)) for role in ("lab", "wire"))
    wire.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
    for name, port in zip(INTERFACES, _SIDES, strict=True):
        lab.ip(
            f"link add {name} type veth peer name {port} netns {wire.name}", f"link set {name} up"
        )
    box = start_box(wire, config)
    stack.enter_context(lab.entered())
    return box
