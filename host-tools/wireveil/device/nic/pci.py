"""What the kernel says of a PCI device."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from wireveil.common.errors import InputError

SYSFS = Path("/sys")

_NAME = re.compile(r"([0-9a-f]{4,8}:)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])(_port[0-9]+)?")
_UIO_DRIVERS = ("uio_pci_generic", "igb_uio")
_USER_SPACE_DRIVERS = ("vfio-pci", *_UIO_DRIVERS, "mlx4_core", "mlx5_core")


def _node_of(device: Path) -> int | None:
    """None for a virtual device, or on a machine without NUMA."""
    path = device / "numa_node"
    node = int(path.read_text()) if path.exists() else -1
    return node if node >= 0 else None


def interface_node(name: str) -> int | None:
    return _node_of(SYSFS / "class/net" / name / "device")


class Function(NamedTuple):
    address: str
    port_name: str  # DPDK's: the address, with `_portN` if the function has several ports

    @classmethod
    def named(cls, device: str) -> Self | None:
        """From a device string, if that starts with a PCI address."""
        if not (parts := _NAME.fullmatch(device.partition(",")[0].lower())):
            return None
        address = (parts[1] or "0000:") + parts[2]
        return cls(address, address + (parts[3] or ""))

    @property
    def _path(self) -> Path:
        return SYSFS / "bus/pci/devices" / self.address

    @property
    def _driver(self) -> str:
        return (self._path / "driver").resolve().name

    @property
    def node(self) -> int | None:
        return _node_of(self._path)

    @property
    def interfaces(self) -> tuple[str, ...]:
        """A Mellanox NIC keeps these while DPDK uses it."""
        return tuple(sorted(path.name for path in self._path.glob("net/*")))

    @property
    def needs_hugepages(self) -> bool:
        """Without an IOMMU it is given physical addresses, and only hugepages keep theirs."""
        group = self._path / "iommu_group"
        if self._driver == "vfio-pci":
            name = group / "name"
            return name.exists() and name.read_text().strip() == "vfio-noiommu"
        return self._driver in _UIO_DRIVERS

    def check_bound(self) -> None:
        if not self._path.exists():
            raise InputError(f"there is no PCI device {self.address}; `lspci -D` lists them")
        if self._driver not in _USER_SPACE_DRIVERS:
            raise InputError(
                f"{self.address} is not bound for DPDK; run "
                f"`dpdk-devbind.py -b vfio-pci {self.address}`, or give its interface's name"
            )
