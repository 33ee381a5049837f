"""Captures through one node, against the oracle."""

import math
import random
import struct

import numpy as np
import pytest
from scapy.layers.inet import UDP

from tests.ibf import oracle
from tests.ibf.support import IBF_SEED, KEY, NAME, POOL, configure, fate, forward, forward_capture
from tests.support import pcap
from tests.support.needs import ROOT
from tests.support.site import ETHER, NOW, ip
from wireveil.common.errors import InputError
from wireveil.device.offline import OfflineDevice

EVERY_SHAPE = [
    *((f, k, 2 + (k * 7) % 15) for f in ("aes", "static") for k in range(1, 17)),
    *(("aes", 5, ports) for ports in (2, 3, 4, 5, 16)),
    *(("moustique", k, 2) for k in (1, 2, 5, 6, 16)),
]


@pytest.mark.parametrize(("function", "k", "ports"), EVERY_SHAPE)
def test_a_frame_leaves_by_every_link_in_its_filter(site, function, k, ports):
    node = configure(site, function=function, k=k, ports=ports, max_ones=256)
    chance = random.Random(f"{function} {k}")
    for port in {0, chance.randrange(ports), ports - 1}:
        frames, expected = [], []
        for _ in range(2 if function == "moustique" else 12):
            nonce, chosen = chance.randbytes(16), chance.sample(range(ports), min(ports, 3) - 1)
            bits = node.filter(port, chosen, nonce)
            if chance.random() < 0.5:  # A link needs every one of its bits.
                bits &= ~(1 << chance.choice([n for n in range(256) if bits >> n & 1]))
            frames.append(oracle.frame(bits, nonce))
            later = oracle.one_hop_later(frames[-1])
            expected += [(out, later) for out in node.egress(port, ports, bits, nonce)]
        assert forward(site, frames, port) == expected


def test_a_full_filter_leaves_by_every_port_but_its_own(site):
    configure(site, ports=16, max_ones=256)
    for port in range(16):
        left = forward(site, [oracle.frame(2**256 - 1, bytes(16))], port)
        assert [out for out, _ in left] == [n for n in range(16) if n != port]


def test_each_check_has_its_counter(site):
    node = configure(site, max_ones=40)
    good, bits = node.frame(0, [1], payload=b""), node.filter(0, [1], bytes(16))

    def filled(ones):
        spare = [1 << n for n in range(256) if not bits >> n & 1]
        return oracle.frame(bits + sum(spare[: ones - bits.bit_count()]), bytes(16))

    fates = [
        ("ibf-forwarded", [good, node.frame(0, [1], ttl=2), node.frame(0, [1], ttl=255)]),
        ("ibf-forwarded", [filled(40), good[:12] + b"\x88\xa8\0\1\x81\0\0\2" + good[12:]]),
        ("ibf-ones", [filled(41), filled(256)]),
        ("ibf-ttl", [node.frame(0, [1], ttl=ttl) for ttl in (0, 1)]),
        ("ibf-version", [node.frame(0, [1], version=n) for n in range(16) if n != 1]),
        ("ibf-epoch", [oracle.frame(bits, bytes(16), epoch=n) for n in range(1, 16)]),
        ("ibf-short", [good[:size] for size in range(14, len(good))]),
        ("ibf-ethertype", [ETHER / ip(4) / UDP(), good[:13], good[:12] + b"\xdc\xac" + good[14:]]),
        ("ibf-no-link", [node.frame(0, []), node.frame(0, [0]), node.frame(2, [1])]),
        ("ibf-no-link", [oracle.frame(bits, bytes(15) + b"\1")]),
    ]
    for reason, frames in fates:
        left = forward(site, frames)
        assert site.summary["passed"] | site.summary["dropped"] == {reason: len(frames)}
        assert len(left) == len(frames) * (reason == "ibf-forwarded")


def test_lispp_keeps_its_two_ports_beside_it(site):
    node, packet = configure(site, pools=POOL), ETHER / ip(4) / UDP(sport=40000)
    left = forward(site, [packet, node.frame(0, [2, 3]), packet])
    assert [out for out, _ in left] == [1, 2, 3, 1]
    assert site.summary["translated"] == 2
    assert fate(site, packet, port=2) == "ibf-ethertype"


def test_a_tunnel_policy_is_enough_to_keep_ip_flowing_beside_it(site):
    policy = '[[policy]]\nsrc = "0.0.0.0/0"\ndst = "0.0.0.0/0"\naction = "bypass"\n'
    node, packet = configure(site, pools=policy), ETHER / ip(4) / UDP(sport=40000)
    assert [out for out, _ in forward(site, [packet, node.frame(0, [2])])] == [1, 2]


@pytest.mark.parametrize("grace", [0, 10, 30, 45, 60])
def test_an_epoch_is_accepted_from_grace_before_it_to_grace_after(site, grace):
    configure(site, rotate="1m", grace=f"{grace}s")
    epoch = NOW // 60
    frame = oracle.Node(NAME, IBF_SEED, epoch).frame(0, [1])
    seconds = range(NOW - 70, NOW + 130)
    records = [pcap.Record(frame + second.to_bytes(8), second) for second in seconds]
    left = forward_capture(site, pcap.write(records), 0)
    accepted = range(epoch * 60 - grace, (epoch + 1) * 60 + grace)
    assert [int.from_bytes(frame[-8:]) for _, frame in left] == list(accepted)
    assert site.summary["dropped"] == {"ibf-epoch": len(seconds) - len(accepted)}
    assert fate(site, frame, second=NOW + 16 * 60) == "ibf-no-link"


def test_the_registers_hold_k3_and_o2_and_nothing_above_them(site):
    configure(site, rotate="1h")
    node = oracle.Node(NAME, IBF_SEED, NOW // 3600)
    contents = OfflineDevice(site.keyring()).key_for(NOW)
    written = contents.bank_bytes() + b"".join(slot.content for slot in contents.slots)
    assert node.k3[:16] in written
    assert all(node.o2(a, b)[:16] in written for a in range(4) for b in range(4))
    for secret in (IBF_SEED, node.key, node.k1, node.k2, node.o1):
        assert secret[:4] not in written
        assert secret[3::-1] not in written


def test_a_million_guesses_pass_as_often_as_theory_says(site):
    configure(site)
    generator, batch, passed = np.random.default_rng(1), 250_000, np.zeros(4)
    start = struct.pack("<4I", NOW, 0, 66, 66) + oracle.frame(0, bytes(16))[:18]
    records = np.tile(np.frombuffer(start + bytes(48), np.uint8), (batch, 1))
    # The best guess sets as many bits as are allowed.
    filters = np.packbits(generator.permuted(np.tile(np.arange(256) < 64, (4096, 1)), axis=1), 1)
    for _ in range(4):
        records[:, -48:-32] = generator.integers(0, 256, (batch, 16), np.uint8)
        records[:, -32:] = filters[generator.integers(0, 4096, batch)]
        left = forward_capture(site, pcap.write([]) + records.tobytes(), 0)
        assert set(site.summary["dropped"]) == {"ibf-no-link"}
        passed += np.bincount([out for out, _ in left], minlength=4)
    expected = 10**6 * (64 / 256) ** 5
    assert passed[0] == 0
    assert all(abs(count - expected) < 4 * math.sqrt(expected) for count in passed[1:]), passed
    assert abs(passed.sum() - 3 * expected) < 3 * math.sqrt(3 * expected)


def test_a_captured_filter_carries_any_payload_unless_it_is_bound(site):
    payloads = [bytes(range(size)) for size in range(140)] + [bytes(9000)]
    node = configure(site)
    frames = [node.frame(0, [1], oracle.bound_nonce(b"saltsalt", p), payload=p) for p in payloads]
    forged = [frame + b"\0" for frame in frames] + [frame[:-1] + b"\xff" for frame in frames[1:]]
    forged += [frame[:16] + b"\x08\0" + frame[18:] for frame in frames]
    assert len(forward(site, forged)) == len(forged)
    configure(site, bind_payload=True)
    assert forward(site, frames + forged) == [(1, oracle.one_hop_later(f)) for f in frames]
    assert site.summary["dropped"] == {"ibf-payload": len(forged)}
    cut = pcap.write([pcap.Record(frames[9], NOW, missing=1)])
    assert forward_capture(site, cut, 0) == []


def test_a_replay_is_dropped_whatever_else_is_changed(site):
    node = configure(site, replay_cache=1024)
    first = node.frame(0, [1, 2])
    replays = [first, first + b"more", node.frame(0, [2], ttl=5)]
    guesses = [oracle.frame(2**20 - 1, n.to_bytes(16)) for n in range(5000)]
    left = forward(
        site, [first, *guesses, *replays, node.frame(0, [1], b"another nonce..."), first]
    )
    assert [out for out, _ in left] == [1, 2, 1]
    assert site.summary["dropped"] == {"ibf-no-link": 5000, "ibf-replay": 4}


def test_the_replay_cache_forgets_as_the_manual_says(site):
    node, size = configure(site, replay_cache=1024, k=1), 1024
    frames = [node.frame(0, [1], n.to_bytes(16)) for n in range(size)]
    assert len({frame for _, frame in forward(site, frames)}) == size
    # Each is replayed after `size` others.
    forward(site, frames * 2)
    assert site.summary["dropped"]["ibf-replay"] / size == pytest.approx(1 / math.e, abs=0.05)


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ({"k": 0}, "ibf.k: write a number from 1 to 16"),
        ({"k": 17}, "ibf.k"),
        ({"k": "5"}, "ibf.k: this value does not fit; write a whole number"),
        ({"ports": 17}, "ibf.ports: write a number from 2 to 16"),
        ({"ports": 1}, "ibf.ports"),
        ({"max_ones": 257}, "ibf.max_ones"),
        ({"max_ones": 4}, "ibf.max_ones"),
        ({"function": "des"}, 'ibf.function: this value does not fit; write "aes" or'),
        ({"node": ""}, "ibf.node"),
        ({"nodes": "a"}, "ibf.nodes: there is no such key; did you mean node"),
        ({"seed_file": "fabric.seed"}, "ibf.key_file: name either"),
        ({"grace": "1s"}, "ibf.grace: only keys from a seed_file change"),
        ({"rotate": "0s"}, "ibf.rotate"),
        ({"rotate": "1m", "grace": "61s"}, "ibf.grace: write at most one epoch"),
        ({"key_file": "lost.key"}, "ibf.key_file: cannot read"),
        ({"replay_cache": 1000}, "a power of two"),
        ({"bind_payload": "yes"}, "write true or false"),
        ({"bind_payload": True, "function": "static"}, "does not read the whole nonce"),
    ],
)
def test_a_wrong_table_is_refused_with_its_fix(site, table, complaint):
    configure(site, **table)
    with pytest.raises(InputError) as refusal:
        site.keyring()
    assert complaint in str(refusal.value)
    assert KEY.hex() not in str(refusal.value)


@pytest.mark.parametrize("command", ["apply", "run --inside net_null0 --outside net_null1"])
def test_moustique_needs_insecure_to_go_live(site, command):
    configure(site, function="moustique", ports=2)
    assert "--insecure" in site.run(*command.split(), status=2).stderr


def test_rewrite_warns_of_moustique(site):
    configure(site, function="moustique", ports=2)
    command = "rewrite", "--port=0", ROOT / "docs/inside.pcap", "out.pcapng"
    assert "warning: Moustique is broken" in site.run(*command).stderr
