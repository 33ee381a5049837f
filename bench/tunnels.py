"""A tunnel's setup and renewal at the controller, beside P4-IPsec's published means (BMv2)."""

import socket
import time
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from bench.measure import Result
from bench.tunnel_lanes import check_available
from testbed.box import wait_until
from testbed.tunnels import (
    HOSTS,
    Controller,
    Sites,
    make_certificates,
    site,
    start_both_nodes,
    write_profile,
)
from wireveil.esp.control.admin import request
from wireveil.esp.control.profile_text import ProfileText

PAPER_SETUP_MS, PAPER_RENEWAL_MS = 5.02, 4.38
MANY = 10_000

_SOFT_LIMIT = 10
# Between samples, so that none overlaps another or a status request.
_PAUSE_SECONDS = 0.03


class Times(NamedTuple):
    """Timed as in the paper, from when the controller starts until the last confirmation.

    A renewal is of one direction, after a node reports its soft limit. It includes the write that
    deletes the old SA, but not the second that the controller waits before that.
    """

    setup_ms: list[float]
    renewal_ms: list[float]
    all_up_s: float  # from starting the controller until its other tunnels were up


def write_others(directory: Path, count: int) -> None:
    for number in range(count):
        west, east = ([str(ip_address(first) + number)] for first in ("10.64.0.0", "10.128.0.0"))
        path = directory / f"tunnels/other-{number}.toml"
        write_profile(path, site("west", networks=west), site("east", networks=east))


def _setups(controller: Controller, profile: Path, count: int) -> Iterator[float]:
    for _ in range(count):
        request(controller.config, "remove", names=[profile.stem])
        time.sleep(_PAUSE_SECONDS)
        texts = [ProfileText.read(profile)]
        (tunnel,) = request(controller.config, "add", profiles=texts, replace=False)["tunnels"]
        yield tunnel["setup_ms"]


def _renewals(controller: Controller, sites: Sites, count: int) -> list[float]:
    sender = sites.hosts["west"].socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver = sites.hosts["east"].socket(socket.AF_INET, socket.SOCK_DGRAM)
    receiver.bind((HOSTS["east"][4], 0))
    renewals: list[float] = []
    cleanups: list[float] = []

    def look() -> dict[str, Any]:
        time.sleep(_PAUSE_SECONDS)
        return controller.tunnels("timed")["timed"]

    while len(cleanups) < count:
        for _ in range(_SOFT_LIMIT):
            sender.sendto(b"x", receiver.getsockname())
            receiver.recv(1)
        wait_until(lambda: look()["renewals"] > len(renewals), "the SA was renewed")
        tunnel = controller.tunnels("timed")["timed"]
        renewals.append(tunnel["renewal_ms"])
        if tunnel["cleanup_ms"]:
            cleanups.append(tunnel["cleanup_ms"])
    return [a + b for a, b in zip(renewals[-count:], cleanups, strict=True)]


def times(directory: Path, samples: int = 100, others: int = 0) -> Times:
    """Two software NICs and a controller, over mutual TLS on loopback, in the paper's suite."""
    check_available()
    directory /= f"with-{others}-others"
    make_certificates(directory)
    write_others(directory, others)
    west, east = (site(name, networks=[HOSTS[name][4]]) for name in HOSTS)
    settings = {"suite": "aes-ctr-hmac-md5", "soft_limit": _SOFT_LIMIT}
    profile = write_profile(directory / "timed.toml", west, east, **settings)
    with Sites() as sites:
        start_both_nodes(sites.wire, directory, "--insecure")
        started = time.monotonic()
        controller = Controller(sites.wire, directory, "--insecure", profile)
        wait_until(lambda: controller.log.count(": up\n") > others, "all were up", 120)
        all_up = time.monotonic() - started
        setups = list(_setups(controller, profile, samples))
        return Times(setups, _renewals(controller, sites, samples), all_up)


def run(directory: Path) -> Iterator[Result]:
    for others in (0, MANY):
        measured, among = times(directory, others=others), f", among {others:,}" * bool(others)
        up = f" (all up in {measured.all_up_s:.0f} s)" * bool(others)
        yield Result.of(f"setup{among}{up}", "ms", [(mean(measured.setup_ms), PAPER_SETUP_MS)])
        yield Result.of(f"renewal{among}", "ms", [(mean(measured.renewal_ms), PAPER_RENEWAL_MS)])
