"""Two boxes in memory, each with its own archive, and their streams of pins without a network."""

import io

from tests.rotation.wire import END, Wire
from tests.support.site import Site
from wireveil.common.errors import WireveilError
from wireveil.lispp.pin_stream import Reader
from wireveil.lispp.pin_table import RECORD_BYTES
from wireveil.service.pin_receiver import PinReceiver


class Stream:
    def __init__(self, source, target, names):
        self._copies, self._target = source.key_manager.pinning.copies, target
        self.receiver = PinReceiver(target.key_manager, *reversed(names))
        self.feed, self._frame = self._copies.open_feed(), io.BytesIO()
        self._reader = Reader(lambda size: self._frame.read(size))
        self.pins_sent = 0

    def step(self):
        """One frame. Returns why a failover is not safe, or raises the refusal."""
        self._frame = io.BytesIO(self._copies.next_frame(self.feed, self.receiver.wanted))
        batch = self._reader.next()
        self.pins_sent += len(batch.records) // RECORD_BYTES
        return self.receiver.take(batch)

    def drain(self):
        problem = self.step()
        while not self.feed.is_whole:
            problem = self.step()
        return problem


class Pair:
    def __init__(self, directory, configure, now=END - 5):
        self.sites = {}
        for name in ("east", "west"):
            (directory / name).mkdir()
            configure(self.sites.setdefault(name, Site(directory / name)))
        self.boxes = {name: Wire(site, now) for name, site in self.sites.items()}
        self._streams, self.is_cut = {}, False

    east = property(lambda self: self.boxes["east"])
    west = property(lambda self: self.boxes["west"])

    def exchange(self):
        """As `run` does: a stream that is refused, or has lost pins, starts again."""
        problems = []
        for names in () if self.is_cut else (("east", "west"), ("west", "east")):
            if names not in self._streams:
                self._streams[names] = Stream(*map(self.boxes.get, names), names)
            try:
                problems.append(self._streams[names].drain())
            except WireveilError as error:
                problems.append(str(error))
                self._streams.pop(names).receiver.end()
            if names in self._streams and self._streams[names].receiver.loss:
                del self._streams[names]
        return ["cut"] if self.is_cut else list(filter(None, problems))

    def advance(self, *moments):
        for now in moments:
            for box in self.boxes.values():
                box.advance(now)
            problems = self.exchange()
        return problems

    def rotate(self, boundary):
        return self.advance(*(boundary + moment for moment in (-1, -0.01, 0, 1)))

    def hang_up(self):
        while self._streams:
            self._streams.popitem()[1].receiver.end()

    def cut(self):
        self.hang_up()
        self.is_cut = True

    def restart(self, name, *, crashes=True):
        self.hang_up()
        box = self.boxes[name]
        box.kill() if crashes else box.key_manager.close()
        self.boxes[name] = Wire(self.sites[name], box.clock)
