"""Made-up TCP flows, enough to fill a pin table. They go straight onto a box's links."""

import socket
import time
from collections.abc import Iterator, Sequence

from testbed.pair.network import POOL, PairNetwork
from testbed.soak.traffic import Sighting, TrafficError
from testbed.traffic import Headers, Shape

# Few enough in flight that no queue overflows.
_WINDOW = 512
_IPV4 = 0x0800
_MACS, _ADDRESSES, _PORTS = slice(0, 12), slice(26, 34), slice(34, 38)
# The sequence and acknowledgement numbers, which are random, and which no box changes.
_IDENTITY = slice(38, 46)


def _ends(frame: bytes) -> list[tuple[str, int]]:
    addresses, ports = frame[_ADDRESSES], frame[_PORTS]
    return [
        (socket.inet_ntoa(addresses[4 * n :][:4]), int.from_bytes(ports[2 * n :][:2]))
        for n in (0, 1)
    ]


def _reply_to(frame: bytes) -> bytes:
    """Swapping the ends changes no checksum."""
    return frame[:26] + frame[30:34] + frame[26:30] + frame[36:38] + frame[34:36] + frame[38:]


class Load:
    def __init__(self, network: PairNetwork, count: int, seed: int) -> None:
        self._network = network
        shape = Shape([POOL], {Headers(4, socket.IPPROTO_TCP): 1}, sites=1000)
        self._frames = shape.flows(count, seed).frames()
        self._outside: list[bytes] = []  # as they first left

    def _cross(self, box: str, routers: Sequence[str], frames: list[bytes]) -> Iterator[bytes]:
        """Yields them in the same order, as they leave the box."""
        near, far = (self._network.hosts[router] for router in routers)
        with (
            near.packet_socket(f"to-{box}", 0) as sender,
            far.packet_socket(f"to-{box}", _IPV4) as receiver,
        ):
            receiver.settimeout(30)
            for start in range(0, len(frames), _WINDOW):
                window, arrived = frames[start : start + _WINDOW], dict[bytes, bytes]()
                for frame in window:
                    sender.send(frame)
                try:
                    while len(arrived) < len(window):
                        if (frame := receiver.recv(128))[_MACS] == window[0][_MACS]:
                            arrived[frame[_IDENTITY]] = frame
                except TimeoutError:
                    raise TrafficError(f"{box} lost {len(window) - len(arrived)} frames") from None
                yield from (arrived[frame[_IDENTITY]] for frame in window)

    def moved(self, box: str) -> int:
        """Sends a segment on every flow. Returns how many have left from a new endpoint."""
        left = list(self._cross(box, ("access", "edge"), self._frames))
        self._outside = self._outside or left
        return sum(
            now[_ADDRESSES] != first[_ADDRESSES] or now[_PORTS] != first[_PORTS]
            for now, first in zip(left, self._outside, strict=True)
        )

    def misdelivered(self, box: str, share: slice) -> int:
        """Answers some of the flows, at the endpoints that they first had."""
        replies = list(map(_reply_to, self._outside[share]))
        arrived = self._cross(box, ("edge", "access"), replies)
        return sum(
            _ends(reply) != _ends(frame)[::-1]
            for reply, frame in zip(arrived, self._frames[share], strict=True)
        )

    def sightings(self, share: slice) -> list[Sighting]:
        second = int(time.time())
        return [
            Sighting(second, _ends(outside)[0], _ends(outside)[1], _ends(inside)[0])
            for outside, inside in zip(self._outside[share], self._frames[share], strict=True)
        ]
