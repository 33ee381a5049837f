"""The rig of P4-IPsec's figures."""

from bench.tunnel_lanes import Lane, Lanes
from testbed.box import wait_until
from testbed.namespace import can_make_namespaces
from tests.support.needs import need, need_tools
from wireveil.device.nic.process import PROGRAM


def test_each_connection_has_a_tunnel_of_its_own(tmp_path):
    need(can_make_namespaces() and PROGRAM.exists(), "root, and a build with DPDK")
    need_tools("iperf3", "ping")
    bypass, lane = Lane("bypass"), Lane("gcm", {"soft_limit": 50}, tunnels=3)
    with Lanes(tmp_path, [bypass, lane]) as rig:
        assert len(rig.round_trips_ms(bypass, 3)) == 3
        assert rig.goodput_mbps(lane, connections=2) > 0
        wait_until(lambda: sum(map(bool, rig.renewals(lane))) == 2, "two tunnels were renewed")
        assert rig.renewals(lane).count(0) == 1
