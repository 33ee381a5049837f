"""A short soak, and proof that each of its judges can find fault."""

import mmap
import os
import subprocess
import sys
from collections import Counter

import pytest
from scapy.layers.inet import ICMP, IP, UDP
from scapy.layers.inet6 import ICMPv6DestUnreach, IPv6
from scapy.layers.ipsec import ESP

from testbed.namespace import Namespace, cable
from testbed.soak import accounts
from testbed.soak.addresses import POOLS, PROTECTED, SECRET, SUBSCRIBER_PORTS
from testbed.soak.resources import Resources
from testbed.soak.witness import Witness
from tests.support.needs import ROOT
from tests.support.site import ETHER

FOUR, _, SIX, _ = (pool.subscriber for pool in POOLS["west"])
REAL = UDP(sport=SUBSCRIBER_PORTS[0], dport=7000)
FAR = "203.0.113.2"


def v4(src="100.64.9.9", dst=FAR, **fields):
    return IP(src=src, dst=dst, **fields)


def test_a_short_soak_finds_no_breach():
    command = sys.executable, "-m", "testbed.soak", "--seconds", "9", "--pair-seconds", "0"
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["no breach"]), done.stderr


@pytest.fixture
def witness():
    with Namespace("internet") as internet:
        cable(internet, "west", internet, "east")
        yield Witness(internet)


@pytest.mark.parametrize(
    ("packets", "words"),
    [
        ([v4(FOUR) / REAL], FOUR),
        ([v4(FOUR) / UDP(sport=port) for port in range(5)], FOUR),
        ([v4(FOUR, frag=9, proto=17) / bytes(8)], FOUR),
        ([v4() / ICMP(type=3) / v4(FAR, FOUR) / UDP(dport=REAL.sport)], FOUR),
        ([IPv6(src="::1") / ICMPv6DestUnreach() / IPv6(src="::1", dst=SIX)], SIX),
        ([v4(PROTECTED["west"][0]) / REAL], PROTECTED["west"][0]),
        ([v4() / ESP(spi=0x101, seq=1, data=SECRET)], "plaintext"),
        ([v4() / ESP(spi=0x101, seq=seq) for seq in (1, 2, 2)], "0x101 again"),
    ],
)
def test_the_witness_sees_each_kind_of_leak(witness, packets, words):
    for packet in packets:
        witness.see("west", bytes(ETHER / packet))
    (breach,) = witness.breaches()
    assert words in breach


def test_one_frame_too_few_anywhere_is_a_breach():
    box = Counter(offered=9, read=9, metrics=9, translated=5, passed=3, dropped=1, delivered=8)
    box.update({"outside": 4, "witnessed": 4, "dropped as protocol": 1})
    box.update({"pinned": 1, "esp-encrypted": 1, "ibf-forwarded": 1})
    books = {"west": box, "monitor": Counter(offered=3, read=3, written=2, left_out=1, delivered=2)}
    forbidden = {"west": Counter(protocol=1)}
    assert not list(accounts.breaches(books, forbidden))
    for party, counts in books.items():
        for key in counts:
            assert list(accounts.breaches(books | {party: counts - Counter([key])}, forbidden)), key


def test_growth_is_a_breach():
    resources = Resources({"this": os.getpid()})
    with Namespace("leaky") as leaky:
        for _ in range(8):
            leaky.enter_context(mmap.mmap(-1, 4 << 20)).write(bytes(4 << 20))
            leaky.packet_socket("lo", 0)
            resources.sample()
    assert {breach.split()[-1] for breach in resources.breaches()} == {"resident", "descriptors"}
