"""What the routers on each side see of a box: its links, and its planned restart."""

import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.request import urlopen

import pytest

from testbed.box import Box, wait_until
from testbed.namespace import cable
from tests.live.hosts import exchange, udp_pair
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import start_nic
from wireveil.device.software import SoftwareMemory
from wireveil.service.control import find_device, request

PROPAGATE = "[link]\npropagate = true"


def far_ends(network, fact):
    """As the client's and the server's own kernels have it."""
    hosts = network.client, network.server
    return [int(host.run("cat", f"/sys/class/net/uplink/{fact}")) for host in hosts]


def wait_for_carriers(network, wanted):
    wait_until(lambda: far_ends(network, "carrier") == wanted, f"the carriers were {wanted}")


def status(site):
    return request(find_device(None, site.config), "status")


def wait_for_links(site, *wanted):
    wait_until(lambda: tuple(p["link"] for p in status(site)["ports"]) == wanted, str(wanted))


def mend_client(network):
    network.client.ip("link set uplink up", "route replace default via 192.0.2.2")


def test_a_fault_a_drain_and_a_restart_each_reach_the_far_end_once(site, network):
    box = Box(network.wire, site.configure(top=PROPAGATE).config)
    client, server = udp_pair(network, 4)
    seen, (_, changes) = exchange(client, server), far_ends(network, "carrier_changes")

    box.restart()
    assert box.process.wait(20) == 0
    assert exchange(client, server) == seen
    assert far_ends(network, "carrier_changes")[1] == changes

    network.client.ip("link set uplink down")
    wait_for_links(site, "down", "held")
    assert network.server.run("cat", "/sys/class/net/uplink/carrier") == "0\n"
    assert "outside: holding the link down, since inside is down" in box.log
    assert "inside: losses of link: 1" in site.run("status").stdout
    box.restart()
    wait_for_links(site, "down", "held")
    mend_client(network)
    wait_for_links(site, "up", "up")
    assert far_ends(network, "carrier_changes")[1] == changes + 2

    assert site.run("drain").stdout == "soft:0 is drained\n"
    assert far_ends(network, "carrier") == [0, 0]
    box.stop()
    for name in ("in2", "out2"):
        cable(network.server, name, network.wire, name)
    box = Box(network.wire, site.config, "--inside", "in2", "--outside", "out2")
    assert "DRAINED" in site.run("status").stdout
    assert site.run("undrain").stdout == "soft:0 is in service\n"
    wait_for_links(site, "up", "up", "up", "up")
    assert far_ends(network, "carrier_changes")[1] == changes + 4
    assert exchange(client, server) == seen
    assert [port["driver"] for port in status(site)["ports"]] == ["net_af_xdp"] * 4
    assert box.stop() == 0
    assert far_ends(network, "carrier") == [0, 0]


def test_a_fault_stays_in_its_pair_and_a_shared_port_is_held_only_for_all_its_pairs(site, network):
    for name in ("one", "trunk", "left", "right"):
        cable(network.server, name, network.wire, name)
    options = []
    for inside, outside in (("one", "one"), ("trunk", "left"), ("trunk", "right")):
        vlan = len(options) + 1
        options += ["--inside", f"{inside},vlan={vlan}", "--outside", f"{outside},vlan={vlan + 1}"]
    box = Box(network.wire, site.configure(top=PROPAGATE).config, *options)
    client, server = udp_pair(network, 4)
    seen, changes = exchange(client, server), far_ends(network, "carrier_changes")

    def wait_for(one, trunk, left, right):
        wait_for_links(site, "up", "up", one, one, trunk, left, trunk, right)

    wait_for("up", "up", "up", "up")
    network.server.ip("link set one down", "link set left down")
    wait_for("down", "up", "down", "up")
    network.server.ip("link set right down")
    wait_for("down", "held", "down", "down")
    box.restart()
    wait_for("down", "held", "down", "down")
    assert network.server.run("cat", "/sys/class/net/trunk/carrier_up_count") == "1\n"
    assert exchange(client, server) == seen
    with network.wire.entered():
        network.wire.ip("link set lo up")
        metrics = urlopen(status(site)["metrics"]).read().decode()
    assert re.findall(r'link_held{port="(.*)"} 1', metrics) == ["inside 3", "inside 4"]
    assert re.search(r"inside 4 +trunk\.9 ", site.run("status").stdout)

    network.server.ip("link set one up", "link set right up")
    wait_for("up", "up", "down", "up")
    assert far_ends(network, "carrier_changes") == changes
    site.run("drain")
    wait_for_links(site, *["held"] * 8)
    assert network.server.run("cat", "/sys/class/net/one/carrier") == "0\n"
    site.run("undrain")
    wait_for("up", "up", "down", "up")


@pytest.mark.parametrize("victims", ["the software NIC", "both"])
def test_the_links_go_down_after_sigkill(site, network, victims):
    box = Box(network.wire, site.configure(top=PROPAGATE).config)
    assert far_ends(network, "carrier") == [1, 1]
    if victims == "both":
        box.crash()
    else:
        os.kill(box.nic_process_id(), signal.SIGKILL)
    wait_for_carriers(network, [0, 0])


def test_without_propagate_a_dead_port_sends_nothing_and_the_other_stays_up(site, network):
    box = Box(network.wire, site.config)
    client, server = udp_pair(network, 4)
    exchange(client, server)
    network.server.ip("link set uplink down")
    wait_for_links(site, "up", "down")
    before = status(site)["ports"][1]
    for _ in range(100):
        client.send(b"to nobody")
    wait_until(lambda: status(site)["ports"][1]["discarded"] >= 100, "they were discarded")
    after = status(site)["ports"][1]
    assert (after["sent"], after["unsent"]) == (before["sent"], 0)

    site.configure(top=PROPAGATE).run("apply")
    wait_for_links(site, "held", "down")
    site.configure().run("apply")
    wait_for_links(site, "up", "down")
    box.stop()
    assert network.client.run("cat", "/sys/class/net/uplink/carrier") == "1\n"


def test_a_dpdk_ports_fault_is_passed_on_and_a_driver_that_cannot_is_named(site, network):
    config = site.configure(top=PROPAGATE).config
    box = Box(network.wire, config, outside="net_tap0,iface=tap")
    wait_for_links(site, "up", "up")
    network.wire.ip("link set tap down")
    wait_for_links(site, "held", "down")
    assert far_ends(network, "carrier")[0] == 0
    site.run("drain")
    assert "net_tap0,iface=tap: the driver cannot set the link" in box.log


def test_the_nic_holds_a_dpdk_ports_link_down():
    with ExitStack() as stack:
        ports = [prepare_port(f"net_ring{n}", n, 1500, stack) for n in (0, 1)]
        memory, core = SoftwareMemory(), min(os.sched_getaffinity(0))
        nic = stack.enter_context(closing(start_nic(memory.descriptor, ports, [core])))
        for letters, links in (("uH", [True, False]), ("hd", [False, True]), ("uu", [True, True])):
            assert [port["link"] for port in nic.report(letters)["ports"]] == links


def test_a_restart_that_cannot_work_leaves_the_old_run_and_systemd_follows_one_that_does(
    site, network, tmp_path, monkeypatch
):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(10)
        monkeypatch.setenv("NOTIFY_SOCKET", manager.getsockname())
        box = Box(network.wire, site.configure(top=PROPAGATE).config)
        changes = far_ends(network, "carrier_changes")
        for inside, words in (("inside", "systemd runs that"), ("lo", "needs the ports")):
            options = "--inside", inside, "--outside", "outside", "--take-over", "soft:0"
            assert words in site.run("run", *options, status=2).stderr
        site.config.write_text("[[pool]")
        assert "the old one goes on" in site.run("restart", status=1).stderr
        site.configure(top=PROPAGATE).run("apply", "--at", "2100-01-01T00:00:00Z")
        assert "scheduled for 2100" in site.run("restart", status=1).stderr
        site.run("apply")
        assert box.process.poll() is None

        with ThreadPoolExecutor(1) as thread:
            manager.settimeout(60)
            restarted = thread.submit(box.restart)
            said = next(m for m in iter(lambda: manager.recv(64), None) if b"MAINPID" in m)
            # systemd would not wait for another's child to stop, but kill it.
            status = Path(f"/proc/{int(said.partition(b'=')[2])}/status").read_text()
            assert f"PPid:\t{box.process.pid}\n" not in status
            restarted.result()
        assert said == b"MAINPID=%d" % box.process_id
    exchange(*udp_pair(network, 4))
    assert far_ends(network, "carrier_changes") == changes
