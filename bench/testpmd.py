"""The peer of the software NIC: DPDK's own forwarder, which does not look at packets."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from bench.measure import CORE, OTHER_CORE, UnavailableError
from testbed.box import wait_until
from testbed.namespace import Namespace, can_make_namespaces


def check_available(*tools: str) -> None:
    if not can_make_namespaces():
        raise UnavailableError("it needs the right to make network namespaces")
    if missing := [tool for tool in ("dpdk-testpmd", *tools) if not shutil.which(tool)]:
        raise UnavailableError(f"it needs {', '.join(missing)}")


class Testpmd:
    """In io mode, with bursts and rings as large as wireveil's."""

    def __init__(self, namespace: Namespace, devices: Sequence[str], log: Path) -> None:
        self._log = log
        eal = f"--lcores 0@{OTHER_CORE},1@{CORE} --no-huge -m 512 --no-pci --no-shconf"
        options = (
            "--forward-mode=io --burst=64 --rxd=2048 --txd=2048 --total-num-mbufs=16384 "
            "--no-flush-rx --stats-period=1"
        )
        with log.open("w") as output:
            namespace.start(
                *f"stdbuf -oL dpdk-testpmd {eal} --no-telemetry".split(),
                *(f"--vdev={device}" for device in devices),
                *f"-- {options}".split(),
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        wait_until(self._rates, "testpmd ran")

    def _rates(self) -> list[int]:
        """What both ports sent, for each second so far."""
        rates = [int(rate) for rate in re.findall(r"Tx-pps: +(\d+) ", self._log.read_text())]
        return [a + b for a, b in zip(rates[::2], rates[1::2], strict=False)]

    def packets_per_second(self, seconds: int) -> float:
        wait_until(lambda: len(self._rates()) > seconds, "testpmd reported")
        return sum(self._rates()[1 : seconds + 1]) / seconds
