"""The soak's second part: a redundant pair with full pin tables, through event after event."""

import time
from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path

from testbed.pair.boxes import Pair
from testbed.pair.connections import Connections
from testbed.pair.events import EVENTS
from testbed.pair.load import Load
from testbed.pair.network import BOXES, PairNetwork
from testbed.soak.traffic import Sighting, TrafficError

_FLOWS, _CONNECTIONS, _WORKERS, _ROTATE_SECONDS = 250_000, 1000, 2, 30
# They nearly fill the table, and the surplus that comes after them overflows it.
_TABLE, _SURPLUS = 1 << 18, 20_000
# After each event, one flow in so many is answered, and one in so many looked up.
_ANSWERED, _LOOKED_UP = 8, 1000


def soak_pair(directory: Path, seconds: float) -> Iterator[str]:
    """Prints the figures, and yields each breach. Every event comes at least once."""
    with PairNetwork(directory, queues=_WORKERS) as network:
        pair = Pair(network, _ROTATE_SECONDS, _TABLE)
        for name in BOXES:
            pair.start(name)
        network.wait_for_route("east")
        sightings: list[Sighting] = []
        try:
            with Connections(network, _CONNECTIONS) as connections:
                yield from _live_through_events(pair, connections, sightings, seconds)
        except (OSError, TrafficError) as error:
            yield f"pair: at {time.strftime('%T')}, {error}"
        wrong = pair.wrong_answers(sightings)
        print(f"pair: {len(sightings) - len(wrong):,} of {len(sightings):,} look-ups were right")
        if wrong:
            yield f"pair: {len(wrong):,} look-ups were wrong; {wrong[0]}"
        for name, box in pair.boxes.items():
            if "Traceback" in box.log:
                yield f"{name} failed:\n{box.log[-2000:]}"


def _fill_tables(pair: Pair, load: Load) -> Iterator[str]:
    load.moved("east")
    Load(pair.network, _SURPLUS, seed=2).moved("east")
    status = pair.boxes["east"].status()
    unpinned = sum(row["packets"] for row in status["counters"] if row["reason"] == "unpinned")
    print(
        "pair: {flows:,} flows in a table of {capacity:,}".format(**status["pins"]),
        f"on {status['workers']} workers; {unpinned:,} more found no room",
    )
    if not unpinned or status["workers"] != _WORKERS:
        yield f"pair: the load did not fill the table on {_WORKERS} workers"


def _live_through_events(
    pair: Pair, connections: Connections, sightings: list[Sighting], seconds: float
) -> Iterator[str]:
    end, load = time.monotonic() + seconds, Load(pair.network, _FLOWS, seed=1)
    yield from _fill_tables(pair, load)
    for number, event in zip(count(), cycle(EVENTS)):
        if number >= len(EVENTS) and time.monotonic() >= end:
            break
        pair.network.wait_for_route(box := event(pair))
        sightings += connections.sightings()
        faults = {
            "flows moved": load.moved(box),
            "replies misdelivered": load.misdelivered(
                box, slice(number % _ANSWERED, None, _ANSWERED)
            ),
        }
        sightings += load.sightings(slice(number % _LOOKED_UP, None, _LOOKED_UP))
        report = f"pair: {event.__name__}: " + ", ".join(f"{n:,} {s}" for s, n in faults.items())
        print(report, flush=True)
        if any(faults.values()):
            yield report
