"""Boxes in memory go through random accidents, and no look-up names the wrong subscriber."""

import math
import random
import shutil
from collections import Counter
from ipaddress import ip_address

import pytest

from tests.rotation.model import HOSTS, Flows, Sighting, damaged_copy, judge, move, reconfigure
from tests.rotation.pair import Pair
from tests.rotation.wire import Wire
from tests.support.site import NOW
from wireveil.lispp.archive.journal import ClockReset
from wireveil.service.key_manager import ApplyOptions

ROTATE = 20


class World:
    """It knows the true time, which the box does not."""

    def __init__(self, site, chance):
        self.site, self.chance, self.flows = site, chance, Flows(chance)
        self.archive = site.directory / "wireveil.archive"
        self.wire = Wire(reconfigure(site, chance, ROTATE), NOW)
        self.clock = self.wire.clock
        self.sightings, self.noisy, self.copies = [], set(), []
        # The outside endpoint of each flow that was seen while a change was learning.
        self.carried, self.is_learning = {}, False

    @property
    def now(self):
        return NOW + self.clock.uptime

    def send(self):
        for sender, port in self.flows.some(4):
            if outside := self.wire.out(sender, flags="", remote_port=port):
                self.sightings.append(Sighting(int(self.now), outside, port, sender))
                assert self.wire.back(outside, flags="", remote_port=port) == sender
                assert self.carried.get((sender, port), outside) == outside
                if self.is_learning and self.wire.scheduler.status():
                    self.carried[sender, port] = outside
        self.clock.uptime += 1e-5  # A period that carried packets has some length.

    def disturb(self, since):
        self.noisy.update(range(int(since), int(self.now) + 1))

    def run(self, *, stalled=False):
        for _ in range(self.chance.randrange(1, 40 if stalled else 15)):
            self.clock.uptime += self.chance.random()
            self.send()
            if not stalled:
                self.wake()

    def wake(self):
        generation = self.wire.key_manager.generation
        self.wire.wake()
        if generation != self.wire.key_manager.generation:
            self.disturb(self.now)
        self.send()

    def stall(self):
        self.run(stalled=True)

    def apply(self, **options):
        keyring = reconfigure(self.site, self.chance, ROTATE).keyring()
        self.wire.key_manager.apply(keyring, ApplyOptions(**options))
        self.disturb(self.now)
        self.send()

    def change(self):
        """Subscribers opt out and in, and pools and mappings change, some of them together."""
        self.wake()
        for _ in range(self.chance.randrange(1, 4)):
            keyring = move(self.site, self.chance, ROTATE, learn_ms=3000).keyring()
            at = self.chance.choice([None, None, int(self.now) + 4])
            accepted = self.wire.scheduler.submit(keyring, at=at)
            self.disturb(self.now)
            self.wire.wake()
            configs = keyring.config, self.wire.key_manager.keyring.config
            self.is_learning = any(config.pool_of(ip_address(HOSTS[0])) for config in configs)
            self.run()
        while not accepted.in_force.done():
            self.run()
        self.run()
        self.carried, self.is_learning = {}, False

    def restart(self):
        """The flows that the box had seen a second before keep their endpoints."""
        self.wake()
        flows = self.flows.some(10)
        before = [self.wire.out(sender, flags="", remote_port=port) for sender, port in flows]
        self.clock.uptime += 1
        self.wake()
        since = self.now - 1
        if self.chance.random() < 0.3:
            self.wire.key_manager.close()
        else:
            self.chance.choice([self.send, self.stall])()
            self.wire.kill()
        self.clock.uptime += self.chance.uniform(0, 5)
        self.clock.follow(self.clock.step())
        self.wire = Wire(self.site, self.clock)
        self.disturb(since)
        for (sender, port), outside in zip(flows, before, strict=True):
            assert outside in (None, self.wire.out(sender, flags="", remote_port=port))

    def step_clock(self):
        """It is wrong for a while, through other accidents, and is then put right."""
        self.wake()
        step, since = (
            self.chance.choice([-86400, -3600, -7.5, -0.3, 0.3, 7.5, 3600, 86400]),
            self.now,
        )
        self.clock.offset += step
        for _ in range(3):
            self.chance.choice([self.run, self.run, self.stall, self.apply, self.restart])()
        self.copy()
        self.clock.offset -= step
        self.run()
        self.wire.key_manager._recorder.archive.add(ClockReset(self.now, self.clock.setting))
        self.apply(reset_clock=True)
        blur = math.ceil(abs(step)) if abs(step) < 60 else 0
        self.noisy.update(range(int(since) - blur - 1, int(self.now) + blur + 1))

    def copy(self):
        self.copies.append(self.site.directory / f"copy-{len(self.copies)}")
        shutil.copytree(self.archive, self.copies[-1])


@pytest.mark.parametrize("seed", range(7))
def test_the_truth_is_among_the_candidates_or_the_answer_owns_up(site, tmp_path, seed):
    chance = random.Random(seed)
    world = World(site, chance)
    accidents = [world.stall, world.apply, world.restart, world.copy] * 3 + [world.step_clock] * 2
    accidents += [world.change] * 3
    for accident in chance.sample(accidents, len(accidents)):
        world.run()
        accident()
    world.run()
    world.clock.uptime += 1
    world.wire.wake()

    quiet = set(range(NOW, int(world.now))) - world.noisy
    kinds = judge(site, world.archive, world.sightings, quiet)
    assert min(kinds[kind] for kind in ("quiet", "pinned", "per-flow")) > 10
    assert not kinds["refused"]
    damaged = [damaged_copy(world.archive, tmp_path / f"damaged-{n}", chance) for n in range(8)]
    doubts = sum((judge(site, c, world.sightings) for c in world.copies + damaged), Counter())
    assert doubts["refused"]
    assert doubts["warned"]


class PairWorld:
    """Two boxes that exchange pins. Traffic takes one of them, or each packet takes either."""

    def __init__(self, directory, chance):
        self.chance, self.flows, self.now = chance, Flows(chance), NOW
        # With the short time-out, most flows are not pinned when a peer's pins arrive.
        self.pins = f'idle = "{chance.choice([8, 8, 300])}s"\n'
        self.pair = Pair(directory, self._configurer(reconfigure), NOW)
        self.paths, self.stalled = ["east"], None
        self.sightings, self.safe_failovers = {"east": [], "west": []}, 0

    def _configurer(self, choose):
        seed = self.chance.random()
        return lambda site: choose(site, random.Random(seed), ROTATE, 2000, self.pins)

    def send(self, name, flows):
        box, seen = self.pair.boxes[name], []
        for sender, port in flows:
            seen.append(outside := box.out(sender, flags="", remote_port=port))
            if outside:
                self.sightings[name].append(Sighting(int(self.now), outside, port, sender))
                assert box.back(outside, flags="", remote_port=port) == sender
        self.pass_time(1e-5)
        return seen

    def pass_time(self, seconds):
        self.now += seconds
        for box in self.pair.boxes.values():
            box.clock.set(self.now)

    def step(self, seconds, count=4):
        self.pass_time(seconds)
        self.send(self.chance.choice(self.paths), self.flows.some(count)[:count])
        for name, box in self.pair.boxes.items():
            if name != self.stalled:
                box.wake()
        problems = ["stalled"] if self.stalled else self.pair.exchange()
        self.send(self.chance.choice(self.paths), self.flows.some(count)[:count])
        return problems

    def run(self):
        for _ in range(self.chance.randrange(1, 12)):
            self.step(self.chance.random())

    def fail_over(self):
        """If the boxes say that it is safe, flows that are open keep their endpoints."""
        old, flows = self.paths[0], self.flows.some(20)
        self.paths = [new := "west" if old == "east" else "east"]
        if self.pair.advance(self.now):
            return
        for _ in range(3):
            before = self.send(old, flows)
            self.pass_time(1)
            problems = self.pair.advance(self.now)
        if self.chance.random() < 0.5:
            self.pair.restart(old)
        if not problems and not any(box.scheduler.status() for box in self.pair.boxes.values()):
            after = self.send(new, flows)
            assert [now for then, now in zip(before, after, strict=True) if then] == [
                *filter(None, before)
            ]
            self.safe_failovers += 1

    def share_traffic(self):
        paths, self.paths = self.paths, ["east", "west"]
        self.run()
        self.paths = paths

    def partition(self):
        self.pair.cut()
        for _ in range(3):
            self.chance.choice([self.run, self.fail_over, self.share_traffic, self.restart])()
        # Many flows are seen just before the other box's pins arrive, and just after.
        self.pair.is_cut = False
        self.paths = [self.chance.choice(["east", "west"])]
        self.step(0, count=30)

    def stall(self):
        self.stalled = self.chance.choice(["east", "west"])
        self.run()
        self.stalled = None

    def restart(self):
        name = self.chance.choice(["east", "west"])
        if self.chance.random() < 0.3:
            next(self.pair.sites[name].directory.glob("*/*.flows")).write_bytes(b"damaged")
        self.pair.restart(name, crashes=self.chance.random() < 0.7)

    def change(self):
        """Each box gets it in its own time."""
        configure = self._configurer(self.chance.choice([move, reconfigure]))
        for name in self.chance.sample(["east", "west"], 2):
            keyring = configure(self.pair.sites[name]).keyring()
            self.pair.boxes[name].scheduler.submit(keyring, ApplyOptions(drop_pools=True))
            self.run()


@pytest.mark.parametrize("seed", range(3))
def test_each_box_of_a_pair_names_the_truth_through_failovers(tmp_path, seed):
    chance = random.Random(seed)
    world = PairWorld(tmp_path, chance)
    accidents = [world.fail_over] * 6 + [world.stall, world.share_traffic]
    accidents += [world.partition, world.restart, world.change] * 2
    for accident in chance.sample(accidents, len(accidents)):
        world.run()
        accident()
    world.pair.advance(world.now + 1, world.now + 2)

    assert world.safe_failovers
    for name, site in world.pair.sites.items():
        kinds = judge(site, site.directory / "wireveil.archive", world.sightings[name])
        assert kinds["pinned"] > 10
        assert not kinds["refused"]
        assert kinds["warned"] < kinds.total() / 4
