"""Link propagation, against a model of two cables whose ends take time to negotiate."""

import math
import random

import pytest

from wireveil.device.nic.propagation import STEADY_SECONDS, Propagation

STEP = 0.1


class Cables:
    def __init__(self, negotiation=(0, 0)):
        self.negotiation, self.is_whole, self.now = negotiation, [True, True], 0
        self.pair = Propagation((0, 1), 0)
        self.since = [0, 0]  # when each was last cut or held
        self.is_up, self.changes = [False, False], [0, 0]

    def run(self, seconds):
        for _ in range(math.ceil(seconds / STEP)):
            self.now += STEP
            for side in (0, 1):
                if not self.is_whole[side] or self.pair.held == side:
                    self.since[side] = self.now
                is_up = self.now - self.since[side] > self.negotiation[side]
                self.changes[side] += is_up != self.is_up[side]
                self.is_up[side] = is_up
            self.pair.step(self.now, self.is_up)


def test_a_flapping_link_takes_the_other_down_once():
    cables = Cables(negotiation=(0, 3))
    cables.run(10)
    for _ in range(20):
        cables.is_whole[0] = False
        cables.run(2 * STEP)
        assert cables.is_up == [False, False]
        cables.is_whole[0] = True
        cables.run(STEADY_SECONDS - 0.5)
    cables.run(10)
    assert (cables.is_up, cables.changes) == ([True, True], [41, 3])


@pytest.mark.parametrize("seed", range(20))
def test_it_settles_with_both_links_up_if_both_are_whole_and_otherwise_with_neither(seed):
    chance = random.Random(seed)
    cables = Cables([chance.choice((0, 1, 4, 9, 30)) for _ in range(2)])
    for _ in range(5):
        for _ in range(chance.randrange(1, 6)):
            cables.is_whole[chance.randrange(2)] ^= True
            cables.run(chance.uniform(0, 8))
        cables.run(300)
        changes = list(cables.changes)
        cables.run(100)
        assert cables.is_up == [all(cables.is_whole)] * 2
        assert cables.changes == changes
