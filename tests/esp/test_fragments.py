"""Fragments before a tunnel and of its ESP, against scapy's."""

import json
import random

import pytest
from scapy.layers.inet import IP, UDP, IPOption, IPOption_Router_Alert, defragment, fragment
from scapy.layers.l2 import Dot1Q

from tests.esp.support import (
    ENGINES,
    FAR,
    NEAR,
    SUITES,
    Peer,
    configure,
    in_fragments,
    incoming,
    outer_of,
    outgoing,
    protect,
    table,
)
from tests.esp.test_headers import by_port, route
from tests.support import pcap
from tests.support.site import ETHER, NOW

PORTS = 4500, 4500
BYPASS = table("policy", src="0.0.0.0/0", dst="0.0.0.0/0", action="bypass")


def filler(size):
    return random.Random(size).randbytes(size)


def reassembled(site):
    summary = site.summary
    return summary["read"] - summary["written"] - sum(summary["dropped"].values())


def edited(frame, **fields):
    packet = outer_of(frame)
    for name, value in (fields | {"chksum": None}).items():
        setattr(packet, name, value)
    return frame[:14] + bytes(packet)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("name", "outer", "udp", "limit"),
    [("gcm-256", 4, None, 522), ("ctr-128-sha256", 6, PORTS, 494)],
)
def test_a_packet_without_df_leaves_as_scapy_s_fragments(site, engine, name, outer, udp, limit):
    configure(site, SUITES[name], outer, engine=engine, udp_ports=udp, out={"mtu": 576})
    peer, share = Peer(SUITES[name], outer), (limit - 20) // 8 * 8
    sizes = [limit - 28, limit - 27, 10, 2 * share - 8, 2 * share, 1472, 11, 9000]
    packets = [outgoing(4, filler(size), id=size) for size in sizes]
    packets.append(outgoing(4, filler(1000), flags="MF", frag=100))
    left = site.rewrite([ETHER / packet for packet in packets])
    expected = []
    for packet in map(IP, map(bytes, packets)):
        parts = fragment(packet, share)
        # The last may use the bytes beyond a multiple of 8, as on Linux.
        if len(parts) > 1 and len(parts[-2]) + len(parts[-1]) - 20 <= limit:
            last = parts.pop()
            parts[-1].flags, parts[-1].load = last.flags, parts[-1].load + last.load
        expected += map(bytes, parts)
    assert list(map(peer.open, left)) == expected
    assert max(map(len, left)) <= 14 + 576
    at = 14 + {4: 20, 6: 48}[outer] + 4
    assert [int.from_bytes(frame[at : at + 4]) for frame in left] == [*range(1, len(left) + 1)]
    assert [site.summary[key] for key in ("read", "translated", "written")] == [9, 9, len(left)]


def test_a_whole_burst_of_the_longest_packets_is_fragmented(site):
    configure(site, SUITES["null"], 6, udp_ports=PORTS, out={"mtu": 576})
    packet = outgoing(4, bytes(65535 - 68), options=[IPOption_Router_Alert()] * 10)
    left = site.rewrite([bytes(ETHER / packet)] * 64)
    assert (len(left), site.summary["dropped"]) == (64 * 144, {})
    assert site.fate(ETHER / outgoing(4, bytes(1000), frag=8100)) == "too-big"


def test_later_fragments_keep_only_the_options_that_are_copied(site):
    options = [IPOption(b"\x07\x07\4\0\0\0\0"), IPOption_Router_Alert(), IPOption(b"\x1e\4\5\0")]
    packet = outgoing(4, filler(3000), options=options)
    opened = [Peer().open(frame) for frame in configure(site).rewrite([ETHER / packet])]
    later = b"\1" * 7 + bytes(IPOption_Router_Alert()) + b"\1" * 4 + b"\0"
    assert [part[20:36] for part in opened] == [bytes(packet)[20:36], later, later]
    assert [edited(bytes(14) + part)[14:] for part in opened] == opened
    assert bytes(defragment(list(map(IP, opened)))[0]) == bytes(packet)


def test_fragments_follow_their_packet_s_policy_tags_and_route(site):
    no_telnet = protect(action="discard", protocol="udp", dst_port=23, out_spi=None, in_spi=None)
    configure(site, outer=6, policies=no_telnet + protect(), more=route(FAR[6], "outside", "0a"))
    left = by_port(site, [ETHER / Dot1Q(vlan=5) / outgoing(4, filler(3000))], 0)
    link = bytes.fromhex("02000000010a 020000000001 8100 0005 86dd")
    assert [(port, frame[:18]) for port, frame in left] == [("outside", link)] * 3
    (whole,) = defragment([IP(Peer(outer=6).open(frame[4:])) for _, frame in left])
    assert bytes(whole) == bytes(outgoing(4, filler(3000), ttl=63))


def test_a_packet_leaves_whole_or_not_at_all(site):
    configure(site, out={"hard_limit": 4})
    assert len(site.rewrite([ETHER / outgoing(4, filler(3000))] * 2)) == 3
    assert site.summary["dropped"] == {"sa-expired": 1}
    configure(site, more=route("10.9.0.0/16", "outside", "0a"))
    assert site.fate(ETHER / outgoing(4, filler(3000))) == "no-route"


@pytest.mark.parametrize("udp", [None, PORTS])
@pytest.mark.parametrize("outer", [4, 6])
def test_esp_is_reassembled_from_fragments_in_any_order(site, outer, udp):
    configure(site, outer=outer, udp_ports=udp, policies=protect(4) + protect(6) + BYPASS)
    peer, chance = Peer(outer=outer), random.Random(outer)
    inner = [incoming(family, filler(n)) for n in (9, 14, 1400) for family in (4, 6)]
    inner += [incoming(4, filler(5000), flags="DF"), incoming(6, filler(5000))]
    wholes = [peer.seal(packet, udp=udp) for packet in inner]
    parts = [in_fragments(whole, 24 if len(whole) < 200 else 1232) for whole in wholes]
    frames = [frame + bytes(3) for some in parts for frame in some]
    expected = [bytes(ETHER / packet) for packet in inner]
    assert site.rewrite(frames, "in") == expected
    for direction in "in", "in", "auto":
        chance.shuffle(frames)
        assert sorted(site.rewrite(frames, direction)) == sorted(expected)
        assert (site.summary["dropped"], reassembled(site)) == ({}, len(frames) - len(inner))


@pytest.mark.parametrize(("size", "again"), [(1000, 1480), (4000, 4000)])
def test_a_datagram_that_was_encrypted_whole_is_fragmented_to_fit_the_link(site, size, again):
    configure(site, more=route("10.1.0.0/16", "inside", "0c"))
    peer, payloads = Peer(), [filler(1472), filler(60000), filler(9000)]
    frames = [f for p in payloads for f in in_fragments(peer.seal(incoming(4, p)), size)]
    expected = [
        ("inside", bytes.fromhex("02000000010c 020000000001 0800") + bytes(part))
        for payload in payloads
        for part in fragment(incoming(4, payload, ttl=63), again)
    ]
    assert by_port(site, frames, 1) == expected


def test_a_reassembled_packet_is_checked_as_any_other(site):
    configure(site)
    first, last = in_fragments(Peer().seal(incoming(4, filler(100))), 96)
    spoilt = first[:-1] + bytes([first[-1] ^ 1])
    assert len(site.rewrite([spoilt, last, first, last, last, first], "in")) == 1
    assert (site.summary["dropped"], reassembled(site)) == ({"bad-icv": 1, "replay": 1}, 3)


def test_fragments_that_disagree_are_all_dropped(site):
    configure(site)
    whole = Peer().seal(incoming(4, filler(100)))
    a, b, c = in_fragments(whole, 64)
    for frames, left, dropped in [
        ([a, a, b, c], 1, {"esp-overlap": 1}),
        ([a, a[:-1] + bytes([a[-1] ^ 1]), b, c], 0, {"esp-overlap": 2, "esp-fragment": 2}),
        ([a, c, edited(b, frag=7), b], 0, {"esp-overlap": 3, "esp-fragment": 1}),
        ([c, edited(b, frag=100)], 0, {"esp-overlap": 2}),
        ([edited(b, flags=0), c], 0, {"esp-overlap": 2}),
        ([a, edited(b[:-1], len=83), c], 0, {"malformed": 1, "esp-fragment": 2}),
        ([edited(b[:34], len=20), edited(c, frag=8191)], 0, {"malformed": 2}),
        ([a, edited(b, src="192.0.2.3"), c], 0, {"esp-fragment": 3}),
    ]:
        assert (len(site.rewrite(frames, "in")), site.summary["dropped"]) == (left, dropped)


def test_a_mark_of_congestion_on_any_fragment_reaches_the_inner_packet(site):
    configure(site)
    first, last = in_fragments(Peer().seal(incoming(4, filler(100), tos=2), tos=2), 96)
    (frame,) = site.rewrite([first, edited(last, tos=3)], "in")
    assert frame[14:] == bytes(incoming(4, filler(100), tos=3))
    assert site.rewrite([edited(first, tos=0), edited(last, tos=3)], "in") == []
    assert site.summary["dropped"] == {"congestion": 2}


@pytest.mark.parametrize(("seconds", "dropped"), [(2, {}), (3, {"esp-fragment": 2})])
def test_fragments_wait_two_seconds(site, seconds, dropped):
    first, last = in_fragments(Peer().seal(incoming(4, filler(100))), 96)
    capture = pcap.write([pcap.Record(first, NOW), pcap.Record(last, NOW + seconds)])
    assert len(pcap.read(configure(site).rewrite_capture(capture, "in"))) == (not dropped)
    assert site.summary["dropped"] == dropped


def test_a_flood_takes_bounded_room_and_the_tunnel_goes_on(site):
    """From the peer's own address, as heavy loss would look; and from thousands of others."""
    configure(site)
    peer = Peer()
    orphan = edited(peer.frame(bytes(1400)), frag=200, id=0)
    pairs = [in_fragments(peer.seal(incoming(4, filler(100))), 96) for _ in range(20)]
    for at in 18, 27:  # the identification, and the middle of the source
        frames = []
        for number, (first, last) in enumerate(pairs):
            flood = [
                orphan[:at] + (300 * number + n).to_bytes(2) + orphan[at + 2 :] for n in range(300)
            ]
            frames += [first, *flood[:100], last, *flood[100:]]
        assert len(site.rewrite(frames, "in")) == 20
        assert site.summary["dropped"] == {"esp-fragment": 6000}


def test_one_sender_s_bytes_are_capped(site):
    orphan = edited(Peer().frame(bytes(8000)), frag=200)
    configure(site).rewrite([edited(orphan, id=n) for n in range(40)], "in")
    assert site.summary["dropped"] == {"esp-fragment": 32, "no-room": 8}


def test_a_stream_of_fragments_evicts_no_other_waiting_packet(site):
    configure(site, into={"replay_window": 1984})
    peer = Peer()
    busy = in_fragments(peer.seal(incoming(4, filler(1472))), 1400)
    slow = in_fragments(peer.seal(incoming(4, filler(100)), src="192.0.2.3"), 96)
    assert len(site.rewrite([slow[0], *busy * 5000, slow[1]], "in")) == 2
    assert site.summary["dropped"] == {"replay": 4999}


def test_other_udp_to_the_endpoint_crosses_in_its_own_fragments(site):
    configure(site, udp_ports=PORTS, policies=protect() + BYPASS)
    for port, start in (4500, b"\0\0\0\0IKE"), (53, b"DNS!"):
        datagram = IP(src=FAR[4], dst=NEAR[4]) / UDP(sport=4500, dport=port) / (start + bytes(99))
        a, b, c = in_fragments(bytes(ETHER / datagram), 48)
        assert site.rewrite([a, b, c], "in") == [a, b, c]
        assert site.rewrite([b, c, a], "in") == [a, b, c]
    # ESP may use the identification next.
    same = [
        edited(part, id=outer_of(a).id)
        for part in in_fragments(Peer().seal(incoming(), udp=PORTS), 48)
    ]
    assert site.rewrite([a, b, c, *same], "in") == [a, b, c, bytes(ETHER / incoming())]


def test_explain_says_what_became_of_a_fragment(site):
    first, last = in_fragments(Peer().seal(incoming(4, filler(100))), 96)
    frames = [edited(first, id=1), first, last]
    (site.directory / "in.pcap").write_bytes(pcap.write([pcap.Record(f, NOW) for f in frames]))
    configure(site)
    answers = [site.run("explain", "in.pcap", "--packet", n, "--json").stdout for n in (1, 2, 3)]
    rules = [json.loads(answer)["rule"] for answer in answers]
    assert rules == ["esp-fragment", "esp-reassembled", "esp-decrypted"]
