"""The cores, memory and devices that a DPDK program is started with."""

import logging
import os
from collections.abc import Sequence

from wireveil.common.errors import InputError
from wireveil.device.nic import pci
from wireveil.device.nic.ports import Port

_log = logging.getLogger(__name__)

_MAX_WORKERS = 64
# These follow firmware/dpdk/buffers.c: a queue's rings and cache, and a buffer's own headers.
_BUFFERS_PER_QUEUE = 3 * 2048 + 512
_BUFFER_OVERHEAD = 512


def _is_near(core: int, ports: Sequence[Port]) -> bool:
    nodes = {port.node for port in ports} - {None}
    cpu = pci.SYSFS / f"devices/system/cpu/cpu{core}"
    return not nodes or any((cpu / f"node{node}").exists() for node in nodes)


def choose_cores(wanted: list[int] | None, ports: Sequence[Port]) -> list[int]:
    """By default the highest, on the ports' own NUMA nodes first."""
    available = sorted(os.sched_getaffinity(0), reverse=True)
    near = [core for core in available if _is_near(core, ports)]
    far = [core for core in available if core not in near]
    if wanted is None:
        queues = [port.choices[0].queues for port in ports if port.choices[0].queues]
        # If no port fixes the number of queues, leave one core of the machine free.
        count = min(queues or [max(1, min(len(near or far), len(available) - 1))])
        return [*near, *far][:count][:_MAX_WORKERS]
    if missing := set(wanted) - set(available):
        raise InputError(f"--cores: this process may not run on core {min(missing)}")
    if distant := set(wanted) & set(far):
        _log.warning("warning: core %d is not on the ports' NUMA node, so is slower", min(distant))
    return wanted[:_MAX_WORKERS]


def _free_huge_megabytes(node: int | None) -> int:
    home = pci.SYSFS / ("kernel/mm" if node is None else f"devices/system/node/node{node}")
    return sum(
        int(path.read_text()) * int(path.parent.name[len("hugepages-") : -len("kB")]) >> 10
        for path in home.glob("hugepages/hugepages-*kB/free_hugepages")
    )


def _memory_options(ports: Sequence[Port], workers: int, spare_buffers: int) -> list[str]:
    queues = sum(port.choices[0].queues or workers for port in ports)
    buffers = queues * (_BUFFERS_PER_QUEUE + spare_buffers)
    mtu = max(port.mtu for port in ports)
    functions = {f: port.node for port in ports if (f := _function_of(port))}
    if not functions:
        # DPDK keeps a buffer within a page, or whole pages. Untouched ones cost nothing.
        megabytes = 128 + (2 * buffers * 4096 * (1 + (mtu + 2048) // 4096) >> 20)
        return ["--no-huge", "--no-shconf", "-m", str(megabytes)]
    # For the drivers, their descriptors, and each pool's ring and caches.
    own = 48 + 2 * workers + queues // 4
    room = max(2048, -(-(mtu + 128) // 1024) * 1024)
    needed = own + (buffers * (room + _BUFFER_OVERHEAD) >> 20)
    short = [node for node in functions.values() if _free_huge_megabytes(node) < needed]
    if not short:
        return ["--in-memory"]
    for function in functions:
        if function.needs_hugepages:
            where = "" if short[0] is None else f" on NUMA node {short[0]}"
            raise InputError(
                f"{function.address} has no IOMMU, so it needs {needed} MB of hugepages{where}, "
                f"and {_free_huge_megabytes(short[0])} are free; reserve them with "
                "`sysctl vm.nr_hugepages=N` (2 MB each), or use vfio-pci with an IOMMU"
            )
    # The buffers lie outside this. Each 4 KiB of it may take one of vfio's 65,535 mappings.
    return ["--no-huge", "--no-shconf", "-m", str(own)]


def _function_of(port: Port) -> pci.Function | None:
    return pci.Function.named(port.choices[0].device)


def _device_options(ports: Sequence[Port]) -> list[str]:
    """Names each PCI function once, however many of its ports are used."""
    allowed: dict[str, str] = {}
    for port in ports:
        if function := _function_of(port):
            arguments = port.choices[0].device.removeprefix(function.port_name)
            allowed[function.address] = arguments or allowed.get(function.address, "")
    return [word for pair in allowed.items() for word in ("-a", "".join(pair))] or ["--no-pci"]


def eal_options(ports: Sequence[Port], cores: Sequence[int], spare_buffers: int = 0) -> list[str]:
    """`spare_buffers` are for each queue, beyond what its rings hold."""
    anywhere = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    lcores = [f"0@({anywhere})", *(f"{n}@{core}" for n, core in enumerate(cores, 1))]
    return [
        *("--lcores", ",".join(lcores), "--no-telemetry", "--log-level", "*:warning"),
        *_device_options(ports),
        *_memory_options(ports, len(cores), spare_buffers),
    ]
