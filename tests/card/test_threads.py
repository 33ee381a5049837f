"""The plugin with its threads interleaved by a seeded scheduler, against the CPU or an oracle."""

import random
from collections import Counter
from contextlib import suppress
from itertools import combinations

import pytest
from scapy.layers.inet import UDP

from testbed.network import CLIENT, POOLS
from tests.card.test_pins import Both
from tests.esp import support as esp
from tests.ibf import support as ibf
from tests.ibf.oracle import one_hop_later
from tests.rotation.wire import END, SMALL_POOL, end_of, quick_frame
from tests.support.card import NAME, TrapError
from tests.support.card_build import Fault
from tests.support.card_frames import many_flows
from tests.support.card_threads import THREADS, busiest_words, interleave
from tests.support.flows import flow, pieces
from tests.support.site import ETHER
from wireveil.device.card.memory import open_card
from wireveil.device.registers import Registers
from wireveil.esp.usage import NEVER, Mark, Usage

SEEDS = (1, 2)
EVERYTHING = {"WV_WITH_PINS": 1, "WV_WITH_ESP": 1, "WV_WITH_IBF": 1, "WV_PORTS": 4}
# In the scheduler's rough cycles, a short cipher takes over 3,000 without yielding.
SHORT_TURN = 1500

NO_LOCKS = Fault("shared_state.h", "if (!was_locked)", "if (1)")
SHARES_SCRATCH = Fault("scratch.h", "wv_scratch_tickets.serving != ticket", "ticket & 0")
NO_QUEUE = Fault(
    "scratch.h",
    "uint32_t ticket = wv_scratch_tickets.next++;",
    "while (wv_scratch_tickets.next != wv_scratch_tickets.serving) ctx_swap();"
    "uint32_t ticket = wv_scratch_tickets.next++;",
)
SLEEPS_WITH_A_LOCK = Fault(
    "shared_state.h",
    "sleep(WV_WAIT_CYCLES << times);",
    "wv_lock_take(wv_slots2); sleep(WV_WAIT_CYCLES << times); wv_shared_write(wv_slots2, 0);",
)


def shuffled(items, seed):
    return random.Random(seed).sample(items, len(items))


def mixed_flows(count):
    return shuffled(many_flows(4, "out", count) + many_flows(6, "out", count), 0)


def keys_used_across_changes(card, site, seed):
    """The number of the key that each frame left under, or None if it was no key's result."""
    frames, keys = mixed_flows(150) * 4, [bytes([seed, n]) * 16 for n in range(5)]

    def with_key(key):
        site.write_key("wireveil.seed", key)
        return site

    expected = [with_key(key).rewrite(frames) for key in keys]
    card.key(with_key(keys[0]))
    run = interleave(
        card,
        frames,
        seed,
        stalls=8,
        pace=30,
        host=lambda: [card.key(with_key(k)) for k in keys[1:]],
    )
    return run, [
        by_key.index(left) if left in by_key else None
        for left, *by_key in zip(run.left, *expected, strict=True)
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_keys_change_under_load_at_one_moment_for_the_whole_chip(card, site, seed):
    run, used = keys_used_across_changes(card, site, seed)
    assert set(used) == set(range(5))
    for key in range(4):
        by_age = [(each > key, outcome) for each, outcome in zip(used, run.outcomes, strict=True)]
        last_old = max(outcome.began for is_newer, outcome in by_age if not is_newer)
        assert last_old < min(outcome.ended for is_newer, outcome in by_age if is_newer)
    assert card.take_counters().summary()["translated"] == len(used)


def test_a_host_that_erases_a_bank_without_waiting_is_caught(card, site, monkeypatch):
    monkeypatch.setattr(Registers, "wait_for_spare", lambda *_: True)
    assert any(None in keys_used_across_changes(card, site, seed)[1] for seed in SEEDS)


def test_no_word_of_the_chip_is_touched_by_every_packet(card, site):
    card.key(site)
    frames = mixed_flows(200)
    run = interleave(card, frames, 1)
    assert run.left == site.rewrite(frames)
    busiest = busiest_words(card, run)
    assert 0 < max(busiest.values()) < len(frames) / 8, busiest
    counters = card.take_counters()
    assert counters.summary() == site.summary
    assert sum(count.bytes for count in counters.counts) == sum(map(len, frames))
    # As a host that died in the middle of a change would leave it.
    with open_card(NAME, writable=True) as memory:
        memory.write("wv_island", 0, bytearray(8))
    run = interleave(card, frames, 1)
    assert run.left == site.rewrite(frames)
    assert busiest_words(card, run)["wv_control"] == len(frames)


def many_pools_agree(card, site, seed):
    pools = [f"10.{n}.0.0/24" for n in range(6)] + [f"2001:db8:{n}::/64" for n in range(1, 7)]
    hosts = [pool.split("/")[0].removesuffix("0") + "9" for pool in pools]
    card.key(site.configure(*pools, engine="t-table"))
    ends = shuffled([(host, 20000 + n) for host in hosts for n in range(15)], seed)
    frames = [quick_frame(end, inbound) for inbound in (0, 1) for end in ends]
    expected = site.rewrite(frames[: len(ends)]) + site.rewrite(frames[len(ends) :], "in")
    assert site.summary["translated"] == len(ends)
    return interleave(card, frames, seed, port=[0] * len(ends) + [1] * len(ends)).left == expected


def test_many_pools_share_a_microengines_key_schedule(card, site):
    assert all(many_pools_agree(card, site, seed) for seed in SEEDS)


def test_a_planted_race_shows_only_when_threads_interleave(empty_card, site):
    card = empty_card.load(SHARES_SCRATCH)
    card.key(site.configure(engine="t-table"))
    frames = mixed_flows(20)
    assert list(map(card.receive, frames)) == site.rewrite(frames)
    with suppress(TrapError):  # A torn key schedule may also lead outside its memory.
        assert not many_pools_agree(card, site, 1)


def test_a_seed_repeats_its_run_and_another_does_not(empty_card, site):
    def run(seed):
        empty_card.load().key(site)
        return interleave(empty_card, mixed_flows(50), seed)

    assert run(1) == run(1) != run(2)


@pytest.mark.parametrize("fault", [None, NO_QUEUE], ids=["fair", "planted"])
def test_no_thread_starves_where_aes_yields(empty_card, site, fault):
    """With its tables in CLS, AES yields, and threads that share a key could keep it for ever."""
    card = empty_card.load(fault, WV_LMEM_TABLES=0)
    card.key(site.configure(engine="t-table"))
    frames = many_flows(4, "out", 30)
    frames[12] = many_flows(6, "out", 1)[0]
    run = interleave(card, frames, 1, engines=1, stalls=0)
    assert run.left == site.rewrite(frames)
    overtakers = (
        sum(slow.began < each.began and each.ended < slow.ended for each in run.outcomes)
        for slow in run.outcomes
    )
    assert (max(overtakers) < THREADS) == (fault is None)


def datagrams(count):
    return [
        pieces(flow(family, UDP, (CLIENT[family], 30000 + n)) / bytes(2500), n)
        for n in range(count)
        for family in (4, 6)
    ]


def fragments_among_ciphers(card, site, seed):
    """Returns the run, and what the CPU sends."""
    others = iter(many_flows(6, "out") * 2)
    frames = [f for d in datagrams(30) for f in (*d, *(next(others) for _ in range(6)))]
    card.key(site)
    return interleave(card, frames, seed, stalls=0), site.rewrite(frames)


@pytest.mark.parametrize("seed", SEEDS)
def test_later_fragments_wait_for_a_first_that_ciphers_delay(card, site, seed):
    run, expected = fragments_among_ciphers(card, site, seed)
    assert run.left == expected
    assert run.refused_locks
    assert 0 < run.longest_turn_beside_lock < SHORT_TURN < run.longest_turn / 2


def test_a_cipher_beside_a_lock_is_caught(empty_card, site):
    card = empty_card.load(SLEEPS_WITH_A_LOCK)
    assert fragments_among_ciphers(card, site, 1)[0].longest_turn_beside_lock > SHORT_TURN


def test_a_reused_identification_does_not_reach_the_earlier_subscriber(card, site):
    """Two ports of one outside address are two subscribers."""
    card.key(site)
    earlier, later = (
        [
            f
            for n in range(40)
            for f in pieces(flow(4, UDP, (CLIENT[4], port), "in") / bytes(1500), n)
        ]
        for port in (30000, 30001)
    )
    expected = site.rewrite(earlier + later, "in")
    assert expected[1][30:34] != expected[len(earlier) + 1][30:34]
    left = [interleave(card, frames, 1, port=1, stalls=0).left for frames in (earlier, later)]
    assert left[0] + left[1] == expected
    assert card.receive(later[1], "in") == expected[len(earlier) + 1]  # A duplicate still passes.


def orphans_served_during_the_first_long_waits(card, site):
    card.key(site)
    run = interleave(card, [datagram[1] for datagram in datagrams(12)], 1, engines=1, stalls=0)
    assert not any(run.left)
    assert card.take_counters().summary()["dropped"] == {"fragment-miss": len(run.left)}
    first_four_ended = max(outcome.ended for outcome in run.outcomes[:4])
    return sum(outcome.ended < first_four_ended for outcome in run.outcomes[4:])


def test_orphan_fragments_leave_a_thread_for_other_packets(empty_card, site):
    assert orphans_served_during_the_first_long_waits(empty_card.load(), site) >= 3
    all_may_wait = Fault("shared_state.h", "wv_long_waiters == 3", "0")
    assert orphans_served_during_the_first_long_waits(empty_card.load(all_may_wait), site) == 0


def across(card, ends, seed, inbound=0):
    """Each flow sends three datagrams close together, which must all leave alike."""
    frames = [quick_frame(end, inbound, flags="") for end in ends for _ in range(3)]
    run = interleave(card, frames, seed, port=inbound)
    assert None not in run.left
    assert run.left[::3] == run.left[1::3] == run.left[2::3]
    assert run.longest_turn_beside_lock < SHORT_TURN
    return [end_of(frame, inbound) for frame in run.left[::3]]


def test_pins_are_learned_displaced_and_reused_at_once(empty_card, site):
    """A table this small has four locks, so threads both share them and work side by side."""
    card = empty_card.load(**EVERYTHING)
    site.configure(SMALL_POOL, POOLS[6], top="[pins]\nflows = 256\n")
    # Port 123 is kept, so these flows have only 14 endpoints to share.
    old, new = ([(f"198.51.100.{n + first}", 123) for n in range(7)] for first in (1, 8))
    with open_card(NAME, writable=True) as memory:
        both = Both(card, memory, site)
        for seed, boundary in zip(SEEDS, (END, END + 86400), strict=True):
            ends = old + [(CLIENT[4 + n % 2 * 2], 20000 + 100 * seed + n) for n in range(40)]
            both.advance(boundary - 5)
            outside = across(card, ends, seed)
            assert outside == both.twin.across(ends, flags="")
            assert both.pins["flows"] == len(ends)
            both.advance(boundary - 1, boundary - 0.01, boundary, boundary + 1)
            later = across(card, new + ends, seed)
            assert later == both.twin.across(new + ends, flags="")
            assert later[len(new) :] == outside
            assert across(card, later, seed, 1) == new + ends
            assert both.pins == both.twin.pins
            both.advance(*(boundary + later for later in (400, 401, 402, 800, 802)))
            assert both.pins["flows"] == 0
        assert both.pins["displacements"]


def keyed_for_a_tunnel(card, site, **options):
    esp.configure(site, **options)
    card.key(site)
    return esp.Peer(esn="esn" in options)


@pytest.mark.parametrize("seed", SEEDS)
def test_each_sequence_number_is_sent_once_across_a_carry(empty_card, site, monkeypatch, seed):
    first = 2**32 - 60
    monkeypatch.setattr(
        "wireveil.esp.usages.Usage", lambda *start: Usage(*start[:3], Mark(first - 1), NEVER)
    )
    card = empty_card.load(**EVERYTHING)
    peer = keyed_for_a_tunnel(card, site, esn=True)
    inner = [esp.outgoing(4, bytes([n])) for n in range(120)]
    run = interleave(card, [bytes(ETHER / packet) for packet in inner], seed, stalls=16)
    numbers = [first + (int.from_bytes(frame[38:42]) - first) % 2**32 for frame in run.left]
    assert sorted(numbers) == list(range(first, first + len(inner))) != numbers
    opened = [peer.open(frame, n >> 32) for frame, n in zip(run.left, numbers, strict=True)]
    assert opened == list(map(bytes, inner))


def replays_let_through(card, site, seed):
    """Each packet comes three times. Returns the run, and how many copies of each passed."""
    peer = keyed_for_a_tunnel(card, site, into={"replay_window": 1024})
    inner = [esp.incoming(4, bytes([n])) for n in range(60)]
    sealed = [peer.seal(packet, 1 + 11 * n) for n, packet in enumerate(inner)]
    run = interleave(card, [frame for frame in sealed for _ in range(3)], seed, port=1)
    passed = Counter(frame[14:] for frame in run.left if frame)
    return run, [passed[bytes(packet)] for packet in inner]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_replay_window_admits_one_copy(empty_card, site, seed):
    run, copies = replays_let_through(empty_card.load(**EVERYTHING), site, seed)
    assert set(copies) == {1}
    assert run.longest_turn_beside_lock < SHORT_TURN
    assert run.refused_locks


def test_without_its_lock_the_window_admits_a_replay(empty_card, site):
    card = empty_card.load(NO_LOCKS, WV_WITH_ESP=1)
    assert max(replays_let_through(card, site, 1)[1]) > 1


@pytest.mark.parametrize("seed", SEEDS)
def test_ibfs_cache_admits_one_copy(empty_card, site, seed):
    card, node = empty_card.load(**EVERYTHING), ibf.configure(site, replay_cache=2**20)
    card.key(site)
    sent = [node.frame(0, [1], bytes([seed, n]) * 8) for n in range(100)]
    run = interleave(card, [frame for frame in sent for _ in range(4)], seed)
    assert sorted(filter(None, run.left)) == sorted(map(one_hop_later, sent))
    assert any(a.ended > b.began for a, b in combinations(run.outcomes[:4], 2))
    assert max(busiest_words(card, run).values()) < len(run.left) / 8
