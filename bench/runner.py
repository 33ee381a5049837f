"""Forwarders that share a core by turns, and the rate of each turn."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench.measure import CORE, OTHER_CORE, Paused, cpu_clock
from bench.replay import NULL_PORT
from bench.selection import SELECTION
from bench.testpmd import Testpmd
from testbed.box import Box
from testbed.namespace import Namespace
from wireveil.service.control import request

TURNS, TURN_SECONDS = 21, 0.1
_BURSTS, _BURST_TRIALS, _TRIAL_SECONDS = (32, 64, 128, 256), 5, 0.04


class Runner:
    """On one core a rate is for each second of CPU time, which another program cannot dilute."""

    def __init__(
        self,
        stack: ExitStack,
        process_id: int,
        sent: Callable[[], int],
        cores: int = 1,
        meanwhile: Callable[[float], None] = lambda _seconds: None,
    ) -> None:
        self._turn, self._sent, self._meanwhile = Paused(stack, process_id), sent, meanwhile
        self._clock = cpu_clock(process_id) if cores == 1 else time.perf_counter

    def take_turn(self, seconds: float = TURN_SECONDS) -> float:
        """Returns Mpps."""
        with self._turn:
            self._sent()
            start, before, due = self._clock(), self._sent(), time.monotonic() + seconds
            self._meanwhile(seconds)
            time.sleep(max(0, due - time.monotonic()))
            end, after = self._clock(), self._sent()
        return (after - before) / (end - start) / 1e6


def take_turns(
    runners: Sequence[Runner], turns: int = TURNS, seconds: float = TURN_SECONDS
) -> list[list[float]]:
    """Each runner's rate, turn by turn."""
    return [[each.take_turn(seconds) for each in runners] for _ in range(SELECTION.turns(turns))]


def start_runner(namespace: Namespace, config: Path, inside: str, *drops: str) -> Runner:
    """`wireveil run`. Every packet is translated, but for `drops`."""
    box = Box(namespace, config, "--cores", CORE, inside=inside, outside=NULL_PORT)
    os.sched_setaffinity(box.process.pid, [OTHER_CORE])
    device = box.socket

    def sent() -> int:
        status = request(device, "status")
        if status["passed"] or set(status["dropped"]) - set(drops):
            raise RuntimeError(f"not every packet was translated: {status['counters']}")
        return int(status["ports"][1]["sent"])

    return Runner(namespace, box.nic_process_id(), sent)


def start_peer(
    namespace: Namespace, replay: str, options: str = "", cores: Sequence[int] = (CORE,)
) -> Runner:
    """testpmd, at the burst size that is fastest for these frames."""
    peer = Testpmd(namespace, [replay, NULL_PORT], options, cores)
    runner = Runner(namespace, peer.process.pid, peer.sent, len(cores))
    rates: dict[int, list[float]] = {burst: [] for burst in _BURSTS}
    for _ in range(SELECTION.turns(_BURST_TRIALS)):
        for burst, found in rates.items():
            peer.set_burst(burst)
            found.append(runner.take_turn(_TRIAL_SECONDS))
    peer.set_burst(max(rates, key=lambda burst: median(rates[burst])))
    return runner
