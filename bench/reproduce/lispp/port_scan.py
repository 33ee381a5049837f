"""Section 3: a scan of one outside address's ports is scattered over the whole pool."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.reproduce import plots
from bench.reproduce.lispp.series import ADDRESSES, KEY, PORTS
from bench.reproduce.lispp.spread import DEVICE, HOST, POOL
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import (
    NOT_TESTED,
    Comparison,
    Context,
    Data,
    Item,
    Part,
    Plot,
    Row,
    Source,
)
from bench.reproduce.verdicts import between
from testbed.network import SERVER
from wireveil.common.arrays import Array
from wireveil.lispp import Mapper, WireveilWarning

_DAY, _FIRST_DAY = 86400, 1772323200
_MAPPINGS = ("paper", "per-flow", "paired")
_DAYS = {"one day": plots.BLUE, "the next day": plots.ORANGE}
# By chance, one probe keeps its port and a host gets 128. These bounds are over six standard
# deviations above that.
_MOST_SAME_PORTS, _MOST_PROBES = 10, 200
_SHOWN = 3000


class Scan(NamedTuple):
    """Where the probe of each port arrives."""

    hosts: Array
    ports: Array

    @property
    def probes_by_host(self) -> Array:
        return np.bincount(self.hosts, minlength=ADDRESSES)

    @property
    def same_ports(self) -> int:
        return int((self.ports == np.arange(PORTS)).sum())

    def same_as(self, other: "Scan") -> int:
        return int(((self.hosts == other.hosts) & (self.ports == other.ports)).sum())


def scans(directory: Path, mapping: str) -> list[Scan]:
    """The same scan on two days, and so under two keys."""
    config, seed = directory / "wireveil.toml", directory / "wireveil.seed"
    seed.touch(0o600)
    seed.write_text(2 * KEY.key.hex())
    config.write_text(f'[[pool]]\nprefix = "{POOL}"\nmapping = "{mapping}"\n')
    mapper, found = Mapper(config), []
    for day in (_FIRST_DAY, _FIRST_DAY + _DAY):
        # No box ran, so there is no archive: the keys are those of the file.
        with warnings.catch_warnings(action="ignore", category=WireveilWarning):
            # A probe is decrypted as a reply is, so it reaches whom `reveal` names.
            addresses, ports = mapper.reveal(
                DEVICE, np.arange(PORTS), at=day, proto="tcp", remote=(SERVER[4], 54321)
            )
        found.append(Scan(addresses - int(POOL[0]), ports))
    return found


def _plot(found: dict[str, list[Scan]]) -> Iterator[Plot]:
    figure, panels = plots.panels(2, "port that is probed", *["host part that it reaches"] * 2)
    for axes, mapping in zip(panels, ("paper", "per-flow"), strict=True):
        axes.axhline(HOST, color=plots.GREY, zorder=1, label="without wireveil: the scanned host")
        for scan, (day, colour) in zip(found[mapping], _DAYS.items(), strict=True):
            axes.plot(scan.hosts[:_SHOWN], ".", color=colour, markersize=1.5, rasterized=True)
            axes.plot([], ".", color=colour, label=day)
        axes.set_title(f'mapping = "{mapping}"')
    kept = " and ".join(str(scan.hosts[0]) for scan in found["per-flow"])
    yield Plot(
        plots.finish(figure),
        f"Measured: where the first {_SHOWN:,} probes arrive. per-flow keeps the ports below "
        f"1,024, and sends them all to one host that the key chooses: {kept}, for the scanned "
        f"{HOST}.",
    )


def _run(context: Context) -> Iterator[Part]:
    found = {mapping: scans(context.directory, mapping) for mapping in _MAPPINGS}
    today, tomorrow = found["paper"]
    counts = today.probes_by_host
    scattered = "A scan of one address's ports is scattered over the whole prefix"
    yield between(
        scattered, int((counts > 0).sum()), ADDRESSES, ADDRESSES, what="the number of hosts reached"
    )
    yield between(
        scattered, int(counts.max()), most=_MOST_PROBES, unit="probes", what="any host's share"
    )
    yield between(
        "The probes arrive at other ports than were scanned",
        today.same_ports,
        most=_MOST_SAME_PORTS,
        what="the number that keep their port",
    )
    yield between(
        "Another key changes the scan's footprint completely",
        today.same_as(tomorrow),
        most=1,
        what="the number that reach the same endpoint",
    )
    yield from _plot(found)
    rows = []
    for mapping, (today, tomorrow) in found.items():
        counts = today.probes_by_host
        for quantity, paper, ours in (
            ("hosts reached", "the whole prefix", int((counts > 0).sum())),
            ("most probes at one host", NOT_TESTED, int(counts.max())),
            ("probes that keep their port", "other ports", today.same_ports),
            ("same endpoint the next day", "changes completely", today.same_as(tomorrow)),
        ):
            paper = paper if mapping == "paper" else NOT_TESTED
            rows.append(Row(f"{mapping}: {quantity}", "", paper, ours, Source.MEASURED, decimals=0))
    yield Comparison(
        f"{PORTS:,} probes of one address",
        rows,
        "The paper argues this from its Figure 5, and gives no number. By chance a host gets 128 "
        "probes, and one probe keeps its port. wireveil's default, per-flow, never uses addresses "
        "that end in .0 or .255, and leaves the well-known ports as they are: a scan of those "
        "finds one host's real services, under another address. paired hides no port at all. "
        "Neither is a firewall.",
    )
    columns = [each[0].probes_by_host.tolist() for each in found.values()]
    yield Data("probes", ["host_part", *found], list(zip(range(ADDRESSES), *columns, strict=True)))


PORT_SCAN = Item(
    "lispp-port-scan",
    LISPP,
    "Section 3: a port scan is scattered",
    f"Each TCP port of the outside address {DEVICE}/23, through the data plane's inbound rules, "
    "on two days with different keys. No packet is sent.",
    _run,
)
