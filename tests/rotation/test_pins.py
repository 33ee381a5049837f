"""Flows that cross a rotation keep their endpoint, and the mapping stays a bijection."""

import random
from ctypes import sizeof

import pytest
from scapy.layers.inet import TCP, UDP
from scapy.layers.l2 import Ether

from testbed.network import CLIENT, POOLS
from tests.rotation.wire import DAY, END, SMALL_POOL, Wire, by_key, quick_frame
from tests.support.flows import ROUTER, error, flow, pieces
from tests.support.oracle import Oracle
from tests.support.site import DAY_START, ETHER, NOW, SEED
from wireveil_tables.pins import PinBucket, PinControl

OLD, NEW = (CLIENT[4], 40000), (CLIENT[4], 40001)
ALWAYS = '[pins]\nidle = "30d"\n'


def today(end, day=0, family=4, **options):
    return by_key(POOLS[family], DAY_START + day * DAY, end, **options)


def subscribers(count, seed=1):
    chance = random.Random(seed)
    ends = {
        (f"198.51.100.{chance.randrange(1, 15)}", chance.randrange(12000, 65536))
        for _ in range(count)
    }
    return sorted(ends)


def colliding_pair():
    """Tomorrow's key gives the second the endpoint that the first has today."""
    first, second = (
        Oracle(SEED, start, SMALL_POOL, mapping="paired") for start in (DAY_START, END)
    )
    hosts = [(f"198.51.100.{host}", 123) for host in range(1, 15)]
    return next((x, y) for x in hosts for y in hosts if x != y and first.map(*x) == second.map(*y))


@pytest.mark.parametrize("kind", [TCP, UDP, "echo"])
def test_an_open_flow_keeps_its_endpoint_and_a_new_one_takes_the_new_key(site, family, kind):
    def frame(end, direction):
        return bytes(ETHER / flow(family, kind, end, direction))

    old, new = (CLIENT[family], 40000), (CLIENT[family], 40001)
    kept = {"kept": ()} if kind == "echo" else {}
    outside = [
        Oracle(SEED, start, POOLS[family]).map(*end, **kept)
        for start, end in ((DAY_START, old), (END, new))
    ]
    wire = Wire(site)
    assert wire.send([frame(old, "out")]) == [frame(outside[0], "out")]
    wire.rotate(END)
    for direction, before, after in (("out", (old, new), outside), ("in", outside, (old, new))):
        left = wire.send([frame(end, direction) for end in before], direction == "in")
        assert left == [frame(end, direction) for end in after]
    assert wire.count("pinned") == 2


def test_errors_and_fragments_follow_their_flow(site, family):
    inside = CLIENT[family], 40000
    outside, wire = today(inside, family=family), Wire(site)
    wire.out(inside, flags="")
    wire.rotate(END)

    def about(end):
        return error(family, ROUTER[family], end[0], flow(family, UDP, end))

    assert wire.send([about(outside)], 1) == [about(inside)]
    before, after = (pieces(flow(family, UDP, end) / bytes(3000)) for end in (inside, outside))
    assert sorted(wire.send(before[::-1])) == sorted(after)


def test_a_pin_is_for_one_remote_end(site):
    wire = Wire(site)
    wire.out(OLD)
    wire.rotate(END)
    assert wire.out(OLD, remote_port=80) == wire.out(OLD, flags="") == today(OLD, 1)


def test_the_hard_cut_is_an_option(site):
    wire = Wire(site.configure(keys={"rotation": "hard-cut"}))
    wire.out(OLD)
    wire.advance(END - 0.01)
    assert wire.out(NEW, flags="S") == today(NEW)
    wire.rotate(END)
    assert (wire.out(OLD), wire.pins) == (today(OLD, 1), None)


def test_the_table_is_off_until_a_flow_could_live_to_the_rotation(site):
    wire = Wire(site, NOW)
    wire.out(OLD)
    assert wire.memory.read("wv_pins", 0, 8)[0][:4] == bytes(4)
    for left, flows in ((7000, 1), (200, 2), (5, 3)):
        wire.advance(END - left)
        wire.out(OLD), wire.out(OLD, flags=""), wire.out(OLD, flags="", remote_port=53)
        assert wire.pins["flows"] == flows
    wire.rotate(END)
    for moment in (8000, 8002):
        wire.advance(END + moment)
    assert wire.memory.read("wv_pins", 0, 8)[0][:4] == bytes(4)


def test_pins_of_three_epochs_leave_a_bijection(site):
    wire = Wire(site.configure(SMALL_POOL, top=ALWAYS + "per_subscriber = 4000\n"), END - 5)
    kept = {}
    for day in range(3):
        ends = [end for end in subscribers(12000, day) if end not in kept]
        kept |= zip(ends, wire.across(ends), strict=True)
        wire.rotate(END + day * DAY)
    everyone = sorted({*subscribers(40000, 9), *kept})
    outside = wire.across(everyone)
    assert len(set(outside)) == len(everyone)
    assert wire.across(outside, 1) == everyone
    assert kept.items() <= dict(zip(everyone, outside, strict=True)).items()
    assert wire.pins["displacements"] > 1000


def test_a_displaced_flow_stays_put_when_its_displacer_ends(site):
    (first, second), options = colliding_pair(), {"flags": "", "remote_port": 123}
    wire = Wire(site.configure(SMALL_POOL))
    taken = wire.out(first, **options)
    wire.rotate(END)
    moved = wire.out(second, **options)
    assert moved == by_key(SMALL_POOL, END, first) != taken
    for moment in (200, 400):
        wire.advance(END + moment)
        assert (wire.out(second, **options), wire.back(moved, **options)) == (moved, second)
    assert wire.pins["flows"] == wire.pins["pinned"] == 1


@pytest.mark.parametrize(
    ("packets", "seconds"),
    [
        (["S"], 240),
        (["S", "<SA", "A"], 7440),
        (["A", "<A", "FA"], 7440),
        (["A", "FA", "<FA"], 240),
        (["A", "<R"], 240),
        (["A", "<R", "A"], 7440),
        (["A", "FA", "<FA", "S"], 7440),
        (["A", "FA", "R"], 7440),  # The other site may have seen neither.
        ([""], 300),
    ],
)
def test_a_pin_lasts_until_it_has_idled(site, packets, seconds):
    wire = Wire(site)
    for flags in packets:
        if flags.startswith("<"):
            wire.back(today(OLD), flags=flags[1:])
        else:
            wire.out(OLD, flags=flags)
    wire.rotate(END)
    for moment, flows in ((seconds - 10, 1), (seconds, 0)):
        wire.advance(END + moment)
        assert wire.pins["flows"] == flows


def test_a_busy_pin_ends_at_its_age(site):
    wire = Wire(site.configure(top=ALWAYS + 'max_age = "2d"\n'))
    seen = [wire.out(OLD)]
    for day in range(4):
        wire.rotate(END + day * DAY)
        seen.append(wire.out(OLD))
    assert seen == [today(OLD)] * 3 + [today(OLD, 3)] * 2


def test_a_full_table_cuts_only_the_flows_that_it_lacks(site):
    wire, ends = Wire(site.configure(SMALL_POOL, top="[pins]\nflows = 64\n")), subscribers(100)
    before = wire.across(ends)
    wire.rotate(END)
    after = wire.across(ends)
    cut = [(end, now) for end, then, now in zip(ends, before, after, strict=True) if then != now]
    assert cut == [(end, by_key(SMALL_POOL, END, end)) for end, _ in cut]
    assert len(cut) == len(ends) - 63
    assert wire.count("unpinned") == len(ends) - 63


def test_a_displaced_flow_with_no_room_is_dropped(site):
    wire = Wire(site.configure(SMALL_POOL, mapping="paired", top="[pins]\nflows = 64\n"))
    first, second = (address for address, _ in colliding_pair())
    wire.across([(first, port) for port in range(63)])
    wire.rotate(END)
    assert len(wire.across([(second, port) for port in range(63)])) == 1
    assert wire.count("displaced") == 62


def test_neither_a_subscriber_nor_a_scan_takes_the_whole_table(site, family):
    wire = Wire(site.configure(top="[pins]\nflows = 1024\nper_subscriber = 100\n"))
    # In IPv6, one subscriber has a whole prefix.
    hog = [(CLIENT[family] + ("" if family == 4 else f"{n:x}"), 20000 + n) for n in range(2000)]
    wire.across(hog)
    assert wire.pins["flows"] == 100
    wire.across([(CLIENT[family], 30000 + n) for n in range(2000)], 1, flags="S")
    assert wire.pins["flows"] == 100 + 512
    neighbour = "198.51.100.8" if family == 4 else "2001:db8:1:100::7", 40000
    wire.out(neighbour)
    wire.rotate(END)
    assert wire.out(neighbour) == today(neighbour, family=family)


def test_ended_entries_are_used_again(site):
    top = '[pins]\nflows = 100\nidle = "3s"\n'
    wire = Wire(site.configure(SMALL_POOL, top=top, keys={"rotate": "10s"}), DAY_START)
    for turn in range(1, 40):
        ends = subscribers(60 + turn % 4, turn)
        for moment in (-6, -4, -2):
            wire.advance(DAY_START + 10 * turn + moment)
        before = wire.across(ends)
        wire.rotate(DAY_START + 10 * turn)
        assert wire.across(ends) == before
    assert not wire.count("unpinned")


def test_new_flows_wait_out_the_guard_and_open_ones_do_not(site):
    wire = Wire(site)
    wire.out(OLD)
    wire.advance(END - 0.2)
    assert (wire.out(NEW, flags="S"), wire.out(OLD)) == (None, today(OLD))
    wire.advance(END)
    assert wire.out(NEW, flags="") is None
    assert wire.key_manager.status()["held"] == 2
    wire.advance(END + 0.31)
    assert [frame[26:30] for frame in wire.send([])] == [quick_frame(today(NEW, 1))[26:30]] * 2
    assert wire.key_manager.status()["read"] == wire.key_manager.status()["translated"] == 4


def test_two_sites_that_each_see_one_direction_agree(site, tmp_path):
    site.configure(SMALL_POOL, keys={"rotate": "60s"})
    there, here = Wire(site, DAY_START, "soft:0"), Wire(site, DAY_START, "soft:1")
    chance, alive = random.Random(5), {}
    for turn in range(1, 5):
        ends = [end for end in subscribers(3000, turn) if end not in alive]
        for end, outside in zip(ends, there.across(ends, flags="S"), strict=True):
            alive[end] = outside
        assert here.across([alive[end] for end in ends], 1, flags="SA") == ends
        for site_clock in chance.sample([there, here], 2):
            site_clock.rotate(DAY_START + 60 * turn)
            assert there.across(alive) == list(alive.values())
            assert here.across(alive.values(), 1) == list(alive)
    assert there.pins["displacements"] == here.pins["displacements"] > 20


def test_the_inbound_site_stops_steering_around_a_pin_that_the_other_may_have_dropped(site):
    wire = Wire(site)
    wire.back(today(OLD), flags="")
    wire.rotate(END)
    wire.advance(END + 296)
    assert wire.back(today(OLD, 1), flags="") == wire.back(today(OLD), flags="") == OLD


def test_pins_outlive_a_configuration_that_would_not_have_made_them(site):
    wire = Wire(site)
    other, third = ("198.51.100.8", 40000), ("198.51.100.9", 40000)
    wire.across([OLD, other, third])
    wire.rotate(END)
    exempt = [today(other)[0], third[0]]
    wire.apply(site.configure(POOLS[4], exempt=exempt), END + 2)
    assert wire.across([OLD, other, third]) == [today(OLD), today(other), today(third)]
    assert wire.pins["flows"] == 3


def test_another_size_of_table_keeps_the_pins_and_goes_on_learning(site):
    wire = Wire(site)
    wire.out(OLD)
    wire.apply(site.configure(top="[pins]\nflows = 64\n"), END - 4)
    wire.advance(END - 4)
    wire.out(NEW)
    wire.rotate(END)
    assert wire.across([OLD, NEW]) == [today(OLD), today(NEW)]


def test_a_pinned_connections_masked_clock_does_not_jump(site):
    def clock(end, direction, stamps):
        packet = flow(4, TCP, end, direction, flags="A", options=[("Timestamp", stamps)])
        (left,) = wire.send([bytes(ETHER / packet)], direction == "in")
        return dict(Ether(left)[TCP].options)["Timestamp"]

    wire = Wire(site.configure(unlink=["tcp-timestamps"]))
    masked, _ = clock(OLD, "out", (1000, 0))
    wire.rotate(END)
    assert clock(OLD, "out", (1001, 0))[0] == masked + 1 != 1001
    assert clock(today(OLD), "in", (5, masked)) == (5, 1000)


def test_an_entry_that_a_full_index_refuses_is_given_back(site):
    wire, end = Wire(site.configure(top="[pins]\nflows = 64\n")), (CLIENT[4], 40000)
    control = PinControl.from_buffer(wire.memory.read("wv_pins", 0, sizeof(PinControl))[0])
    full, buckets = bytearray(PinBucket(tags=(2**32 - 1,) * 3)), control.bucket_mask + 1
    wire.memory.write("wv_pins", 4 * control.index, full * buckets)
    outside = wire.out(end)
    assert (wire.count("unpinned"), wire.pins["flows"]) == (1, 1)
    wire.memory.write("wv_pins", 4 * control.index, bytearray(len(full) * buckets))
    wire.rotate(END)
    assert wire.pins["flows"] == wire.pins["pinned"] == 0
    assert wire.out(end) != outside
