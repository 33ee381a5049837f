"""Trials of UDP through a device, by turns with a reference. Every trial is kept."""

import io
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from bench.measure import Paused
from bench.reproduce.live import stand_in
from bench.reproduce.live.device import Device
from bench.reproduce.live.experiment import Case
from bench.reproduce.live.link import borrow, is_dpdk_port
from bench.reproduce.live.sender import FLAT_OUT, Sender, Trial
from bench.reproduce.parts import Context, Data, Part, Raw, need_tools
from bench.reproduce.repeats import take_turns
from bench.reproduce.sheets import as_csv
from bench.testpmd import Testpmd
from testbed.namespace import Namespace

_Point = TypeVar("_Point")
_Found = TypeVar("_Found")

_FEW_SAMPLES, _PROOF = 32, 8  # For a trial that is not timed; to show that a device translates.
_PROBE_MPPS, _PROBE_SECONDS, _LINK_SECONDS = 0.003, 0.01, 30
_WARM_UP_SECONDS = 0.008
_TRIAL_COLUMNS = (
    *("trial", "series", "sources", "aes_rounds", "frame_bytes", "asked_mpps"),
    *("offered", "arrived", "offered_mpps", "arrived_mpps"),
)


class Offer(Protocol):
    """Runs one trial."""

    def __call__(self, frame_bytes: int, mpps: float, *, timed: bool = False) -> Trial: ...


class _Path(NamedTuple):
    sender: Sender
    running: AbstractContextManager[None] = nullcontext()


class UdpTest(ExitStack):
    """Our own software NIC has a plain wire as its reference: testpmd, on its core.

    Any other device has a source that is in no pool.
    """

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.experiment, self._given = context.rig.experiment, context.rig.interfaces
        self._trials: list[tuple[Case, int, Trial]] = []
        with ExitStack() as stack:
            self.device = Device(stack, context)
            if self._given:
                self._path = self._reference = _Path(self._open(stack, self._given))
            else:
                self._path, self._reference = self._start_stand_ins(stack, context)
            self.push(stack.pop_all())

    @staticmethod
    def _open(stack: ExitStack, ports: Sequence[str]) -> Sender:
        if any(map(is_dpdk_port, ports)):
            return Sender(stack, None, ports)
        namespace = stack.enter_context(Namespace("sender"))
        namespace.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
        for port in ports:
            borrow(stack, namespace, port)
        return Sender(stack, namespace, ports)

    def _start_stand_ins(self, stack: ExitStack, context: Context) -> tuple[_Path, _Path]:
        need_tools("dpdk-testpmd")
        links = [stand_in.shared_memory_links(context.directory, n) for n in ("nic", "wire")]
        to_nic, to_wire = (Sender(stack, None, near) for near, _ in links)
        nic_ports, wire_ports = (far for _, far in links)
        namespace = stack.enter_context(Namespace("device"))
        wire = Paused(stack, Testpmd(namespace, wire_ports, buffers="").process.pid)
        box = stand_in.start_box(namespace, self.device.config, nic_ports)
        self.device.find_stand_in()
        return _Path(to_nic, Paused(stack, box.nic_process_id())), _Path(to_wire, wire)

    def label(self, case: Case) -> str:
        if case.design:
            return self.device.label(case)
        return "pass-through" if self._given else "plain wire"

    @staticmethod
    def by_prefix(cases: Iterable[Case]) -> dict[str, list[Case]]:
        """Each prefix's reference, and then its own cases."""
        groups: dict[str, list[Case]] = {}
        for case in dict.fromkeys(cases):
            if case.design:
                groups.setdefault(str(case.network), [case.reference]).append(case)
        return groups

    @property
    def method(self) -> str:
        experiment = self.experiment
        if self._given:
            rig = "The hosts, the links and the firmware are this run's, and not the paper's."
        else:
            rig = (
                "This is no card: one core forwards over shared memory, and another sends. The "
                "plain wire is DPDK's testpmd in the device's place, which reads no packet."
            )
        return (
            f"{rig} {experiment.flows:,} flows of UDP, in {experiment.repeats} trials of "
            f"{experiment.trial_seconds:.3g} s, by turns. {experiment.precision}"
        )

    @contextmanager
    def _turn(self, case: Case) -> Iterator[Sender]:
        path = self._path if case.design else self._reference
        with path.running:
            self.device.use(case)
            # Or the first trial would pay for cold caches, and for the end of `apply`.
            flows, size = self.experiment.flows, self.experiment.usual_bytes
            path.sender.run(case.network, flows, size, FLAT_OUT, _WARM_UP_SECONDS, _FEW_SAMPLES)
            yield path.sender

    def _offer(
        self, sender: Sender, case: Case, frame_bytes: int, mpps: float, *, timed: bool = False
    ) -> Trial:
        flows, seconds = self.experiment.flows, self.experiment.trial_seconds
        samples = self.experiment.samples if timed else _FEW_SAMPLES
        trial = self._checked(
            case, sender.run(case.network, flows, frame_bytes, mpps, seconds, samples)
        )
        self._trials.append((case, frame_bytes, trial))
        return trial

    def _checked(self, case: Case, trial: Trial) -> Trial:
        # A flow may map to itself, so a few frames prove nothing.
        if len(trial.latencies_ns) >= _PROOF:
            self.device.check(case, 2 * trial.translated > len(trial.latencies_ns))
        return trial

    def _await_frames(self, case: Case) -> None:
        """A real link takes seconds to come up."""
        size, deadline = self.experiment.usual_bytes, time.monotonic() + _LINK_SECONDS
        probe = _FEW_SAMPLES, size, _PROBE_MPPS, _PROBE_SECONDS, _FEW_SAMPLES
        with self._turn(case) as sender:
            while len(self._checked(case, sender.run(case.network, *probe)).latencies_ns) < _PROOF:
                if time.monotonic() > deadline:
                    raise self.device.silence(case)

    def compare(
        self,
        cases: Iterable[Case],
        points: Sequence[_Point],
        measure: Callable[[Offer, _Point], _Found],
    ) -> dict[tuple[Case, _Point], list[_Found]]:
        """What each repeat found at each point, for each case and for its reference."""

        def take_turn(case: Case) -> list[_Found]:
            with self._turn(case) as sender:
                return [measure(partial(self._offer, sender, case), point) for point in points]

        with self._path.running:
            accepted = self.device.accepted(cases)
        for case in accepted:
            self._await_frames(case)
        return {
            (case, point): [turn[index] for turn in turns]
            for case, turns in take_turns(accepted, take_turn, self.experiment.repeats).items()
            for index, point in enumerate(points)
        }

    def records(self) -> Iterator[Part]:
        """What the device refused, every trial in order, and each one's latencies by its number."""
        yield from self.device.gaps
        rows: list[Any] = [
            (number, self.label(case), str(case.network), case.aes_rounds, size, *trial[:5])
            for number, (case, size, trial) in enumerate(self._trials)
        ]
        yield Raw("trials.csv", as_csv(Data("trials", _TRIAL_COLUMNS, rows)))
        samples: dict[str, Any] = {
            str(number): trial.latencies_ns for number, (*_, trial) in enumerate(self._trials)
        }
        np.savez_compressed(file := io.BytesIO(), **samples)
        yield Raw("latencies-ns.npz", file.getvalue())
