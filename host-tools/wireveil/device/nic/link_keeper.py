"""Watches a software NIC's links, and holds them down when they should carry no traffic.

It has a thread of its own, since building a bank can keep the main one for seconds.
"""

import array
import errno
import fcntl
import logging
import socket
import struct
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any

from wireveil.common.errors import WireveilError
from wireveil.device.nic.link_guard import LinkGuard
from wireveil.device.nic.ports import Port
from wireveil.device.nic.process import NicProcess
from wireveil.device.nic.propagation import Propagation

_log = logging.getLogger(__name__)

# Linux announces the loss of a carrier up to a second late, and DPDK's drivers may never.
_POLL_SECONDS = 0.1
_SIOCGIFFLAGS, _SIOCSIFFLAGS, _SIOCETHTOOL, _ETHTOOL_GLINK = 0x8913, 0x8914, 0x8946, 0xA
_IFF_UP, _IFF_RUNNING = 1, 1 << 6
_FLAGS_REQUEST, _DATA_REQUEST = struct.Struct("16sH22x"), struct.Struct("16sP16x")


class LinkState(StrEnum):
    """Its first letter is the request of firmware/dpdk/links.h."""

    UP = "up"
    DOWN = "down"
    HELD = "held"  # down, by us


class _Interface:
    """By ioctl, since pyroute2 takes milliseconds to parse one link."""

    def __init__(self, index: int, kernel: socket.socket) -> None:
        self._index, self._kernel = index, kernel

    def _name(self) -> bytes:
        return socket.if_indextoname(self._index).encode()

    def _flags(self, call: int = _SIOCGIFFLAGS, flags: int = 0) -> int:
        reply = fcntl.ioctl(self._kernel, call, _FLAGS_REQUEST.pack(self._name(), flags))
        return int(_FLAGS_REQUEST.unpack(reply)[1])

    def has_carrier(self) -> bool:
        value = array.array("I", (_ETHTOOL_GLINK, 0))
        try:
            request = _DATA_REQUEST.pack(self._name(), value.buffer_info()[0])
            fcntl.ioctl(self._kernel, _SIOCETHTOOL, request)
        except OSError as error:
            if error.errno != errno.EOPNOTSUPP:
                raise
            return bool(self._flags() & _IFF_RUNNING)
        return bool(value[1])

    def set(self, *, up: bool) -> None:
        if bool((flags := self._flags()) & _IFF_UP) != up:
            self._flags(_SIOCSIFFLAGS, flags ^ _IFF_UP)


class LinkKeeper:
    def __init__(
        self,
        ports: Sequence[Port],
        pairs: Sequence[tuple[int, int]],
        states: Sequence[str] = (),
    ) -> None:
        """`states` are those that the `run` before this one has handed over."""
        self._ports, self._pairs = ports, pairs
        self._kernel = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        # mlx5 keeps its interface beside DPDK, and its link is that interface's.
        names = {n: p.kernel_names[0] for n, p in enumerate(ports) if len(p.kernel_names) == 1}
        self._interfaces = {
            number: _Interface(socket.if_nametoindex(name), self._kernel)
            for number, name in names.items()
        }
        self._guard = LinkGuard(list(names.values()))
        self.states = list(map(LinkState, states)) or [LinkState.UP] * len(ports)
        self._losses = [0] * len(ports)
        self._nic: NicProcess | None = None
        self._request = ""
        self._has_warned: set[int] = set()
        self._propagates: bool | None = None
        self._is_drained = False
        self._faults: list[Propagation] = []
        self._failure: WireveilError | None = None
        self._lock, self._stopping = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._watch, name="links", daemon=True)

    def propagate(self, wanted: bool) -> None:
        with self._lock:
            if wanted != self._propagates and not self._stopping.is_set():
                (self._guard.arm if wanted else self._guard.disarm)()
                self._propagates = wanted
                self._start_afresh()

    def drain(self, wanted: bool) -> None:
        """The links are down, or raised again, when it returns."""
        with self._lock:
            if wanted != self._is_drained:
                self._is_drained = wanted
                self._start_afresh()
                self._step()

    def _start_afresh(self) -> None:
        self._faults = []
        for pair in self._pairs if self._propagates else ():
            # Both were held for a drain, and one alone for a fault.
            held = [number for number in pair if self.states[number] is LinkState.HELD]
            fault = Propagation(pair, time.monotonic(), held[0] if len(held) == 1 else None)
            self._faults.append(fault)

    def raise_links(self) -> None:
        """Just before the ports open, so that a start that fails earlier shows routers nothing."""
        held = self._to_hold()
        for number, interface in self._interfaces.items():
            # libpcap cannot open an interface that is down.
            port = self._ports[number]
            if number not in held or port.choices[0].drawback:
                try:
                    interface.set(up=True)
                except OSError as error:
                    raise WireveilError(f"cannot raise {port.name} ({error.strerror})") from None

    def start(self, nic: NicProcess) -> None:
        with self._lock:
            self._nic = nic
            self._start_afresh()
            self._step()
            self._losses = [0] * len(self._ports)  # A link that still negotiates was not lost.
        self._thread.start()

    def describe(self, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """The ports of the NIC's report, with their links as they are known here."""
        for row, state, losses in zip(rows, self.states, self._losses, strict=True):
            del row["link_is_fixed"]
            row |= {"link": state, "link_losses": losses}
        return list(rows)

    def check(self) -> None:
        """Raises if the NIC or an interface has gone, since that needs a restart."""
        if self._failure:
            raise self._failure

    def _watch(self) -> None:
        while not self._stopping.wait(_POLL_SECONDS):
            try:
                with self._lock:
                    self._step()
            except WireveilError as error:
                self._failure = error
                self.close()

    def _to_hold(self) -> dict[int, str]:
        """Each port's number, with the cause."""
        if self._is_drained:
            return dict.fromkeys(range(len(self._ports)), "the box is drained")
        # A port that serves several pairs stays up while one of them works.
        return {
            fault.held: f"{self._ports[fault.other(fault.held)].name} is down"
            for fault in self._faults
            if fault.held is not None
            and all(each.held == fault.held for each in self._faults if fault.held in each.pair)
        }

    def _step(self) -> None:
        if self._nic is None:
            return
        is_up = self._carriers(self._nic)
        for fault in () if self._is_drained else self._faults:
            fault.step(time.monotonic(), is_up)
        held, before, states = self._to_hold(), self.states, []
        for number, was in enumerate(before):
            if number in held or was is LinkState.HELD:
                is_up[number] = self._set(number, up=number not in held)
            free = LinkState.UP if is_up[number] else LinkState.DOWN
            states.append(LinkState.HELD if number in held else free)
        self._tell(self._nic, states)
        for number, (port, was, state) in enumerate(zip(self._ports, before, states, strict=True)):
            if state is not was:
                self._losses[number] += (was, state) == (LinkState.UP, LinkState.DOWN)
                _log.warning("%s: %s", port.name, _news(was, state, held.get(number)))
        self.states = states  # Last, so that `status` is never ahead of the counts and the log.

    def _carriers(self, nic: NicProcess) -> list[bool]:
        if not nic.is_running():
            raise nic.failure()
        is_up = [False] * len(self._ports)
        if len(self._interfaces) < len(is_up):
            is_up = [port["link"] for port in nic.report()["ports"]]
        for number, interface in self._interfaces.items():
            try:
                is_up[number] = interface.has_carrier()
            except OSError:
                raise WireveilError(
                    f"the interface {self._ports[number].name} has gone, and no traffic passes; "
                    "start again when it is back"
                ) from None
        return is_up

    def _set(self, number: int, *, up: bool) -> bool:
        """Returns whether the link is up at once. A DPDK port is set by `_tell`."""
        if interface := self._interfaces.get(number):
            try:
                interface.set(up=up)
                return interface.has_carrier()
            except OSError:
                self._warn_of_refusal(number)
        return False

    def _tell(self, nic: NicProcess, states: Sequence[LinkState]) -> None:
        """Has the NIC send on no dead port, and set the links that only it can."""
        request = ""
        for number, state in enumerate(states):
            if number in self._interfaces:
                request += "u" if state is LinkState.UP else "d"
            else:
                request += state[0].upper() if self._propagates else state[0]
        if request != self._request:
            self._request = request
            for number, port in enumerate(nic.report(request)["ports"]):
                if port["link_is_fixed"]:
                    self._warn_of_refusal(number)

    def _warn_of_refusal(self, number: int) -> None:
        if number not in self._has_warned:
            self._has_warned.add(number)
            _log.warning(
                "warning: %s: the driver cannot set the link. Nothing is sent while it is held, "
                "but only BFD or LACP will tell the far end",
                self._ports[number].name,
            )

    def let_go(self) -> None:
        """Leaves the interfaces as they are, for a `run` that takes over."""
        with self._lock:
            self._stopping.set()
            self._nic = None
            self._guard.dismiss()
            self._kernel.close()

    def close(self) -> None:
        """If it propagates, the interfaces go down. The NIC sees to its own ports as it ends."""
        with self._lock:
            if self._stopping.is_set():
                return
            for interface in self._interfaces.values() if self._propagates else ():
                with suppress(OSError):
                    interface.set(up=False)
            self._guard.disarm()
            self.let_go()


def _news(was: LinkState, state: LinkState, cause: str | None) -> str:
    if state is LinkState.HELD:
        return f"holding the link down, since {cause}"
    if state is LinkState.UP:
        return "the link is up again"
    return "the link is down" if was is LinkState.UP else "no longer holding the link down"
