"""The card's plugin grows, shrinks and counts a tunnel's frames as the software NIC does."""

import pytest
from scapy.layers.inet import ICMP, IP, TCP

from testbed.network import CLIENT, SERVER
from tests.esp.support import (
    FAR_HOST,
    NEAR_HOST,
    SUITES,
    Peer,
    configure,
    in_fragments,
    incoming,
    outer_of,
    outgoing,
    protect,
    sa_pair,
)
from tests.support.card import EVERY_MODULE, EVERY_PLACEMENT, Placement, assert_same_by_port
from tests.support.card_tunnels import ROUTES, fix_ivs, from_inside, from_outside
from tests.support.site import ETHER, ip
from wireveil.common.errors import InputError

ALONE = {"WV_WITH_ESP": 1, "WV_WITH_LISPP": 0, "WV_PIF_PACKET_INFO": 1}


@pytest.fixture(autouse=True)
def _same_ivs(monkeypatch):
    fix_ivs(monkeypatch)


@pytest.fixture
def lone_card(empty_card, site):
    site.config.write_text(protect(4) + protect(6) + sa_pair(site, outer=6))
    empty_card.load(**ALONE).key(site)
    return empty_card


@pytest.mark.parametrize(
    ("suite", "outer", "options"),
    [
        ("gcm-128", 4, {}),
        ("gcm-256", 6, {"esn": True, "more": ROUTES}),
        ("ctr-128-sha256", 6, {"udp_ports": [4500, 4500]}),
        ("ctr-256-sha256", 4, {"udp_ports": [4500, 4500], "more": ROUTES}),
        ("ctr-128-md5", 4, {}),
        ("null", 6, {}),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else None,
)
def test_frames_leave_as_from_the_twin(empty_card, site, suite, outer, options):
    configure(site, SUITES[suite], outer, **options)
    keyring = site.keyring
    site.keyring = lambda: type(keyring())(keyring().config._replace(insecure=True))
    card, peer = empty_card.load(**EVERY_MODULE), Peer(SUITES[suite], outer, esn="esn" in options)
    card.key(site)
    left = assert_same_by_port(card, site, from_inside(), 0)
    assert site.summary["dropped"]["too-big"] == [out for out, _ in left].count(0) == 2
    assert site.summary["translated"] > 30
    assert_same_by_port(card, site, from_outside(peer, options.get("udp_ports")), 1)
    assert site.summary["translated"] >= 23
    assert {"unprotected", "policy-mismatch"} < set(site.summary["dropped"])


def test_a_frame_may_grow_or_shrink_across_any_split(lone_card, site):
    payloads = [bytes(range(60 + n % 9)) for n in range(len(EVERY_PLACEMENT))]
    inner, peer = [outgoing(4, payload) for payload in payloads], Peer(outer=6)
    left = assert_same_by_port(lone_card, site, [ETHER / p for p in inner], 0, EVERY_PLACEMENT)
    assert [peer.open(frame) for _, frame in left] == list(map(bytes, inner))
    inner = [incoming(4, payload) for payload in payloads]
    left = assert_same_by_port(lone_card, site, list(map(peer.seal, inner)), 1, EVERY_PLACEMENT)
    assert [frame[14:] for _, frame in left] == list(map(bytes, inner))


def test_a_frame_shorter_than_its_parsed_headers_is_padded(lone_card):
    inner = IP(src=FAR_HOST[4], dst=NEAR_HOST[4], proto=253) / b"x"
    assert lone_card.receive(Peer(outer=6).seal(inner), "in") == bytes(ETHER / inner).ljust(
        62, b"\0"
    )


def test_a_frame_that_would_outgrow_its_buffer_is_dropped(empty_card, site):
    site.config.write_text(protect(4) + sa_pair(site, out={"mtu": 9000}))
    empty_card.load(**ALONE).key(site)
    # With 66 bytes before it, the tunnel's frame just fills 2,048.
    fits, over = (ETHER / outgoing(4, bytes(size)) for size in (1886, 1887))
    assert len(empty_card.receive(fits, placement=Placement(66, 2))) == 2048 - 66
    assert empty_card.receive(over, placement=Placement(66, 2)) is None
    assert empty_card.take_counters().summary()["dropped"] == {"no-room": 1}


def test_a_card_neither_fragments_nor_reassembles(lone_card):
    ((port, answer),) = lone_card.receive_on_port(ETHER / outgoing(4, bytes(1450)), 0)
    assert (port, outer_of(answer)[ICMP].nexthopmtu) == (0, 1426)
    parts = in_fragments(Peer(outer=6).seal(incoming(4, bytes(100))), 96)
    assert [lone_card.receive(part, "in") for part in parts] == [None, None]
    assert lone_card.take_counters().summary()["dropped"] == {"too-big": 1, "esp-fragment": 2}


def test_tunnels_and_lispp_take_turns_at_one_cache_entry(empty_card, site):
    site.configure(top=protect(4) + sa_pair(site), engine="t-table")
    empty_card.load(**EVERY_MODULE).key(site)
    assert_same_by_port(
        empty_card, site, [ETHER / outgoing(), ETHER / ip(4) / TCP(sport=40000)] * 10, 0
    )
    assert site.summary["translated"] == 20


def test_inbound_a_policy_sees_the_address_that_lispp_restores(empty_card, site):
    hidden = map(
        outer_of, site.rewrite([ETHER / ip(4) / TCP(sport=port) for port in (40000, 40001)])
    )
    replies = [ETHER / ip(4, h.dst, h.src) / TCP(sport=h.dport, dport=h.sport) for h in hidden]
    configure(site, policies=protect(src=CLIENT[4], dst=SERVER[4], protocol="tcp", src_port=40000))
    empty_card.load(**EVERY_MODULE).key(site)
    assert_same_by_port(empty_card, site, replies, 1)
    assert (site.summary["dropped"], site.summary["translated"]) == ({"unprotected": 1}, 1)


def test_without_tunnels_the_image_is_plain_lispp(empty_card, site):
    card = empty_card.load(**EVERY_MODULE)
    card.key(site)
    assert_same_by_port(card, site, from_inside(), 0)
    assert site.summary["translated"] == 3


def test_the_default_image_refuses_tunnels(card, site):
    with pytest.raises(InputError, match="MODULES=esp"):
        card.key(configure(site))
