"""A standby has the active box's pins, and its own archive accounts for them."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed.in_memory import as_records
from testbed.network import CLIENT, POOLS
from tests.rotation.asking import reveal
from tests.rotation.pair import Pair, Stream
from tests.rotation.test_pins import ALWAYS, NEW, OLD, colliding_pair, subscribers, today
from tests.rotation.test_restarts import CROWDED, SIX, clock_on_the_wire
from tests.rotation.wire import END, SMALL_POOL, by_key, quick_frame, remote, text


@pytest.fixture
def pair_with(tmp_path):
    return lambda *pools, **options: Pair(tmp_path, lambda site: site.configure(*pools, **options))


def test_flows_outlive_a_failover_and_a_failback(pair_with):
    pair = pair_with(SMALL_POOL, POOLS[6], unlink=["tcp-timestamps"])
    ends = [*CROWDED[:7], SIX, OLD]
    outside, clock = pair.east.across(ends), clock_on_the_wire(pair.east, OLD)
    assert not pair.advance(END - 3)
    assert pair.west.pins["flows"] == len(ends)
    assert not list(pair.sites["west"].directory.glob("*/*.pins")), "no flow has moved yet"
    pair.rotate(END)
    ends, outside = ends + CROWDED[7:10], outside + pair.east.across(CROWDED[7:10])
    assert not pair.advance(END + 3, END + 4, END + 10)

    assert pair.west.across(outside, 1) == ends
    ends, outside = ends + CROWDED[10:], outside + pair.west.across(CROWDED[10:])
    assert clock_on_the_wire(pair.west, OLD) == clock
    assert len(set(outside)) == len(ends)
    pair.advance(END + 12)
    pair.restart("east")
    assert not pair.advance(END + 13, END + 14, END + 20)
    assert pair.east.across(outside, 1) == ends
    for end, seen in zip(ends, outside, strict=True):
        for site in pair.sites.values():
            assert reveal(site, seen, END + 17, remote(6 if end == SIX else 4)) == [text(end)]


def test_a_standby_keeps_a_pin_just_as_long_as_the_active_box(pair_with):
    pair = pair_with(top='[pins]\nidle = "20s"\n')
    pair.east.across([OLD, NEW])
    pair.rotate(END)
    for now in range(END + 2, END + 100):
        if now < END + 70 and now % 17 in (0, 1):
            pair.east.out(OLD)
        pair.advance(now)
        assert pair.east.pins["flows"] == pair.west.pins["flows"], now - END
        assert now != END + 69 or pair.west.pins["flows"] == 1
    assert pair.west.pins["flows"] == 0


def test_twins_that_disagree_on_a_flow_s_end_fall_silent(pair_with):
    pair = pair_with()
    pair.east.out(OLD, flags="FA"), pair.west.back(today(OLD))
    pair.rotate(END)
    streams = [Stream(a, b, "ab") for a, b in ((pair.east, pair.west), (pair.west, pair.east))]
    for now in range(END + 2, END + 6):
        assert [stream.drain() for stream in streams] == [None, None]
        pair.advance(now)
    assert [stream.feed.is_whole for stream in streams] == [True, True]


def test_a_packet_that_a_lost_peer_had_not_told_of_still_counts(pair_with):
    pair = pair_with(top='[pins]\nidle = "40s"\n')
    pair.east.out(OLD)
    pair.rotate(END)
    pair.east.out(OLD)
    pair.advance(END + 2)
    pair.cut()
    pair.advance(*range(END + 3, END + 41))
    assert pair.west.back(today(OLD)) == OLD


def test_look_ups_name_both_holders_in_the_second_that_a_pin_arrives(pair_with):
    pair, (first, second) = pair_with(SMALL_POOL, mapping="paired"), colliding_pair()
    pair.cut()
    taken = pair.east.out(first)
    pair.rotate(END)
    pair.advance(END + 10.2)
    own = pair.west.out(first)
    assert pair.west.out(second) == taken
    pair.is_cut = False
    pair.exchange()
    assert pair.west.across([first, second]) == [taken, own]
    pair.advance(END + 11, END + 12, END + 13)
    for seen, before, after in ((taken, second, first), (own, first, second)):
        answers = [reveal(pair.sites["west"], seen, END + s, remote()) for s in (9, 10, 11)]
        assert answers == [[text(before)], [text(after), text(before)], [text(after)]]


def test_of_two_pins_for_one_endpoint_the_later_wins_once_the_other_is_quiet(pair_with):
    pair, (first, second) = pair_with(SMALL_POOL, mapping="paired", top=ALWAYS), colliding_pair()
    pair.cut()
    taken = pair.east.out(first)
    pair.rotate(END)
    pair.is_cut = False
    for now in range(END + 2, END + 20):
        assert (pair.east.out(first), pair.west.out(second)) == (taken, taken)
        assert "different busy flows to the same endpoints" in str(pair.advance(now))
    for now in range(END + 20, END + 35):
        assert pair.west.out(second) == taken
        problems = pair.advance(now)
    assert not problems
    everyone = pair.east.across(CROWDED)
    assert (pair.east.back(taken), pair.east.across(everyone, 1)) == (second, CROWDED)
    assert reveal(pair.sites["east"], taken, END + 19, remote()) == [text(first)]
    assert reveal(pair.sites["east"], taken, END + 33, remote()) == [text(second)]


def test_pins_that_no_peer_was_told_of_cross_once(pair_with):
    pair, ends = pair_with(SMALL_POOL, top=ALWAYS), subscribers(100)
    pair.cut()
    pair.east.across(ends)
    pair.advance(END - 4)
    stream = Stream(pair.east, pair.west, ("east", "west"))
    for now in (END - 3, END - 2):
        assert not stream.drain()
        pair.advance(now)
    assert stream.pins_sent == pair.west.pins["flows"] == len(ends)


def test_a_contested_pin_is_sent_again_alone_until_it_is_settled(pair_with):
    pair, (first, second) = pair_with(SMALL_POOL, mapping="paired", top=ALWAYS), colliding_pair()
    pair.cut()
    taken, _ = pair.east.across([first, (CROWDED[0][0], 1025)])
    pair.rotate(END)
    pair.west.out(second)
    stream = Stream(pair.east, pair.west, ("east", "west"))
    stream.drain()
    for now in range(END + 2, END + 8):
        # By turns, each box's flow has the later packet.
        assert (pair.east.out(first) if now % 2 else pair.west.out(second)) == taken
        before = stream.pins_sent
        assert "different busy flows" in stream.drain()
        assert (stream.pins_sent - before, stream.receiver.loss) == (1, None)
        pair.advance(now)
    for now in range(END + 8, END + 22):
        pair.east.out(first)
        pair.advance(now)
        problem = stream.drain()
    assert (problem, pair.west.back(taken)) == (None, first)


def test_pins_that_arrive_while_a_worker_adds_others_leave_the_mapping_one_to_one(pair_with):
    pair, ends = pair_with(SMALL_POOL, top=ALWAYS), subscribers(12_000)
    pair.cut()
    pair.east.across(ends)
    pair.rotate(END)
    stream = Stream(pair.east, pair.west, ("east", "west"))
    packets = as_records(quick_frame(end) for end in reversed(ends))
    stream.step()
    with ThreadPoolExecutor(1) as worker:
        fed = worker.submit(pair.west.feed, packets, 0)
        stream.drain()
        fed.result()
    outside = pair.west.across(ends)
    assert pair.west.across(outside, 1) == ends
    assert pair.west.pins["flows"] == len(ends)


def test_pins_that_outlived_a_change_reach_a_box_that_never_saw_it(pair_with):
    pair = pair_with(exempt=[])
    pair.cut()
    pair.advance(END + 100)
    for site in pair.sites.values():
        site.configure(POOLS[4], exempt=[CLIENT[4]])
    pair.west.apply(pair.sites["west"], END + 100, drop_pools=True)
    pair.east.submit(pair.sites["east"], drop_pools=True)
    outside = pair.east.across([OLD, SIX])
    pair.is_cut = False
    assert "configurations of east and west map differently" in pair.advance(END + 102)[0]
    assert not pair.advance(END + 111, END + 112)
    assert pair.west.across([OLD, SIX, NEW]) == [*outside, NEW]
    assert pair.west.across(outside, 1) == [OLD, SIX]
    pair.advance(END + 115)
    assert reveal(pair.sites["west"], outside[1], END + 114, remote(6)) == [text(SIX)]


@pytest.mark.parametrize(
    ("seed", "options", "problem"),
    [
        (bytes(32), {}, "east and west have different seeds"),
        (None, {"cipher": "ff1"}, "the configurations of east and west map differently"),
        (None, {"keys": {"rotate": "12h"}}, "the configurations of east and west map differently"),
        (None, {"keys": {"rotation": "hard-cut"}}, "west keeps no pins"),
    ],
)
def test_a_peer_on_other_terms_is_refused_by_name(pair_with, seed, options, problem):
    pair = pair_with()
    pair.cut()
    pair.east.out(OLD)
    if seed:
        pair.sites["west"].write_key("wireveil.seed", seed)
    pair.west.apply(pair.sites["west"].configure(**options), END - 5)
    pair.is_cut = False
    assert [problem in each or "west and east" in each for each in pair.advance(END - 3)] == [1, 1]
    assert problem in pair.exchange()[0]
    assert not pair.west.pins or pair.west.pins["flows"] == 0


def test_a_failover_is_not_safe_without_room_or_with_another_time(pair_with):
    pair = pair_with(SMALL_POOL)
    pair.west.apply(pair.sites["west"].configure(SMALL_POOL, top="[pins]\nflows = 64\n"), END - 5)
    pair.east.across(subscribers(100))
    pair.exchange()
    assert "west has no room for the pins of east" in pair.advance(END - 4)[0]
    pair.west.apply(pair.sites["west"].configure(SMALL_POOL), END - 4)
    assert not pair.advance(END - 3, END - 2)
    assert pair.west.pins["flows"] == 100
    pair.east.advance(END)
    assert not pair.exchange()  # One box always rotates first.
    pair.east.advance(END + 6)
    pair.west.clock.set(END + 6)  # It has not woken to rotate.
    assert pair.exchange()[0] == "east and west have the keys of different epochs"
    pair.east.advance(END + 16)
    assert pair.exchange()[0] == "the clocks of east and west differ by over 5 seconds"


def test_a_box_without_room_for_many_pins_wants_a_new_stream(pair_with):
    pair = pair_with(SMALL_POOL)
    pair.cut()
    pair.west.apply(pair.sites["west"].configure(SMALL_POOL, top="[pins]\nflows = 64\n"), END - 5)
    pair.east.across(subscribers(1000))
    stream = Stream(pair.east, pair.west, ("east", "west"))
    assert "no room" in stream.drain()
    assert (stream.receiver.wanted, "no room" in stream.receiver.loss) == ([], True)


def test_a_delayed_frame_is_not_blamed_on_the_clocks(pair_with):
    pair = pair_with()
    assert not pair.exchange()
    pair.west.advance(END + 1)  # East's frame is then 6 seconds old.
    assert pair.exchange()[0] == "the pins of east took over 5 seconds to reach west"
    # On a new stream, nothing but the clocks can explain it.
    assert pair.exchange()[0] == "the clocks of east and west differ by over 5 seconds"


def test_a_reader_that_lags_starts_again_and_takes_bounded_memory(pair_with):
    pair = pair_with(SMALL_POOL, top='[pins]\nflows = 4096\nidle = "4s"\n')
    pair.cut()
    stream, ends = Stream(pair.east, pair.west, ("east", "west")), subscribers(3000)
    stream.drain()
    for now in range(END - 4, END + 16):
        outside = pair.east.across(ends)
        pair.advance(now)
        assert stream.feed._backlog <= 16384 * 72
    assert not stream.drain()
    assert pair.west.across(outside, 1) == ends
    assert outside[0] == by_key(SMALL_POOL, END - 86400, ends[0])
