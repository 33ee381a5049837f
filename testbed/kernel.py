"""A real Linux kernel with ESP, whatever the host's has: Debian's user-mode-linux.

It needs no KVM and no disk image. The guest sees the host's files read-only, with a /run of its
own, so it runs the host's programs. It may cache a file, so write each before the guest reads it.
"""

import itertools
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from testbed.guest_line import GUEST_PROGRAM, Guest, GuestProcess
from testbed.namespace import Argument, Namespace

INTERFACE = "vec0"

_MODULES = Path("/usr/lib/uml/modules")
_XSTATE_FIX = Path(__file__).with_name("uml_xstate.c")
_BOOT_SECONDS = 90
_serial = itertools.count()

# Left to load modules by itself, the kernel would spend seconds on names that do not exist.
_INIT = """#!/bin/sh -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 TMPDIR=/run
mount -n -t proc proc /proc
mount -n -t sysfs sysfs /sys
mount -n -t tmpfs -o mode=755 tmpfs /run
echo >/proc/sys/kernel/modprobe
modprobe -d {directory} -a ipv6 xfrm_user esp4 esp6 \\
    hmac sha512_generic drbg ctr ghash-generic gcm seqiv echainiv authenc authencesn crypto_null
echo 0 >/proc/sys/net/ipv6/conf/{interface}/accept_dad
ip link set lo up
ip link set {interface} address {mac} up
cd {directory}
exec {python} -IS {guest} /dev/tty1
"""


def can_boot_kernel() -> bool:
    return bool(shutil.which("linux.uml")) and all(
        Path(path).exists() for path in ("/sbin/modprobe", "/dev/net/tun")
    )


class Kernel(Guest):
    """Boots a guest whose one interface, INTERFACE, is up and has no address.

    The cable's other end is the tap device `tap` in `namespace`; with `bridge`, it is joined to
    that interface there.
    """

    def __init__(self, namespace: Namespace, tap: str = "guest", bridge: str | None = None) -> None:
        super().__init__(namespace)
        self.mac = f"02:77:76:00:00:{next(_serial) % 256:02x}"
        self.add_tap(tap, bridge)
        directory = self.directory
        (directory / "lib").mkdir()
        (directory / "lib/modules").symlink_to(_MODULES)
        paths = {"directory": directory, "python": sys.executable, "guest": GUEST_PROGRAM}
        words = {name: shlex.quote(str(path)) for name, path in paths.items()}
        (directory / "init").write_text(_INIT.format(interface=INTERFACE, mac=self.mac, **words))
        (directory / "init").chmod(0o700)
        arguments = (
            f"mem=384M rootfstype=hostfs ro init={directory}/init uml_dir={directory} quiet "
            f"con=null con0=null,fd:1 {INTERFACE}:transport=tap,ifname={tap}"
        )
        fix = directory / "xstate.so"
        subprocess.run(["cc", "-shared", "-fPIC", _XSTATE_FIX, "-o", fix], check=True)
        command = ["env", f"LD_PRELOAD={fix}", "linux.uml", *arguments.split()]
        self.boot(lambda line: [*command, f"con1=fd:{line}"], _BOOT_SECONDS)

    def python(self, source: str, *arguments: Argument) -> GuestProcess:
        """Starts a script that needs only the standard library."""
        return self.start(sys.executable, "-ISuc", source, *arguments)

    def xfrm_errors(self) -> dict[str, int]:
        """Those of the kernel's IPsec error counters that have moved."""
        counters = map(str.split, self.run("cat", "/proc/net/xfrm_stat").splitlines())
        return {name: int(count) for name, count in counters if int(count)}
