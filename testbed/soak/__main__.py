"""`make soak`. docs/operating/operations.md has the method. It exits 1 on any breach."""

import argparse
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, cycle, product
from pathlib import Path

from testbed.box import wireveil
from testbed.namespace import can_make_namespaces
from testbed.soak import accounts
from testbed.soak.forbidden import Forbidden
from testbed.soak.lab import Lab
from testbed.soak.look_ups import revealed
from testbed.soak.pair import soak_pair
from testbed.soak.resources import MIN_TREND_SECONDS, Resources, stored_bytes
from testbed.soak.traffic import Traffic, TrafficError
from testbed.soak.witness import Witness

_ROTATE_SECONDS, _RELOAD_SECONDS, _ROUND_SECONDS = 10, 4, 0.06


class Soak:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._witness, self._forbidden = lab, Witness(lab.internet), Forbidden(lab)
        self._traffic, self._resources = (
            lab.enter_context(Traffic(lab)),
            Resources(lab.process_ids()),
        )
        self._reloads = 0

    def run(self, seconds: float) -> Iterator[str]:
        """Prints the figures, and yields each breach."""
        lab, stopping = self._lab, threading.Event()
        first = accounts.take_snapshot(lab, self._witness)
        with ThreadPoolExecutor() as threads:
            operator = threads.submit(self._operate, stopping)
            try:
                self._offer_traffic(time.monotonic() + seconds)
            except TrafficError as error:
                yield f"at {time.strftime('%T')}, {error}"
            finally:
                stopping.set()
            operator.result()
        snapshot = accounts.since(first, accounts.take_snapshot(lab, self._witness))
        self._show(snapshot)
        yield from accounts.breaches(snapshot, self._forbidden.sent)
        yield from self._witness.breaches()
        yield from self._check_changes(seconds)
        yield from self._check_look_ups()
        if seconds >= MIN_TREND_SECONDS:
            yield from self._resources.breaches()
        else:
            print(f"growth is checked only from {MIN_TREND_SECONDS} s")

    def _offer_traffic(self, end: float) -> None:
        for number in count():
            if (started := time.monotonic()) >= end:
                return
            self._traffic.round()
            if number % 8 == 0:
                self._forbidden.send()
            self._witness.read()
            time.sleep(max(0, started + _ROUND_SECONDS - time.monotonic()))

    def _operate(self, stopping: threading.Event) -> None:
        """Reloads each box in turn, by each means, and watches as an operator would."""
        lab = self._lab
        urls = [box.status()["metrics"] for box in lab.boxes.values()]
        for by_signal, (name, box) in cycle(product((False, True), lab.boxes.items())):
            is_over = stopping.wait(_RELOAD_SECONDS)
            self._resources.sample()
            if is_over:
                return
            config = lab.change_configuration(name)
            if by_signal:
                box.process.send_signal(signal.SIGHUP)
            else:
                wireveil("apply", "-c", config)
            self._reloads += 1
            for url in urls:
                accounts.scrape(lab, url)
            lab.controller.tunnels()

    def _check_changes(self, seconds: float) -> Iterator[str]:
        logs = [box.log for box in self._lab.boxes.values()]
        rotations = min(log.count("new keys") for log in logs)
        applied = sum(log.count("applied") for log in logs)
        renewals = self._lab.controller.tunnels()["link"]["renewals"]
        print(f"{rotations:,} rotations at each box, {applied:,} reloads, {renewals:,} renewals")
        if rotations < seconds // self._lab.rotate or applied != self._reloads or not renewals:
            yield "rotations, reloads or renewals were missed"
        for service in (*self._lab.boxes.values(), self._lab.controller, self._lab.monitor):
            if "Traceback" in service.log or service.process.poll() is not None:
                yield f"{service.config.stem} failed:\n{service.log[-2000:]}"

    def _check_look_ups(self) -> Iterator[str]:
        for site, sightings in self._traffic.sightings.items():
            right = revealed(self._lab.boxes[site].config, sightings)
            print(f"{site}: {right:,} of {len(sightings):,} logged endpoints were revealed")
            if right < len(sightings):
                yield f"{site}: {len(sightings) - right:,} look-ups missed their subscriber"

    def _show(self, snapshot: accounts.Snapshot) -> None:
        stored = stored_bytes(self._lab.stored)
        for title, counts in {"answered": self._traffic.done, **snapshot, "bytes": stored}.items():
            print(f"{title}: " + ", ".join(f"{what} {n:,}" for what, n in counts.items()))
        for name, trends in self._resources.trends().items():
            growth = (
                f"{early:,.1f} to {late:,.1f} {what}" for what, (early, late) in trends.items()
            )
            print(f"{name}: {', '.join(growth)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m testbed.soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument(
        "--pair-seconds", type=int, help="of the redundant pair, or 0; by default a quarter as many"
    )
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for logs and files")
    options = parser.parse_args()
    if not can_make_namespaces():
        raise SystemExit("the soak needs root and iproute2")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["WIREVEIL_RUNTIME_DIR"] = scratch
        directory = (options.keep or Path(scratch, "lab")).absolute()
        directory.mkdir()
        rotate = min(_ROTATE_SECONDS, max(2, options.seconds // 3))
        breaches: list[str] = []
        if options.seconds:
            with Lab(directory, rotate, guard_ms=50) as lab:
                breaches += Soak(lab).run(options.seconds)
        seconds = options.seconds // 4 if options.pair_seconds is None else options.pair_seconds
        if seconds:
            (directory / "pair").mkdir()
            breaches += soak_pair(directory / "pair", seconds)
    if breaches:
        raise SystemExit("\n".join(f"BREACH: {breach}" for breach in breaches))
    print("no breach")


if __name__ == "__main__":
    main()
