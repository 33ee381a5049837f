"""Makes the guest's disk. It is done on the host, since emulation would take an hour over it."""

import hashlib
import re
import shlex
import shutil
import subprocess
from pathlib import Path

# Where the guest sees the folder that the host shares.
SHARED = Path("/mnt")

_PACKAGES = """
    linux-image-amd64 initramfs-tools zstd systemd-sysv udev dbus kmod
    driverctl procps ethtool iputils-ping curl man-db bash-completion
"""
# The drivers of the emulated NICs. The rest of librte-meta-net would only be slow to load.
_DRIVERS = ("librte-net-e1000-", "librte-net-virtio")
_FILES = {
    "etc/initramfs-tools/conf.d/small": "MODULES=list\n",
    "etc/initramfs-tools/modules": "virtio_pci\nvirtio_blk\next4\n9p\n9pnet_virtio\n",
    "etc/dpkg/dpkg.cfg.d/quick": "force-unsafe-io\n",
    "etc/hostname": "guest\n",
    "etc/fstab": f"host {SHARED} 9p trans=virtio,ro,msize=512000\n",
    "etc/systemd/system/guest.service": f"""
[Unit]
RequiresMountsFor={SHARED}
[Service]
WorkingDirectory={SHARED}
# DPDK polls, and would take half of the one core.
CPUWeight=500
ExecStartPre=udevadm wait /dev/hvc0
ExecStart=/usr/bin/python3 -IS guest.py /dev/hvc0
[Install]
WantedBy=multi-user.target
""",
}
_LAST_STEPS = """
    systemctl enable guest
    systemctl mask serial-getty@.service getty@.service timers.target e2scrub_reap.service
    rm -f /var/lib/man-db/auto-update
"""


def _dependencies(package: Path) -> list[str]:
    field = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    names = sorted({entry.split()[0] for entry in field.split(",")})
    abi = re.findall(r"librte-eal(\d+)", field)[0]
    return names + [driver + abi for driver in _DRIVERS]


def _installed(status: Path) -> set[str]:
    return set(re.findall(r"^Package: (.*)", status.read_text(), re.M))


def prepared_image(package: Path, cache: Path) -> Path:
    """A folder with `vmlinuz`, `initrd.img` and `disk`, which has all that the package needs.

    It is the host's release of Debian, since the package was built for that.
    """
    release = re.findall(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[0]
    packages = _PACKAGES.split() + _dependencies(package)
    recipe = repr((release, _FILES, _LAST_STEPS))
    folder = cache / hashlib.sha256(recipe.encode()).hexdigest()[:16]
    if (folder / "disk").exists() and set(packages) <= _installed(folder / "status"):
        return folder
    shutil.rmtree(cache, ignore_errors=True)
    files, root = folder / "files", folder / "root"
    for name, text in _FILES.items():
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        (files / name).write_text(text)
    options = [
        "--quiet",
        "--variant=apt",
        f"--include={','.join(packages)}",
        *(
            f"--dpkgopt=path-exclude=/{path}/*"
            for path in ("usr/share/locale", "lib/modules/*/sound", "lib/modules/*/gpu")
        ),
        f'--essential-hook=cp -r {shlex.quote(str(files))}/etc "$1"',
        f'--customize-hook=chroot "$1" sh -ec {shlex.quote(_LAST_STEPS)}',
    ]
    subprocess.run(["mmdebstrap", *options, release, root], check=True)
    for name in ("vmlinuz", "initrd.img", "var/lib/dpkg/status"):
        shutil.copy(root / name, folder)
    subprocess.run(["mke2fs", "-qt", "ext4", "-d", root, folder / "draft", "3G"], check=True)
    (folder / "draft").rename(folder / "disk")
    shutil.rmtree(root)
    return folder
