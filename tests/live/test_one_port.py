"""One port, with a VLAN for each side."""

import json
import sys
from contextlib import ExitStack

from scapy.layers.inet import ICMP, IP, UDP, fragment
from scapy.layers.l2 import Dot1AD, Dot1Q, Ether

from testbed.box import Box, wait_until
from testbed.kernel import INTERFACE, Kernel, can_boot_kernel
from testbed.namespace import Namespace, cable
from testbed.network import CLIENT, SERVER
from tests.esp import support as esp
from tests.live.hosts import frames_at
from tests.support.needs import need
from tests.support.site import ETHER, ip
from wireveil.device.nic import offloads
from wireveil.device.nic.ports import prepare_port

_SWITCH = """
cd /usr/lib/uml/modules/*/kernel
for module in net/llc/llc net/802/stp net/bridge/bridge drivers/net/veth; do insmod $module.ko; done
ip link add switch up type bridge vlan_filtering 1 mcast_snooping 0
ip link set $1 master switch
"""
_HOST = """
ip netns add $1
ip link add $1 up master switch type veth peer name eth0 netns $1
bridge vlan add dev $1 vid $2 pvid untagged
bridge vlan add dev $6 vid $2
printf '%s\\n' "link set eth0 up" "address add $4/28 dev eth0" "address add $3 dev eth0" \\
    "route add default via $5" | ip -n $1 -batch -
ip netns exec $1 sh -c 'echo 2 >/proc/sys/net/ipv4/conf/all/arp_announce'
"""
_TALK = """
import json, os, socket, sys, ctypes
def made_in(name):
    ctypes.CDLL(None).setns(os.open("/run/netns/" + name, os.O_RDONLY), 0)
    made = socket.socket()
    made.settimeout(30)
    return made
listener, client = made_in("server"), made_in("client")
listener.bind((sys.argv[2], 0))
listener.listen()
client.bind((sys.argv[1], 0))
client.connect(listener.getsockname())
server, seen = listener.accept()
for sender, receiver in ((client, server), (server, client)):
    sender.sendall(content := os.urandom(10000))
    assert receiver.makefile("rb").read(len(content)) == content
print(json.dumps(["%s:%d" % end for end in (client.getsockname(), seen)]))
"""


def test_tcp_crosses_from_one_vlan_of_a_linux_switch_to_another(site):
    """The switch sees each host's MAC address on its own port, and on the box's."""
    need(can_boot_kernel(), "user-mode-linux")
    with Namespace("wire") as wire:
        wire.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
        switch = Kernel(wire, "trunk")
        box = Box(wire, site.config, inside="trunk,vlan=100", outside="trunk,vlan=200")
        switch.run("sh", "-ec", _SWITCH, "sh", INTERFACE)
        for name, vlan, own, near, far in (
            ("client", 100, CLIENT[4], "192.0.2.1", "192.0.2.2"),
            ("server", 200, SERVER[4], "192.0.2.2", "192.0.2.1"),
        ):
            switch.run("sh", "-ec", _HOST, "sh", name, vlan, own, near, far, INTERFACE)
        real, seen = json.loads(switch.run(sys.executable, "-ISc", _TALK, CLIENT[4], SERVER[4]))
        assert seen != real
        assert site.run("reveal", seen, "--at", "now").stdout == f"{real}\n"
        assert box.status()["exposed"] == 0


def tagged(vlan, packet, **tag):
    return bytes(ETHER / Dot1Q(vlan=vlan, **tag) / packet)


def test_only_the_sides_vlans_cross_and_only_the_id_changes(site):
    with Namespace("wire") as wire, Namespace("switch") as switch:
        for host in (wire, switch):
            host.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
        cable(switch, "trunk", wire, "trunk")
        second = ("--inside", "trunk,vlan=101", "--outside", "trunk,vlan=4094")
        sides = {"inside": "trunk,vlan=100", "outside": "trunk,vlan=200"}
        box = Box(wire, esp.configure(site).config, *second, **sides)
        sender, receive = switch.packet_socket("trunk", 0), frames_at(switch, "trunk")

        def cross(*frames, expected=1):
            for frame in frames:
                sender.send(bytes(frame))
            return [Ether(frame) for frame in receive(expected)]

        request = ip(4) / UDP(sport=40000, dport=53) / bytes(1472)
        strays = [
            ETHER / request,
            *(tagged(vlan, request) for vlan in (0, 1, 102, 100 + 2048, 4095)),
            tagged(7, Dot1Q(vlan=200) / ip(4) / UDP()),
            ETHER / Dot1AD(vlan=200) / ip(4) / UDP(),
            Ether(src=ETHER.src, dst="01:80:c2:00:00:0e", type=0x88CC) / bytes(46),
        ]
        (hidden,) = cross(*strays, tagged(100, request, prio=5, dei=1))
        assert (hidden.src, hidden.dst) == (ETHER.src, ETHER.dst)
        assert (hidden.vlan, hidden.prio, hidden.dei, len(hidden)) == (200, 5, 1, 1518)
        assert (hidden[IP].src, hidden.sport) != (CLIENT[4], 40000)

        reply = ip(4, SERVER[4], hidden[IP].src) / UDP(sport=53, dport=hidden.sport)
        (restored,) = cross(tagged(4094, reply, prio=2))
        assert (restored.vlan, restored.prio) == (101, 2)
        assert (restored[IP].dst, restored.dport) == (CLIENT[4], 40000)

        # A subscriber's own inner tag chooses no side.
        (inner,) = cross(tagged(100, Dot1Q(vlan=200) / ip(4) / UDP(sport=40000, dport=53)))
        assert (inner.vlan, inner.payload.payload.vlan, inner[IP].src) == (200, 200, hidden[IP].src)

        first, later = fragment(request, 800)
        pieces = cross(tagged(101, later, prio=3), tagged(100, first, prio=4), expected=2)
        assert [(piece.vlan, piece.prio, piece[IP].src) for piece in pieces] == [
            (200, 4, hidden[IP].src),
            (4094, 3, hidden[IP].src),
        ]
        check_esp(cross)

        wait_until(lambda: box.status()["ports"][1]["sent"] == 6, "the last frame was counted")
        status = box.status()
    assert status["dropped"] == {"other-vlan": len(strays), "too-big": 1}
    assert [(r["side"], r["vlan"], r["received"], r["sent"]) for r in status["ports"]] == [
        ("inside", 100, 6, 2),
        ("outside", 200, 1, 6),
        ("inside 2", 101, 1, 1),
        ("outside 2", 4094, 1, 1),
    ]


def check_esp(cross):
    peer, plain = esp.Peer(), esp.outgoing()
    (sealed,) = cross(tagged(100, plain, prio=6))
    assert (sealed.vlan, sealed.prio) == (200, 6)
    assert peer.open(bytes(ETHER / sealed[IP])) == bytes(plain)
    (opened,) = cross(tagged(200, Ether(peer.seal(esp.incoming())).payload))
    assert (opened.vlan, bytes(opened[IP])) == (100, bytes(esp.incoming()))
    # An error goes back on the VLAN that the packet came from; fragments go on, each tagged.
    (error,) = cross(tagged(100, esp.outgoing(payload=bytes(1472), flags="DF")))
    assert (error.vlan, error[ICMP].type, error[ICMP].code) == (100, 3, 4)
    parts = cross(tagged(100, esp.outgoing(payload=bytes(1472)), prio=1), expected=2)
    assert [(part.vlan, part.prio, part[IP].proto) for part in parts] == [(200, 1, 50)] * 2


def test_an_interface_that_always_strips_tags_is_read_by_libpcap(network, monkeypatch):
    def driver(**options):
        with network.wire.entered(), ExitStack() as undo:
            return prepare_port("inside", 0, 1500, undo, **options).choices[0].device[:8]

    assert driver(has_vlans=True) == "net_af_x"
    monkeypatch.setattr(offloads, "RECEIVE_OFFLOADS", ())
    assert (driver(has_vlans=True), driver()) == ("net_pcap", "net_af_x")
