"""Runs the DPDK program, host-tools/monitor/live/main.c."""

import logging
import os
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from wireveil.common.errors import InputError, WireveilError
from wireveil.common.signals import caught_signals, stopping_signals
from wireveil.config.feed import MAX_PORTS
from wireveil.config.model import Config
from wireveil.device.nic.eal import choose_cores
from wireveil.device.nic.links import LinkWatch
from wireveil.device.nic.ports import prepare_port
from wireveil.device.nic.process import Program, check_installed, start_nic
from wireveil.monitor.report import Summary, feed_summary
from wireveil.monitor.settings import KeyedFeed, pack_settings
from wireveil.monitor.sinks import QueuedSink, Sink, failure_of, open_sink
from wireveil.native import PACKAGE_DIRECTORY

_log = logging.getLogger(__name__)

PROGRAM = PACKAGE_DIRECTORY / "wireveil-monitor"
_SOCKET_BYTES = 16 << 20
_SO_SNDBUFFORCE = 32
_MESSAGE_BYTES = 256 << 10
_COUNT_BYTES = 8
# The most buffers that an inbox or an output's ring holds.
_RING_BUFFERS = 8192


def _program(buffers: int, taps: int, outputs: Sequence[int | None]) -> Program:
    """Each output is a socket, or None for the next port."""
    words = ",".join("port" if output is None else str(output) for output in outputs)
    sockets = [output for output in outputs if output is not None]
    arguments = [str(buffers), str(taps), words]
    return Program(PROGRAM, "the monitor", arguments, sockets, buffers + _RING_BUFFERS)


def open_relay(name: str, number: int, mtu: int, undo: ExitStack, *, may_wait: bool) -> Sink:
    """A sink that sends out of a port. Close it before `undo`."""
    check_installed()
    ports = [prepare_port(name, number, mtu, undo)]
    reader, writer = os.pipe()
    unopened = [writer]
    sink = (Sink if may_wait else QueuedSink)(name, unopened.pop)
    try:
        process = start_nic(reader, ports, choose_cores(None, ports)[:1], _program(0, 0, [None]))
    finally:
        os.close(reader)

    def finish() -> None:
        for descriptor in unopened:
            os.close(descriptor)
        if sink.is_finished or unopened:
            sink.lost_downstream = process.finish()["ports"][0]["unsent"]

    undo.callback(process.close)
    undo.callback(finish)
    return sink


def _forward(source: socket.socket, sink: Sink) -> None:
    message = memoryview(bytearray(_MESSAGE_BYTES))
    with source:
        while size := source.recv_into(message):
            packets = int.from_bytes(message[:_COUNT_BYTES], sys.byteorder)
            sink.offer(message[_COUNT_BYTES:size], packets)


def _socket_to(sink: Sink, stack: ExitStack) -> int:
    """The descriptor that the program sends this sink's chunks to."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    for option in (socket.SO_SNDBUF, _SO_SNDBUFFORCE):
        with suppress(PermissionError):
            theirs.setsockopt(socket.SOL_SOCKET, option, _SOCKET_BYTES)
    forwarder = threading.Thread(target=_forward, args=(ours, sink), daemon=True)
    forwarder.start()
    stack.callback(sink.close)
    stack.callback(forwarder.join)
    return stack.enter_context(theirs).fileno()


class LiveMonitor:
    """The feeds, running on taps until `stack` closes."""

    def __init__(
        self,
        stack: ExitStack,
        config: Config,
        feeds: Sequence[KeyedFeed],
        taps: Sequence[str],
        cores: list[int] | None = None,
        mtu: int = 1500,
    ) -> None:
        check_installed()
        names = [*taps, *(keyed.feed.port for keyed in feeds if keyed.feed.port)]
        if len(set(names)) < len(names) or len(names) > MAX_PORTS:
            raise InputError(f"give each tap and feed a port of its own, {MAX_PORTS} at most")
        ports = [prepare_port(name, number, mtu, stack) for number, name in enumerate(names)]
        self.links = stack.enter_context(closing(LinkWatch(ports[: len(taps)])))
        self.labels, self._taps = [keyed.feed.label for keyed in feeds], len(taps)
        self.sinks = {
            index: open_sink(config, keyed.feed.output, may_wait=False)
            for index, keyed in enumerate(feeds)
            if keyed.feed.output
        }
        sockets = {index: _socket_to(sink, stack) for index, sink in self.sinks.items()}
        outputs = [sockets.get(index) for index in range(len(feeds))]
        program = _program(config.monitor.buffers, len(taps), outputs)
        with os.fdopen(os.memfd_create("feeds"), "wb") as settings:
            settings.write(pack_settings(feeds, config.monitor.mirror))
            settings.flush()
            workers = choose_cores(cores, ports[: len(taps)])
            self.process = start_nic(settings.fileno(), ports, workers, program)
        stack.callback(self.process.close)
        for sink in self.sinks.values():
            sink.begin()

    def summary(self, last_report: dict[str, Any] | None = None) -> Summary:
        """The counts so far; or the final ones, given the process's last report."""
        report = last_report or self.process.report()
        taps, outputs = report["ports"][: self._taps], iter(report["ports"][self._taps :])

        def lost_later(index: int) -> int:
            if sink := self.sinks.get(index):
                return sink.lost if last_report else sink.refused
            return int(next(outputs)["unsent"])

        return {
            "workers": report["workers"],
            "handed_on": report["handed_on"],
            "missed": report["missed"] + sum(tap["missed"] for tap in taps),
            "feeds": [
                feed_summary(label, report["feeds"][index], lost_later(index))
                for index, label in enumerate(self.labels)
            ],
        }


def watch_taps(
    start: Callable[[ExitStack], LiveMonitor],
    interval: float | None,
    show: Callable[[Summary], None],
) -> tuple[Summary, WireveilError | None]:
    """Runs until a signal, and shows the counts so far at each interval."""
    with ExitStack() as stack:
        stop = stack.enter_context(caught_signals(stopping_signals())).fileno()
        monitor = start(stack)
        process, told = monitor.process, set()
        _log.info("the monitor is running until interrupted")
        watched = [stop, process.replies.fileno(), monitor.links.fileno()]
        shown_at = time.monotonic()
        while stop not in (ready := select.select(watched, [], [], min(interval or 1, 1))[0]):
            if process.has_ended():
                raise process.failure()
            if ready:
                monitor.links.check()
            if interval and time.monotonic() >= shown_at + interval:
                shown_at += interval
                show(monitor.summary())
            for sink in monitor.sinks.values():
                if sink.failure and sink not in told:
                    told.add(sink)
                    _log.warning("warning: %s; that feed has stopped", sink.failure)
            if len(told) == len(monitor.labels):
                break
        last_report = process.finish()
    return monitor.summary(last_report), failure_of(monitor.sinks.values())
