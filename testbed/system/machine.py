"""Debian under systemd, in qemu. It needs no KVM, and forgets what it writes to its disk."""

import shutil
from pathlib import Path

from testbed.guest_line import GUEST_PROGRAM, Guest
from testbed.namespace import Namespace

# Each side's NIC. DPDK drives an Intel 82574L with chained buffers; virtio is what clouds have.
PCI = {"inside": "0000:00:10.0", "outside": "0000:00:11.0"}
_MODELS = {
    "inside": "e1000e",
    # Not a longer ring: behind an IOMMU, qemu 7.2 miswrites an entry that crosses a page.
    "outside": "virtio-net-pci,disable-legacy=on,iommu_platform=on",
}
# Emulation is tens of times slower than the host, which may be busy too.
PATIENCE = 900
# With these, Linux would copy memory a byte at a time, and walk five levels of page tables.
_CPU = "max,erms=off,fsrm=off,la57=off"
_KERNEL = (
    "root=/dev/vda rw console=ttyS0 quiet panic=-1 intel_iommu=on iommu=pt "
    "mitigations=off cryptomgr.notests no_timer_check tsc=reliable init_on_alloc=0 "
    f"systemd.default_timeout_start_sec={PATIENCE}"
)


class Machine(Guest):
    """Its eth1 and eth2 are cabled to `inside` and `outside` in `wire`. It has no other network."""

    def __init__(self, wire: Namespace, image: Path, mtu: int) -> None:
        super().__init__(wire)
        shutil.copy(GUEST_PROGRAM, self.directory)
        self.directory.chmod(0o755)
        options = [
            *("-accel", "tcg", "-machine", "q35", "-cpu", _CPU, "-smp", "1", "-m", "3G"),
            *("-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *("-device", "intel-iommu,intremap=on,caching-mode=on"),
            *("-kernel", f"{image}/vmlinuz", "-initrd", f"{image}/initrd.img", "-append", _KERNEL),
            *("-drive", f"file={image}/disk,format=raw,if=virtio,snapshot=on"),
            *("-virtfs", f"local,path={self.directory},mount_tag=host,security_model=none"),
            *("-device", "virtio-serial-pci", "-device", "virtconsole,chardev=line"),
        ]
        for side, address in PCI.items():
            self.add_tap(f"{side}-t", side, mtu)
            options += [
                *("-netdev", f"tap,id={side},ifname={side}-t,script=no,downscript=no,vnet_hdr=off"),
                *("-device", f"{_MODELS[side]},netdev={side},addr={address[-4:]},romfile="),
            ]
        self.boot(
            lambda line: ["qemu-system-x86_64", *options, "-chardev", f"socket,id=line,fd={line}"],
            PATIENCE,
        )
        self.shell(f"""
            udevadm settle --timeout={PATIENCE}
            # An idle forwarder's short naps would take most of the one emulated core.
            mkdir /etc/systemd/system/service.d
            printf '[Service]\\nTimerSlackNSec=10ms\\n' >/etc/systemd/system/service.d/slack.conf
        """)
        # As the manual calls them.
        self.ip("link set enp0s16 name eth1", "link set enp0s17 name eth2")

    def shell(self, script: str, *, check: bool = True) -> str:
        """As root. Returns both outputs, and fails at the first command that does."""
        return self.run(
            "bash", "-ec", f"exec 2>&1; cd /root\n{script}", check=check, timeout=PATIENCE
        )
