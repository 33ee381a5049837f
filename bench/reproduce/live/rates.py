"""A device's packet rates, and whether the sender and not the device set them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bench.reproduce.live.sender import FLAT_OUT, Trial

_NEARLY = 0.95
# Overload can slow a device, so the search starts above the rate that it had then.
_HEADROOM = 1.25


class Rate(NamedTuple):
    mpps: float
    is_senders: bool  # The device might have forwarded more.


def fell_short(trial: Trial) -> bool:
    return trial.offered_mpps < _NEARLY * trial.asked_mpps


def mostly(flags: Sequence[bool]) -> bool:
    """Whether it holds for the median of some repeats."""
    return 2 * sum(flags) >= len(flags)


def forwarding_rate(offer: Callable[[float], Trial]) -> Rate:
    """What arrives of all that can be sent, as the paper measures it."""
    trial = offer(FLAT_OUT)
    return Rate(trial.arrived_mpps, trial.arrived > _NEARLY * trial.offered)


def lossless_rate(offer: Callable[[float], Trial], steps: int) -> Rate:
    """RFC 2544's throughput (section 26.1), by binary search. It is 0 if every trial lost some."""
    flood = offer(FLAT_OUT)
    if flood.is_lossless:
        return Rate(flood.arrived_mpps, is_senders=True)
    low, high = 0.0, min(flood.offered_mpps, _HEADROOM * flood.arrived_mpps)
    best = Rate(0, is_senders=False)
    for _ in range(steps if high else 0):
        trial = offer(middle := (low + high) / 2)
        if trial.is_lossless:
            is_senders = fell_short(trial) or middle > _NEARLY * flood.offered_mpps
            low, best = middle, Rate(max(best.mpps, trial.arrived_mpps), is_senders)
        else:
            high = middle
    return best
