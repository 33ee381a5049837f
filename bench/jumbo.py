"""Round trips and TCP at an MTU of 9,100, beside each other way that DPDK has to carry it."""

from collections.abc import Iterator
from pathlib import Path

from bench.measure import Result, Target
from bench.selection import SELECTION
from bench.wire import beside_testpmd

_MTU = 9100
_BUFFERS = "--mp-alloc=anon --no-iova-contig --mbuf-size=9400"
_PEERS = {
    "pcap": ("net_pcap{0},rx_iface_in={1},tx_iface={1}", Target(0.2, at_most=True)),
    # It loses IPv4 fragments, so wireveil cannot use it; but it has no timer.
    "af_packet": ("net_af_packet{0},iface={1},framesz=9216,blocksz=36864,framecnt=2048", None),
}


def run(directory: Path) -> Iterator[Result]:
    for driver, (device, target) in _PEERS.items():
        if SELECTION.wants(driver):
            rates, trips = beside_testpmd(directory, device, _BUFFERS, _MTU, turns=(1, 1))
            yield Result.of(f"round trip, beside {driver}", "us", trips, target)
            yield Result.of(f"iperf3, beside {driver}", "Gbit/s", rates)
