"""No real address leaves in an IP header or a quote, whatever the traffic."""

import random
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from testbed.network import CLIENT
from tests.support import pcap
from tests.support.captures import every_capture, frames_of, tshark
from tests.support.card_frames import every_kind
from tests.support.needs import data_file
from tests.support.site import SEED

ADDRESSES = [f"{layer}.{end}" for layer in ("ip", "ipv6") for end in ("src", "dst")]
TEMPLATES = [frame for frame in map(bytes, every_kind("out")) if len(frame) > 14]


def outbound_addresses(packet):
    """The outer source; and in an ICMP error, the quote's destination."""
    layers = packet["frame.protocols"][0].split(":")
    family = next((layer for layer in layers if layer in ("ip", "ipv6")), None)
    if family is None:
        return []
    quoted = (
        packet[f"{family}.dst"][1:2] if "icmp" in ":".join(layers) and "gre" not in layers else []
    )
    return packet[f"{family}.src"][:1] + quoted


@every_capture
def test_the_shared_captures(site, name, prefixes):
    """Chance may leave an address as it was under one key, but not under each of six."""
    path, pools = data_file("captures", name), [ip_network(prefix) for prefix in prefixes]
    site.configure(*prefixes)
    frames, builder = list(frames_of(path)), pcap.Pcapng()
    link_types = sorted({link_type for link_type, _ in frames})
    capture = builder.section() + b"".join(map(builder.interface, link_types))
    for number, (link_type, record) in enumerate(frames):
        capture += builder.packet(
            record.data, number, link_types.index(link_type), missing=record.missing
        )
    runs = [capture]
    for key in range(6):
        site.write_key("wireveil.seed", bytes([key]) + SEED[1:])
        runs.append(site.rewrite_capture(capture))
        counted = sum(site.summary["passed"].values()) + sum(site.summary["dropped"].values())
        assert (site.summary["translated"] + counted, site.summary["exposed"]) == (len(frames), 0)
    (site.directory / "runs").write_bytes(b"".join(runs))

    packets = tshark(site.directory / "runs", "frame.time_epoch", "frame.protocols", *ADDRESSES)
    versions = {}
    for packet in packets:
        versions.setdefault(packet["frame.time_epoch"][0], []).append(outbound_addresses(packet))
    assert len(versions) == len(frames)
    for time, (real, *left) in versions.items():
        for place, address in enumerate(real):
            if left and any(ip_address(address) in pool for pool in pools):
                assert any(addresses[place] != address for addresses in left), time


@settings(max_examples=25)
@given(st.integers(0, 2**32))
@pytest.mark.parametrize("unlink", [[], ["ip-id", "flow-label", "tcp-timestamps"]])
def test_damaged_frames_add_up_and_keep_no_real_source(site, unlink, seed):
    site.configure(unlink=unlink)
    chance, frames = random.Random(seed), []
    for frame in chance.choices(TEMPLATES, k=2000):
        frame = bytearray(frame)
        for _ in range(chance.randrange(4)):
            frame[chance.randrange(14, min(len(frame), 130))] = chance.choice(
                [0, 1, 255, chance.randrange(256)]
            )
        frames.append(bytes(frame[: chance.choice([None, None, chance.randrange(len(frame))])]))
    left = site.rewrite(frames)
    assert (site.summary["read"], site.summary["written"]) == (len(frames), len(left))
    ipv6 = [frame for frame in left if frame[12:14] == b"\x86\xdd"]
    assert len(ipv6) > 50
    assert not any(frame[22:38] == ip_address(CLIENT[6]).packed for frame in ipv6)
