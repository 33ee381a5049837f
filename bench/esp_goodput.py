"""TCP goodput through two gateways, as in the P4-IPsec paper: each suite beside bypass."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import Result
from bench.testpmd import check_available
from bench.tunnel_lanes import Lane, Lanes

_PAPER_MTU = 1450
BYPASS = Lane("bypass", None, _PAPER_MTU)


def suite_lanes(**limits: int) -> list[Lane]:
    """The paper's two suites, and then two whose headers its MTU has no room for."""
    return [
        *(Lane(s, {"suite": s, **limits}, _PAPER_MTU) for s in ("null", "aes-ctr-hmac-md5")),
        *(Lane(s, {"suite": s, **limits}) for s in ("aes-ctr-hmac-sha256", "aes-gcm")),
    ]


def run(directory: Path) -> Iterator[Result]:
    check_available("iperf3")
    lanes = [BYPASS, *suite_lanes()]
    with Lanes(directory, lanes) as rig:
        turns = [[rig.goodput_mbps(lane) for lane in lanes] for _ in range(5)]
    for number, lane in enumerate(lanes[1:], 1):
        yield Result.of(lane.name, "Mbit/s", [(turn[number], turn[0]) for turn in turns])
