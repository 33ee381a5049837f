"""What the box's own kernel does with its ports."""

import json
from contextlib import suppress

import pytest

from testbed.box import Box, wait_until
from testbed.namespace import cable
from testbed.network import SERVER, Network
from tests.live.hosts import exchange, udp_pair


def route_through_the_kernel(network):
    """As on a machine that is a router too, with neighbours that send to its own address."""
    wire = network.wire
    wire.sysctl({"net.ipv6.conf.all.disable_ipv6": 0, "net.ipv6.conf.all.forwarding": 1})
    wire.sysctl({"net.ipv4.ip_forward": 1, "net.ipv4.conf.all.rp_filter": 0})
    ours = wire.run("cat", "/sys/class/net/inside/address")
    theirs = network.server.run("cat", "/sys/class/net/uplink/address")
    for family, next_hop in ((4, "192.0.2.2"), (6, "2001:db8:f::2")):
        network.client.ip(f"neighbour replace {next_hop} lladdr {ours} dev uplink")
        wire.ip(
            f"route add {SERVER[family]} dev outside",
            f"neighbour replace {SERVER[family]} lladdr {theirs} dev outside",
        )


def families_that_arrive(network):
    arrived = []
    for family in (4, 6):
        client, server = udp_pair(network, family)
        server.settimeout(0.2)
        client.send(b"in clear")
        with suppress(TimeoutError):
            arrived += [family] * bool(server.recv(64))
    return arrived


def test_a_kernel_that_forwards_passes_nothing_once_the_nic_has_ended(site, network):
    route_through_the_kernel(network)
    wait_until(lambda: families_that_arrive(network) == [4, 6], "the kernel forwarded")
    assert Box(network.wire, site.config).stop() == 0
    assert families_that_arrive(network) == []


def promiscuity(network):
    """For each port: whether its own flag is set, and how many want the mode."""
    links = json.loads(network.wire.run("ip", "-json", "-details", "link"))
    found = {link["ifname"]: ("PROMISC" in link["flags"], link["promiscuity"]) for link in links}
    return found["inside"], found["outside"]


@pytest.mark.parametrize("end", [Box.stop, Box.crash])
def test_af_xdp_leaves_promiscuous_mode_as_it_was(site, network, end):
    network.wire.ip("link set outside promisc on")
    box = Box(network.wire, site.config)
    if end is Box.stop:
        box.restart()
    assert [port["driver"] for port in box.status()["ports"]] == ["net_af_xdp"] * 2
    assert promiscuity(network) == ((False, 1), (True, 2))
    end(box)
    wait_until(lambda: promiscuity(network) == ((False, 0), (True, 1)), "the mode was put back")


@pytest.mark.parametrize("mtu", [1500, 9000], ids=["af_xdp", "libpcap"])
def test_a_link_comes_back_by_itself_and_an_interface_takes_a_new_start(site, mtu):
    with Network(mtu=mtu) as network:
        box = Box(network.wire, site.config)
        network.wire.ip("link set inside down", "link set outside down")
        wait_until(lambda: box.log.count("the link is down") == 2, "it said so")
        network.wire.ip("link set inside up", "link set outside up")
        wait_until(lambda: box.log.count("the link is up again") == 2, "it said so")
        exchange(*udp_pair(network, 4))

        network.wire.ip("link delete outside")
        assert box.process.wait(20) == 1
        assert box.log.endswith(
            "wireveil: the interface outside has gone, and no traffic passes; "
            "start again when it is back\n"
        )
        cable(network.wire, "outside", network.server, "uplink", mtu)
        network.server.ip("address add 192.0.2.2/28 dev uplink", "route add default via 192.0.2.1")
        network.client.ip("neighbour flush all")
        Box(network.wire, site.config)
        exchange(*udp_pair(network, 4))
