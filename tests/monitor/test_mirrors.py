"""A mirror that the operator names is opened, and any other tunnel is not."""

import json
import re
from pathlib import Path

import pytest
from scapy.layers.l2 import GRE

from bench.monitor_traffic import isp_full
from tests.esp.support import in_fragments
from tests.monitor.feeds import capture_of, copies_in, dissect, feed_tables, names_in, run_feed
from tests.monitor.mirrors import NAMED, WRAPS, behind, ipv4, ipv6, type_2, type_3, vxlan
from tests.monitor.traffic import client, labels, quick_query
from wireveil.common.errors import InputError
from wireveil.config.load import parse_config

QUERY = quick_query(client(1), "a.example")


def test_wireshark_finds_the_frame_in_each_of_the_test_s_mirrors():
    capture = capture_of(wrap(QUERY) for wrap in WRAPS.values())
    fields = "dns.qry.name", "tls.handshake.extensions_server_name", "http.host"
    rows = dissect(capture, *fields, options=["vxlan.udp.port:4789,8472"])
    assert names_in(rows) == ["a.example"] * len(WRAPS)


@pytest.mark.parametrize("kind", WRAPS)
def test_a_mirror_gives_the_feed_that_a_tap_gives(kind):
    frames, policy = isp_full(80), {"alpha": 2, "macs": "keep", "vlans": "keep"}
    tapped = run_feed(frames, top=NAMED, **policy)
    mirrored = run_feed(map(WRAPS[kind], frames), top=NAMED, **policy)
    assert mirrored.copies == tapped.copies
    assert mirrored.summary == tapped.summary | {"mirrored": len(frames)}
    assert tapped.summary["mirrored"] == 0 < tapped.summary["names"]["total"]


def test_type_3_may_carry_ip_alone():
    feed = run_feed([behind(ipv4() / type_3(ft=2))(QUERY[14:])], top=NAMED, alpha=1, macs="keep")
    assert feed.frames == run_feed([QUERY], alpha=1).frames


def test_other_tunnels_give_their_outer_header_as_without_a_mirror():
    others = [
        ipv4(src="192.0.2.16") / type_2(),
        ipv4(dst="192.0.2.98") / type_2(),
        ipv4(src="192.0.2.99", dst="192.0.2.1") / type_2(),
        ipv4(frag=1, proto=47) / type_2(),
        ipv6() / type_2(8),
        ipv6() / GRE(proto=0x88BE),  # type I has no session
        ipv4() / GRE(proto=0x6558),
        ipv4() / type_2(version=1),
        ipv4() / type_3(ver=1),
        ipv4() / type_3(ft=1),
        ipv4() / vxlan(70001),
        ipv4() / vxlan(port=8472),
        ipv4() / vxlan(flags=0),
        ipv4() / vxlan(flags=12),
        ipv6(src="2001:db8:e::2") / vxlan(port=8472),
    ]
    frames = [behind(headers)(QUERY) for headers in others]
    feed = run_feed(frames, top=NAMED, alpha=1)
    assert feed == run_feed(frames, alpha=1)
    assert (feed.summary["written"], labels("a.example") in feed.content) == (len(others), False)


def test_a_subscriber_cannot_make_up_clients_by_imitating_the_mirror():
    forged = [WRAPS["VXLAN"](quick_query(client(n), "rare.example")) for n in range(5)]
    feed = run_feed(map(WRAPS["type II"], forged), top=NAMED, alpha=2)
    assert feed.frames == run_feed(forged, alpha=2).frames
    assert feed.summary["names"]["total"] == 0


@pytest.mark.parametrize("kind", WRAPS)
def test_a_cut_mirror_reads_as_a_cut_capture(kind):
    whole = WRAPS[kind](QUERY)
    start = len(whole) - len(QUERY)
    cuts = run_feed((whole[:size] for size in range(len(whole))), top=NAMED, alpha=1)
    outer = run_feed((whole[:size] for size in range(start + 1)), alpha=1)
    inner = run_feed((QUERY[:size] for size in range(1, len(QUERY))), alpha=1)
    assert cuts.frames == outer.frames + inner.frames
    assert cuts.summary["mirrored"] == len(QUERY) - 1


def test_a_fragmented_mirror_gives_what_its_first_fragment_holds():
    first, later = in_fragments(WRAPS["type II"](QUERY), 64)
    feed = run_feed([first, later], top=NAMED, alpha=1)
    assert feed.frames == run_feed([QUERY[:48], later], alpha=1).frames


def test_the_command_reads_a_mirror_and_says_so(site):
    site.config.write_text(NAMED + feed_tables({"output": "a.pcapng", "alpha": 1}))
    capture = capture_of([WRAPS["type II"](QUERY)])
    report = site.run("monitor", "--read", "-", "--json", input=capture, text=False).stdout
    (copy,) = copies_in((site.directory / "a.pcapng").read_bytes())
    assert labels("a.example") in copy.data
    assert QUERY[26:30] not in copy.data
    assert json.loads(report)["feeds"][0]["mirrored"] == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('type = "gre"', "mirror[0].type"),
        ('type = "erspan"\nid = 1024', "mirror[0].id: write a number from 0 to 1023"),
        ('type = "erspan"\nport = 4789', "ERSPAN has no port"),
        ('type = "vxlan"\nport = 0', "mirror[0].port: write a UDP port"),
        ('type = "vxlan"\nsrc = "::1"', "mirror[0].src: write an IPv4 address"),
    ],
)
def test_a_wrong_mirror_is_refused_by_its_key(keys, message):
    text = f'[[monitor.mirror]]\ndst = "192.0.2.9"\n{keys}\n' + feed_tables({"output": "a"})
    with pytest.raises(InputError, match=re.escape(message)):
        parse_config(text, Path("wireveil.toml"))
