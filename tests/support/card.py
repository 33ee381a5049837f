"""The real plugin under qemu-mips, as `nfp:0`, and its comparison with the host's C twin."""

import itertools
import socket
import struct
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest

from testbed.in_memory import key_manager_at
from tests.ibf.support import forward
from tests.support import card_build
from tests.support.card_build import ISLANDS
from tests.support.site import NOW
from wireveil.device.card.memory import open_card
from wireveil.device.registers import Registers
from wireveil_tables.registers import Stats

NAME = "nfp:0"
BASELINE = {"WV_WITH_BASELINE": 1, "WV_WITH_T_TABLE": 0, "WV_WITH_ROUND_TABLE": 0}
EVERY_MODULE = {f"WV_WITH_{name}": 1 for name in ("ESP", "IBF", "MOUSTIQUE", "BIND_PAYLOAD")}
EVERY_MODULE["WV_PORTS"] = 4
_SIZE_OF, _READ, _WRITE, _RECEIVE, _CALL, _START, _FINISH = range(7)


class Placement(NamedTuple):
    """Where a frame starts in its CTM buffer, which has 256 << ctm_size bytes."""

    headroom: int = 64
    ctm_size: int = 3


# With 256 bytes of CTM, these put the split 8 to 216 bytes into the frame.
EVERY_PLACEMENT = [Placement(headroom, 0) for headroom in range(40, 249)]
SOME_PLACEMENTS = [Placement(), Placement(41, 1), Placement(198, 0), Placement(219, 0)]


class TrapError(AssertionError):
    pass


class Card:
    """It starts with no firmware. `peek` and `poke` go around libnfp, in the card's byte order."""

    def __init__(self, directory):
        self.path = directory / "card.sock"
        self._process = None
        self._islands = itertools.cycle(ISLANDS)

    def load(self, fault=None, **defines):
        """Fresh firmware, built with these of firmware/nfp/options.h."""
        self.program = program = card_build.server(fault, **defines)
        self.unload()
        self.defines = defines
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.path))
            listener.listen()
            self._process = subprocess.Popen(
                ["qemu-mips", program, str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                cwd=self.path.parent,
            )
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(self.path))
        self._socket.settimeout(60)
        self._replies = self._socket.makefile("rb")
        return self

    def unload(self):
        if self._process:
            self._replies.close()
            self._socket.close()
            self._process.kill()
            self._process.communicate()
            self.path.unlink()
        self._process = None

    def _ask(self, operation, symbol="", offset=0, size=0, content=b"", arrival=(0, 0, 0, 0)):
        header = struct.pack(">7I36s", operation, offset, size, *arrival, symbol.encode())
        self._socket.sendall(header + content)
        word = self._replies.read(4)
        if len(word) < 4:
            raise TrapError(f"the card trapped on {symbol or arrival}: {content.hex()}")
        following = {_READ: size, _RECEIVE: int.from_bytes(word[2:])}.get(operation, 0)
        return int.from_bytes(word), self._replies.read(following)

    def peek(self, symbol, offset=0, size=None):
        size = self._ask(_SIZE_OF, symbol)[0] - offset if size is None else size
        return self._ask(_READ, symbol, offset, size)[1]

    def poke(self, symbol, offset, content):
        self._ask(_WRITE, symbol, offset, len(content), content)

    def receive_on_port(self, frame, port, placement=SOME_PLACEMENTS[0], island=None):
        """Each port that it leaves by, with the frame. The islands take turns."""
        frame, arrival = bytes(frame), (island or next(self._islands), port, *placement)
        word, left = self._ask(_RECEIVE, size=len(frame), content=frame, arrival=arrival)
        return [(out, left) for out in range(16) if word >> 16 + out & 1]

    def receive(self, frame, direction="out", placement=SOME_PLACEMENTS[0], island=None):
        """The frame that leaves by the opposite port, or None."""
        left = dict(self.receive_on_port(frame, direction == "in", placement, island))
        return left.get(direction != "in")

    def receive_on_each_island(self, frame):
        return [self.receive(frame, island=island) for island in ISLANDS]

    def start_threads(self):
        self._ask(_START)

    def finish_threads(self):
        self._ask(_FINISH, "a thread")

    def key(self, site):
        """Through libnfp, with the keys that `site.rewrite` uses. Returns the status."""
        with open_card(NAME, writable=True) as memory:
            return key_manager_at(Registers(memory), site.keyring(), NOW).status()

    def take_counters(self):
        """Reads and zeroes them."""
        with open_card(NAME) as memory:
            counters = Registers(memory).counters()
        for island in ISLANDS:
            self.poke(f"i{island}._wv_stats", Stats.counters.offset, bytes(Stats.counters.size))
        return counters


@contextmanager
def plugged_in():
    """A card with no firmware, which is `nfp:0` until the block ends."""
    # Not under pytest's own directory, since a socket's path must be short.
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        card = Card(Path(directory))
        patch.setenv("WIREVEIL_LIBNFP", str(card_build.libnfp()))
        patch.setenv("CARD_SOCKET", str(card.path))
        try:
            yield card
        finally:
            card.unload()


def assert_same_as_twin(card, site, frames, direction="out", placements=SOME_PLACEMENTS):
    """The keyed card must send and count what the twin does, wherever each frame lies.

    Returns the frames that left; `site.summary` says why.
    """
    frames = [bytes(frame) for frame in frames for _ in placements]
    expected = site.rewrite(frames, direction)
    card.take_counters()
    remaining, left = iter(expected), []
    for frame, placement in zip(frames, itertools.cycle(placements)):
        if (sent := card.receive(frame, direction, placement)) is not None:
            assert sent.hex() == next(remaining, b"").hex(), f"{placement}: {frame.hex()}"
            left.append(sent)
    counters = card.take_counters()
    assert counters.summary() == site.summary
    assert sum(c.bytes for c in counters.counts if c.direction == direction) == sum(
        map(len, frames)
    )
    for island in ISLANDS:
        assert not any(card.peek(f"i{island}._wv_stats", Stats.users.offset, Stats.users.size))
    return left[:: len(placements)]


def assert_same_by_port(card, site, frames, port, placements=SOME_PLACEMENTS):
    """The same for frames that may leave by any port. The placements take turns."""
    expected = forward(site, frames, port)
    card.take_counters()
    placed = zip(frames, itertools.cycle(placements))
    left = [out for frame, at in placed for out in card.receive_on_port(frame, port, at)]
    assert [(out, f.hex()) for out, f in left] == [(out, f.hex()) for out, f in expected]
    # A capture counts each copy and each answer as written.
    assert card.take_counters().summary() | {"written": len(left)} == site.summary
    return left
