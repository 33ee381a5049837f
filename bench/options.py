"""What a fragment flood and the options cost the software NIC, beside itself without them."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import Result, Target, new_config
from bench.nic import start_runner, take_turns
from bench.testpmd import check_available
from bench.traffic import write_flows
from testbed.namespace import Namespace
from testbed.network import POOLS

_STRAY_SHARE = 0.5
_REMOTES = ", ".join(f'"10.{n // 250}.{n % 250}.0/25"' for n in range(1000))
_SETTINGS = {
    "1,000 paired_remotes": f"paired_remotes = [{_REMOTES}]",
    "unlink, all three": 'unlink = ["ip-id", "flow-label", "tcp-timestamps"]',
}


def run(directory: Path) -> Iterator[Result]:
    check_available()
    pools, flows, flood = [POOLS[4]], directory / "flows.pcap", directory / "flood.pcap"
    write_flows(flows, pools)
    write_flows(flood, pools, _STRAY_SHARE)
    with Namespace("nic") as namespace:
        runners = [
            start_runner(namespace, new_config(directory, pools), flows),
            start_runner(namespace, new_config(directory, pools), flood, "fragment-miss"),
        ]
        for setting in _SETTINGS.values():
            config = new_config(directory, pools)
            config.write_text(f"{config.read_text()}{setting}\n")
            runners.append(start_runner(namespace, config, flows))
        plain, flooded, *others = zip(*take_turns(runners), strict=True)
    case = f"other traffic, when {_STRAY_SHARE:.0%} are strays"
    yield Result.of(case, "Mpps", list(zip(flooded, plain, strict=True)), Target(1 - _STRAY_SHARE))
    for case, rates in zip(_SETTINGS, others, strict=True):
        yield Result.of(case, "Mpps", list(zip(rates, plain, strict=True)))
