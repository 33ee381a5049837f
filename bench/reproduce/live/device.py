"""The device under test, and its configuration."""

import io
import json
from collections.abc import Iterable
from contextlib import ExitStack, redirect_stderr, redirect_stdout

from bench.measure import UnavailableError
from bench.reproduce.live.experiment import USUAL, Case
from bench.reproduce.live.link import POOLS
from bench.reproduce.parts import Context, Gap, Source
from testbed.box import wireveil
from testbed.namespace import can_make_namespaces
from wireveil.cli.apply import apply_command
from wireveil.common.errors import InputError
from wireveil.config.model import AES_128_ROUNDS
from wireveil.device.card.name import is_card

_USUAL_POOLS = "".join(map(USUAL.pool, POOLS.values()))


class Device:
    """One that the user gave is not left with a weakened cipher, however `stack` closes."""

    def __init__(self, stack: ExitStack, context: Context) -> None:
        if not can_make_namespaces():
            raise UnavailableError("it needs root, to make network namespaces")
        rig = context.rig
        self._address = rig.device
        self._in_force: tuple[str, int] | None = None
        self.gaps: list[Gap] = []
        lasting = rig.device_directory if rig.device else None
        self.config = (lasting or context.directory) / "wireveil.toml"
        if not self.config.exists():
            self.config.parent.mkdir(exist_ok=True)
            wireveil("init", "-c", self.config, POOLS[4])
        self._write(_USUAL_POOLS)
        self.name = "the device"
        if rig.device:
            self._apply(_USUAL_POOLS)
            stack.callback(self._apply, _USUAL_POOLS)
            self._describe("--device", rig.device)
        if rig.interfaces:
            self.name += " between {} and {}".format(*rig.interfaces)

    def find_stand_in(self) -> None:
        """Call it once the software NIC has been started with `config`."""
        self._address = self._describe()

    def _describe(self, *options: str) -> str:
        status = json.loads(wireveil("status", "--json", "-c", self.config, *options))
        address = str(status["device"])
        kind = f"the card {address}" if is_card(address) else "the software NIC"
        engines = dict.fromkeys(pool["engine"] for pool in status["pools"])
        self.name = f"{kind} (whose auto engine is {' and '.join(engines)})"
        return address

    @property
    def source(self) -> Source:
        return Source.CARD if self._address and is_card(self._address) else Source.MEASURED

    def label(self, case: Case) -> str:
        return str(case.design) if self._address else "translated"

    def _write(self, pools: str) -> None:
        # Learning flows would leave the pin table on, and that is not what is measured.
        self.config.write_text(f"{pools}[pins]\nlearn_ms = 0\n")

    def _apply(self, pools: str, aes_rounds: int = AES_128_ROUNDS) -> None:
        if (pools, aes_rounds) == self._in_force:
            return
        self._in_force = None  # Until it is known to have worked.
        self._write(pools)
        options = "-c", self.config, "--device", self._address, "--aes-rounds", aes_rounds
        # In this process, since a new one would take longer to start than a trial lasts.
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            apply_command.main([*map(str, options), "--insecure"], standalone_mode=False)
        self._in_force = pools, aes_rounds

    def use(self, case: Case) -> None:
        if case.design and self._address:
            self._apply(case.design.pool(case.network), case.aes_rounds)

    def accepted(self, cases: Iterable[Case]) -> list[Case]:
        """Each reference, and then the cases that the device can run. `gaps` tells of the rest."""
        if not self._address:  # It has one design, whatever that is.
            cases = (case._replace(design=USUAL) for case in cases)
        kept = []
        for case in dict.fromkeys(cases):
            try:
                self.use(case)
                kept.append(case)
            except InputError as error:
                if (gap := Gap(f"{case.design}, for {case.network}: {error}")) not in self.gaps:
                    self.gaps.append(gap)
        if not kept:
            raise UnavailableError("; ".join(gap.reason for gap in self.gaps))
        references = dict.fromkeys(case.reference for case in kept)
        return [each for r in references for each in (r, *(c for c in kept if c.reference == r))]

    def check(self, case: Case, is_translated: bool) -> None:
        """Otherwise a plain cable would give excellent figures."""
        if is_translated and not case.design:
            raise RuntimeError(f"{self.name} changes {case.network}, which must be in no pool")
        if case.design and not is_translated:
            raise RuntimeError(
                f"{self.name} does not translate {case.network}; it needs that pool, and its "
                "inside port must face --inside"
            )

    def silence(self, case: Case) -> RuntimeError:
        return RuntimeError(
            f"nothing from {case.network} crossed {self.name}; check it and the cables"
        )


def need_own_pools(context: Context, why: str) -> None:
    if context.rig.interfaces and not context.rig.device:
        raise UnavailableError(f"it needs --device, {why}")
