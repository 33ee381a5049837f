"""An image with WITH_PINS keeps flows through a rotation as the software NIC does."""

import pytest

from testbed.network import CLIENT
from tests.rotation.wire import END, SMALL_POOL, Wire, by_key, end_of, quick_frame
from tests.support.card import NAME
from tests.support.site import DAY_START
from wireveil.common.errors import InputError
from wireveil.device.card.memory import open_card
from wireveil.service.card import CardWatch

PINS = {"WV_WITH_PINS": 1, "WV_LMEM_TABLES": 0}


class Both:
    """A card and its twin, on one clock."""

    def __init__(self, card, memory, site):
        self._card, self.twin = card, Wire(site)
        self.watch = CardWatch(memory, site.keyring(), self.twin.clock)
        self.advance(END - 5)

    def advance(self, *moments):
        for now in moments:
            self.twin.advance(now)
            while not self.watch.tick():
                pass

    def on_card(self, frames, inbound=0):
        return [self._card.receive(frame, ("out", "in")[inbound]) for frame in frames]

    def across(self, ends, inbound=0, **options):
        frames = [quick_frame(end, inbound, **options) for end in ends]
        left = self.on_card(frames, inbound)
        assert left == self.twin.send(frames, inbound)
        return [end_of(frame, inbound) for frame in left]

    @property
    def pins(self):
        return self.watch.key_manager.status()["pins"]


@pytest.fixture
def memory(empty_card):
    empty_card.load(**PINS)
    with open_card(NAME, writable=True) as memory:
        yield memory


def test_flows_keep_their_endpoints_and_the_rest_make_way(empty_card, memory, site):
    both = Both(empty_card, memory, site.configure(SMALL_POOL, "2001:db8::/40"))
    ends = [(f"198.51.100.{1 + n % 14}", 20000 + n) for n in range(300)] + [(CLIENT[6], 40000)]
    ends += [(f"198.51.100.{host}", 123) for host in range(1, 8)]
    outside = both.across(ends)
    assert outside[0] == by_key(SMALL_POOL, DAY_START, ends[0])
    both.advance(END - 1, END - 0.01, END, END + 1)
    assert both.across(ends) == outside
    assert both.across(outside, 1) == ends
    new = [("198.51.100.3", 50000), *((f"198.51.100.{host}", 123) for host in range(8, 15))]
    new_outside = both.across(new)
    assert new_outside[0] == by_key(SMALL_POOL, END, new[0])
    assert len({*outside, *new_outside}) == len(ends) + len(new)
    assert both.across(new_outside, 1) == new
    assert both.pins["displacements"] == both.twin.pins["displacements"] > 0


def test_the_guard_drops_a_new_connection(empty_card, memory, site):
    both, old, new = Both(empty_card, memory, site), (CLIENT[4], 40000), (CLIENT[4], 40001)
    outside = both.across([old])
    both.advance(END - 1, END - 0.01)
    assert both.on_card([quick_frame(new, flags="S")]) == [None]
    assert both.across([old]) == outside
    both.advance(END, END + 1)
    assert both.on_card([quick_frame(new, flags="S")]) != [None]


def test_idle_entries_are_used_again(empty_card, memory, site):
    both = Both(empty_card, memory, site.configure(top="[pins]\nper_subscriber = 20\n"))
    first, second = ([(CLIENT[4], port + n) for n in range(20)] for port in (30000, 40000))
    outside = both.across(first, flags="")
    both.advance(END - 1, END, END + 1, END + 400, END + 402)
    assert both.pins["flows"] == 0
    assert both.across(first[:1], flags="") != outside[:1]
    both.advance(END + 86400 - 5)
    outside = both.across(second, flags="")
    both.advance(END + 86400, END + 86401)
    assert both.across(second, flags="") == outside
    assert both.pins["pinned"] == 20


def test_the_default_image_refuses_to_promise_pins(card, site):
    with pytest.raises(InputError, match="WITH_PINS=1"):
        card.key(site.configure(keys={"rotation": "pinned"}))


def test_open_flows_outlive_opt_outs_and_opt_ins(empty_card, memory, site):
    both = Both(empty_card, memory, site.configure(SMALL_POOL, exempt=["198.51.100.8/30"]))
    keyring = site.configure(SMALL_POOL, exempt=["198.51.100.4/30"]).keyring
    both.advance(END + 1, END + 10)
    for scheduler in (both.watch.scheduler, both.twin.scheduler):
        scheduler.submit(keyring())
    both.advance(END + 11)
    ends, new = ([(f"198.51.100.{host}", 123) for host in range(first, 15, 2)] for first in (1, 2))
    outside = both.across(ends)
    both.advance(END + 20)
    everyone = both.across(ends + new)
    assert (everyone[: len(ends)], len(set(everyone))) == (outside, 14)
    assert both.across(everyone, 1) == ends + new
    assert both.pins["displacements"] > 0
    assert both.watch.status()["passed"]["pinned-exposed"] == 4


def test_pins_outlive_the_run_the_firmware_and_the_size_of_their_table(empty_card, memory, site):
    both = Both(empty_card, memory, site.configure(SMALL_POOL))
    clock, ends = both.twin.clock, [(f"198.51.100.{host}", 123) for host in range(1, 15)]
    outside = both.across(ends[:7]), both.across(ends[:3], flags="")
    both.advance(END - 1, END, END + 1)

    def are_kept():
        frames = [quick_frame(end, 1) for end in outside[0]]
        return [end_of(frame, 1) for frame in both.on_card(frames, 1)] == ends[: len(frames)]

    def start(now):
        both.watch.key_manager.close()
        clock.set(now)
        both.watch = CardWatch(memory, site.keyring(), clock)
        both.advance(now)

    # The card forwards on its own meanwhile, so the next run goes on with the table that it has.
    generation = both.watch.key_manager.generation
    outside[0].extend(both.across(ends[7:]))
    flows = both.pins["flows"]
    start(END + 1000)
    assert both.watch.key_manager.generation == generation + 1
    assert (are_kept(), both.pins["flows"]) == (True, flows)
    both.advance(*range(END + 1002, END + 1310, 2))
    assert both.pins["flows"] == flows - 3

    empty_card.load(**PINS)
    both.advance(END + 1311)
    assert are_kept()
    site.configure(SMALL_POOL, top="[pins]\nflows = 64\n")
    start(END + 1312)
    assert (are_kept(), both.pins["capacity"]) == (True, 64)
