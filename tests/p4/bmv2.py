"""p4/wireveil.p4 on BMv2, with the emulated card's plugin as its extern."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from testbed import bmv2
from tests.support.needs import ROOT
from tests.support.site import ETHER
from wireveil.card_tools.toolchain import define_options
from wireveil_tables import p4_rules
from wireveil_tables.modules import NAMES

# The switch's numbers for the data plane's ports.
PORTS = (2, 5, 7, 1)


def skip_without(*tools):
    """Debian has no package of these, so even CI may lack them."""
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"needs {tool} on PATH")


def skip_without_bmv2():
    if lacking := bmv2.lacking():
        pytest.skip(f"needs {lacking}")


def compile_p4(output, *options, source=ROOT / "p4/wireveil.p4"):
    skip_without(bmv2.P4C)
    return bmv2.compile_program(source, output, *options)


def complaints(done):
    """BMv2 does not know our externs, and `card_dialect`'s stand-in for resubmit keeps nothing."""
    expected = "Unknown extern function wv_|no user metadata fields tagged with @field_list.0."
    lines = re.findall(r".*(?:error|warning):.*", done.stderr)
    return [line for line in lines if not re.search(expected, line)]


def build_extern(directory):
    skip_without_bmv2()
    source, library = Path(__file__).with_name("bmv2_extern.cpp"), directory / "extern.so"
    bmv2.compile_extern("-shared", f"-I{ROOT / 'tests/support'}", source, "-o", library)
    return library


class Call(NamedTuple):
    inbound: int
    ethertype: int
    network: int
    headers: str


class Switch(bmv2.Switch):
    """The front end of the image that `card` has loaded, with that card's plugin as its extern."""

    def __init__(self, directory, extern, card, port, *, defines=(), dropped=(), unruled=()):
        image = {"WV_WITH_LISPP": 1, "WV_PORTS": 2} | card.defines
        modules = [name for name in NAMES if image.get(f"WV_WITH_{name.upper()}")]
        self.card, self._port, self._ports = card, port, PORTS[: image["WV_PORTS"]]
        options = define_options(p4_rules.program_defines(modules, self._ports, dropped))
        done = compile_p4(program := directory / "wireveil.json", "-DWV_BMV2", *defines, *options)
        assert done.returncode == 0, done.stderr
        super().__init__(
            *(directory, program, p4_rules.tables(self._ports, dropped)),
            *(self._ports, self._ports[port]),
            extern=extern,
            environment={"CARD_SOCKET": str(card.path)},
            unruled=unruled,
        )
        self._calls_seen = 0
        # This frame leaves by every other port.
        self.last = bytes(ETHER)[:12] + b"\x88\xcc" + bmv2.END.rjust(46)

    def forward_by_port(self, frames, answers=0):
        """Returns the frames that leave by each of the data plane's ports, and sets `calls`."""
        self.feed([*frames, self.last])
        left = {n: self.take_batch(port) for n, port in enumerate(self._ports) if n != self._port}
        left[self._port] = self.take(self._ports[self._port], answers)
        lines = (self.directory / "calls.log").read_text().splitlines()
        calls = [line.split() for line in lines[self._calls_seen : -1]]
        self.calls = [Call(*map(int, call[:3]), " ".join(call[3:])) for call in calls]
        self._calls_seen = len(lines)
        assert self.take(bmv2.OTHER_PORT) == []
        assert len(left[self._port]) == answers
        return {number: [each.frame for each in sent] for number, sent in left.items()}

    def forward(self, frames):
        """Returns the frames that leave by the opposite port."""
        return self.forward_by_port(frames)[1 - self._port]
