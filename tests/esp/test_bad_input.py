"""Whatever is wrong with an ESP packet, it is dropped and counted, and none of it leaves."""

import random

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.esp.support import (
    ENGINES,
    GCM,
    IN_SPI,
    SUITES,
    Peer,
    configure,
    incoming,
    outgoing,
    protect,
    table,
)
from tests.support import pcap
from tests.support.site import ETHER, NOW

INNER = bytes(incoming(4, b"12"))  # it needs no padding
_HEADERS = Peer().frame(b"")


def frame_of(esp):
    """Quicker than scapy. ESP does not look at the outer checksum."""
    return _HEADERS[:16] + (20 + len(esp)).to_bytes(2, "big") + _HEADERS[18:] + esp


def sealed(plain, sequence=1):
    """Authentic, whatever `plain` holds."""
    header, key = IN_SPI.to_bytes(4, "big") + sequence.to_bytes(4, "big"), GCM.key(IN_SPI)
    iv = sequence.to_bytes(8, "big")
    return frame_of(header + iv + AESGCM(key[:-4]).encrypt(key[-4:] + iv, plain, header))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["gcm-256", "ctr-128-sha256", "ctr-128-md5"])
def test_no_changed_bit_and_no_cut_gets_through(site, name, engine):
    configure(site, SUITES[name], engine=engine)
    esp = Peer(SUITES[name]).esp(incoming(), 3)
    number = int.from_bytes(esp, "big")
    flipped = [(number ^ 1 << bit).to_bytes(len(esp), "big") for bit in range(8 * len(esp))]
    cut = [esp[:size] for size in range(len(esp))]
    # The real one comes last: no forgery has moved the window or used its number.
    assert site.rewrite(map(frame_of, [*flipped, *cut, esp]), "in") == [bytes(ETHER / incoming())]
    whole_words = (len(esp) - 16 - (12 if "md5" in name else 16)) // 4 - 1
    assert site.summary["dropped"] == {
        "unknown-spi": 32,
        "bad-icv": len(flipped) - 32 + whole_words,
        "esp-short": len(cut) - whole_words,
    }


@pytest.mark.parametrize(
    ("plain", "fate"),
    [
        (INNER + b"\0\4", "translated"),
        (INNER + bytes(range(1, 253)) + b"\xfc\4", "translated"),
        (INNER + b"\1\2\3\5\4\4", "bad-padding"),
        (INNER + b"\0\0\0\0\4\4", "bad-padding"),
        (b"\1\2\3\4", "bad-padding"),
        (b"\1\2\2\4", "esp-payload"),
        (INNER + b"\0\x11", "esp-payload"),
        (INNER + b"\0\x29", "esp-payload"),
        (INNER[:-4] + b"\0\4", "esp-payload"),
        (INNER + b"\0\x3b", "esp-filler"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[-4:].hex(),
)
def test_an_authentic_packet_is_still_checked(site, plain, fate):
    assert configure(site).fate(sealed(plain), "in") == fate


def test_filler_behind_the_inner_packet_and_the_frame_stays_behind(site):
    frame = sealed(INNER + b"filler!!\0\4") + b"ethernet"
    assert configure(site).rewrite([frame], "in") == [bytes(ETHER / incoming(4, b"12"))]


def test_strangers_at_the_endpoint_are_dropped_though_all_else_bypasses(site):
    bypass = table("policy", src="0.0.0.0/0", dst="0.0.0.0/0", action="bypass")
    peer, ports = Peer(), (4500, 4500)
    configure(site, policies=protect() + bypass)
    assert site.fate(Peer(spis=(0x301, 0x302)).seal(incoming()), "in") == "unknown-spi"
    assert site.fate(peer.frame(peer.esp(incoming())[:32], flags="MF"), "in") == "esp-fragment"
    assert site.fate(peer.seal(incoming(), frag=9), "in") == "esp-fragment"
    assert site.fate(peer.seal(incoming(), dst="192.0.2.9"), "in") == "not-pool"
    configure(site, policies=protect() + bypass, udp_ports=ports)
    assert site.fate(peer.frame(b"\xff", ports), "in") == "esp-filler"
    assert site.fate(peer.frame(b"\0\0\0\0IKE", ports), "in") == "not-pool"
    assert site.fate(peer.frame(b"\0\0\3\2" + bytes(40), ports), "in") == "unknown-spi"


def test_a_capture_s_cut_packets_are_dropped(site):
    configure(site)
    for frame, direction in ((bytes(ETHER / outgoing()), "out"), (sealed(INNER + b"\0\4"), "in")):
        cuts = [pcap.Record(frame[:n], NOW, 0, len(frame) - n) for n in range(14, len(frame))]
        assert pcap.read(site.rewrite_capture(pcap.write(cuts), direction)) == []
        assert site.summary["dropped"] == {"truncated": len(cuts)}


@settings(max_examples=30)
@given(
    window=st.sampled_from([32, 64, 1024, 1984]),
    steps=st.lists(st.integers(-70, 70) | st.integers(-2100, 2100), min_size=1, max_size=150),
)
def test_the_window_is_rfc_4303_s(site, window, steps):
    configure(site, into={"replay_window": window})
    top, seen, frames, accepted = 0, {0}, [], []
    for index, step in enumerate(steps):
        sequence, inner = max(top + step, 0), INNER[:-2] + index.to_bytes(2, "big")
        frames.append(sealed(inner + b"\0\4", sequence))
        if sequence > top - window and sequence not in seen:
            top, seen = max(top, sequence), seen | {sequence}
            accepted.append(inner)
    assert [frame[14:] for frame in site.rewrite(frames, "in")] == accepted
    assert set(site.summary["dropped"]) <= {"replay"}


def test_a_late_packet_from_before_the_low_half_wrapped_is_accepted_once(site):
    configure(site, esn=True)
    peer = Peer(esn=True)
    numbers = [2**32 - 5, 2**32 + 5, 2**32 - 1, 2**32 - 1, 2**32, 2**32 - 5000]
    assert len(site.rewrite([peer.seal(incoming(), number) for number in numbers], "in")) == 4
    assert site.summary["dropped"] == {"replay": 2}


@pytest.mark.parametrize("direction", ["out", "in"])
def test_damaged_frames_are_each_counted_once_and_never_show_their_payload(site, direction):
    configure(site, SUITES["null" if direction == "in" else "gcm-128"], into={"replay_window": 0})
    chance, peer = random.Random(5), Peer(SUITES["null"])
    secret = b"secret-secret"
    whole = (
        [peer.seal(incoming(f, secret)) for f in (4, 6)]
        if direction == "in"
        else [bytes(ETHER / outgoing(f, secret)) for f in (4, 6)]
    )
    frames = []
    for _ in range(4000):
        frame = bytearray(chance.choice(whole))
        frame[chance.randrange(14, len(frame))] = chance.randrange(256)
        frames.append(frame[: chance.choice([len(frame)] * 3 + [chance.randrange(len(frame))])])
    left = site.rewrite(frames, direction)
    assert (site.summary["read"], site.summary["written"]) == (len(frames), len(left))
    assert 1000 < len(left) < 3500
    assert direction == "in" or [frame.hex() for frame in left if secret in frame] == []
