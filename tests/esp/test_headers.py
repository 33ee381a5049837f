"""DSCP and ECN, link layers, packets that do not fit, and routes."""

import io

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import ICMPv6PacketTooBig
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.utils import PcapNgReader

from testbed.network import CLIENT, POOLS, SERVER
from tests.esp.support import (
    FAR,
    FAR_HOST,
    LAYER,
    NEAR_HOST,
    NEAR_NETWORK,
    SUITES,
    Peer,
    configure,
    incoming,
    outer_of,
    outgoing,
    table,
)
from tests.support import pcap
from tests.support.site import ETHER, NOW
from wireveil.capture.rewrite import Direction, Rewriter

DONT_FRAGMENT = {4: {"flags": "DF"}, 6: {}}
CLASS = {4: "tos", 6: "tc"}
TTL = {4: "ttl", 6: "hlim"}
NOT_ECT, ECT1, ECT0, CE = range(4)
EXPEDITED = 46 << 2


def by_port(site, frames, port):
    """Returns each frame that leaves, with its port."""
    rewriter, output = Rewriter(site.keyring(), Direction(port), port=port), io.BytesIO()
    capture = pcap.write([pcap.Record(bytes(frame), NOW) for frame in frames])
    rewriter.run(io.BytesIO(capture), output.write)
    site.summary = rewriter.summary()
    left = [(p.sniffed_on, bytes(p)) for p in PcapNgReader(io.BytesIO(output.getvalue()))]
    assert (site.summary["read"], site.summary["written"]) == (len(frames), len(left))
    return left


@pytest.mark.parametrize("outer", [4, 6])
def test_dscp_and_ecn_follow_rfc_6040(site, family, outer):
    configure(site, outer=outer)
    classes = [EXPEDITED | ecn for ecn in range(4)]
    sealed = site.rewrite([ETHER / outgoing(family, **{CLASS[family]: c}) for c in classes])
    assert [getattr(outer_of(frame), CLASS[outer]) for frame in sealed] == classes

    # Figure 4: a row for each inner value, a column for each outer one.
    figure = {
        NOT_ECT: {NOT_ECT: NOT_ECT, ECT0: NOT_ECT, ECT1: NOT_ECT, CE: None},
        ECT0: {NOT_ECT: ECT0, ECT0: ECT0, ECT1: ECT1, CE: CE},
        ECT1: {NOT_ECT: ECT1, ECT0: ECT1, ECT1: ECT1, CE: CE},
        CE: {NOT_ECT: CE, ECT0: CE, ECT1: CE, CE: CE},
    }
    peer, frames, expected = Peer(outer=outer), [], []
    for inner, row in figure.items():
        for ecn, result in row.items():
            packet = incoming(family, **{CLASS[family]: EXPEDITED | inner})
            frames.append(peer.seal(packet, **{CLASS[outer]: 8 << 2 | ecn}))
            if result is not None:
                packet = incoming(family, **{CLASS[family]: EXPEDITED | result})
                expected.append(bytes(ETHER / packet))
    assert site.rewrite(frames, "in") == expected
    assert site.summary["dropped"] == {"congestion": 1}


def test_dont_fragment_is_copied_and_identifications_differ(site):
    frames = [ETHER / outgoing(flags=flags) for flags in ("DF", "", "")]
    outers = list(map(outer_of, configure(site).rewrite(frames)))
    assert [str(outer.flags) for outer in outers] == ["DF", "", ""]
    assert len({outer.id for outer in outers}) == 3


def test_tags_stay_and_ethernet_s_padding_goes(site):
    configure(site, outer=6)
    link, peer = ETHER / Dot1Q(vlan=5) / Dot1Q(vlan=6), Peer(outer=6)
    (frame,) = site.rewrite([bytes(link / outgoing()) + bytes(9)])
    assert frame[:22] == bytes(link / outgoing(6))[:22]
    assert peer.open(frame[8:]) == bytes(outgoing())
    tagged = bytes(link / outer_of(peer.seal(incoming())))
    assert site.rewrite([tagged], "in") == [bytes(link / incoming())]


def test_a_capture_of_raw_ip_works_too(site):
    (packet,) = configure(site, outer=6).rewrite([outgoing()], link_type=101)
    assert Peer(outer=6).open(bytes(14) + packet) == bytes(outgoing())


@pytest.mark.parametrize(
    ("name", "outer", "udp"), [("gcm-128", 4, None), ("ctr-128-md5", 6, [1, 2])]
)
def test_a_packet_that_will_not_fit_is_answered(site, family, name, outer, udp):
    configure(site, SUITES[name], outer, udp_ports=udp, out={"mtu": 1440})
    mtu = {4: 1386, 6: 1362}[outer]
    fits, too_big = (
        outgoing(family, bytes(size - len(outgoing(family, b""))), **DONT_FRAGMENT[family])
        for size in (mtu, mtu + 1)
    )
    (out, sealed), (back, reply) = by_port(site, [ETHER / fits, ETHER / too_big], 0)
    assert (out, len(sealed) - 14, back) == ("outside", 1440, "inside")
    header = LAYER[family](src=FAR_HOST[family], dst=NEAR_HOST[family])
    if family == 4:
        header.tos, header.id, header.flags = 0xC0, 0, "DF"
        error = header / ICMP(type=3, code=4, nexthopmtu=mtu) / bytes(too_big)[:548]
    else:
        error = header / ICMPv6PacketTooBig(mtu=mtu) / bytes(too_big)[:1232]
    assert reply == bytes(Ether(src=ETHER.dst, dst=ETHER.src) / error)
    # With one output, a reply would seem to leave by the outside.
    assert site.fate(ETHER / too_big) == "too-big"


def test_no_error_answers_an_error_or_a_later_fragment(site):
    ends = IP(src=NEAR_HOST[4], dst=FAR_HOST[4], flags="DF")
    later = outgoing(4, bytes(1470), frag=9, flags="DF")
    frames = [ETHER / ends / ICMP(type=3) / bytes(1470), ETHER / later]
    assert by_port(configure(site), frames, 0) == []
    assert site.summary["dropped"] == {"too-big": 2}


def route(prefix, port, last_byte, **keys):
    return table("route", prefix=prefix, port=port, next_hop=f"02:00:00:00:01:{last_byte}", **keys)


def test_routes_set_the_port_the_next_hop_and_the_ttl(site, family):
    routes = (
        route(FAR[4], "outside", "0a", source_mac="02-00-00-00-01-FF")
        + route("192.0.2.0/24", "outside", "0b")
        + route(NEAR_NETWORK[family], "inside", "0c")
    )
    configure(site, more=routes)
    hopped = {TTL[family]: 63}
    ((port, frame),) = by_port(site, [ETHER / outgoing(family)], 0)
    assert (port, frame[:12].hex(), outer_of(frame).ttl) == (
        "outside",
        "02000000010a0200000001ff",
        64,
    )
    assert Peer().open(frame) == bytes(outgoing(family, **hopped))
    assert by_port(site, [Peer().seal(incoming(family))], 1) == [
        (
            "inside",
            bytes(Ether(src=ETHER.src, dst="02:00:00:00:01:0c") / incoming(family, **hopped)),
        )
    ]
    assert site.fate(ETHER / outgoing(family, **{TTL[family]: 1})) == "ttl"
    assert site.fate(Peer().seal(incoming(family, **{TTL[family]: 1})), "in") == "ttl"


def test_nothing_that_came_from_outside_is_routed_back_out(site):
    configure(site, more=route("0.0.0.0/0", "outside", "0a"))
    hidden = Ether(site.rewrite([ETHER / outgoing(src=CLIENT[4], dst=SERVER[4])])[0])
    assert (hidden.dst, hidden.ttl) == ("02:00:00:00:01:0a", 63)
    reply = ETHER / IP(src=SERVER[4], dst=hidden[IP].src) / UDP(sport=7, dport=hidden.sport)
    assert by_port(site, [Peer().seal(incoming()), reply], 1) == []
    assert (site.summary["dropped"], site.summary["translated"]) == ({"no-route": 2}, 0)
    # The route is chosen by the address that LISPP restores.
    configure(site, more=route(CLIENT[4], "inside", "0c") + route(POOLS[4], "inside", "0d"))
    restored = Ether(site.rewrite([reply], "in")[0])
    assert (restored.dst, restored[IP].dst) == ("02:00:00:00:01:0c", CLIENT[4])


def test_routes_alone_discard_nothing_that_is_for_the_link(site):
    site.configure(top=route("10.2.0.0/16", "outside", "0a"))
    assert site.fate(ETHER / ARP(psrc="10.1.0.1", hwsrc=ETHER.src)) == "link-control"
    assert site.fate(ETHER / outgoing(dst="255.255.255.255", ttl=1)) == "not-pool"
    assert site.fate(ETHER / outgoing(dst="10.3.0.1")) == "no-route"
    assert Ether(site.rewrite([ETHER / outgoing()])[0]).dst == "02:00:00:00:01:0a"
