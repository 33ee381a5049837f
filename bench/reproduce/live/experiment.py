"""What the live tests measure, and how often. experiment.toml explains each key."""

import math
from collections.abc import Iterator, Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import field, structs

from bench.reproduce.live.link import LINK
from bench.reproduce.live.sender import (
    LEAST_FRAME_BYTES,
    MAX_FLOWS,
    MAX_SAMPLES,
    MOST_FRAME_BYTES,
)
from bench.reproduce.repeats import Precision
from testbed.network import SERVER
from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.reading import read_text
from wireveil.config.document import convert, parse_toml
from wireveil.config.load import parse_config
from wireveil.config.model import AES_128_ROUNDS, EngineName, MappingName, Problem, Table
from wireveil.config.prefixes import Network
from wireveil.config.values import Prefix

DEFAULTS = Path(__file__).with_suffix(".toml")

_RANGES = {
    "repeats": (1, 1000),
    "confidence": (0.5, 0.999),
    "widest": (0.001, 10),
    "trial_seconds": (0.001, 3600),
    "tcp_seconds": (1, 3600),
    "samples": (1, MAX_SAMPLES // 2),
    "flows": (1, MAX_FLOWS),
    "frame_bytes": (LEAST_FRAME_BYTES[4], MOST_FRAME_BYTES),
    "usual_bytes": (max(LEAST_FRAME_BYTES.values()), MOST_FRAME_BYTES),
    "loads_mpps": (0.001, 1000),
    "percentiles": (0, 100),
    "search_steps": (1, 20),
    "aes_rounds": (3, AES_128_ROUNDS),
}


class Design(Table, frozen=True):
    engine: EngineName
    mapping: MappingName

    def pool(self, network: Network | str) -> str:
        """As a configuration has it."""
        keys = {"prefix": network, "engine": self.engine, "mapping": self.mapping}
        return "[[pool]]\n" + "".join(f'{key} = "{value}"\n' for key, value in keys.items())

    def __str__(self) -> str:
        return "the paper's design" if self == PAPERS else f"{self.engine}, {self.mapping}"


PAPERS, USUAL = Design("baseline", "paper"), Design("auto", "per-flow")


class Case(NamedTuple):
    """Traffic from `network`, through a device that has it as its one pool."""

    design: Design | None  # None is the reference, whose traffic is not translated.
    network: Network
    aes_rounds: int = AES_128_ROUNDS

    @property
    def reference(self) -> "Case":
        return Case(None, LINK[self.network.version])


class Sweep(Design, frozen=True):
    prefixes: tuple[Prefix, ...]
    modelled: bool = True

    @property
    def cases(self) -> list[Case]:
        return [Case(Design(self.engine, self.mapping), each.network) for each in self.prefixes]


class Experiment(Table, frozen=True):
    repeats: int
    confidence: float
    widest: float
    trial_seconds: float
    tcp_seconds: int
    samples: int
    flows: int
    prefixes: tuple[Prefix, ...]
    frame_bytes: tuple[int, ...]
    usual_bytes: int
    loads_mpps: tuple[float, ...]
    percentiles: tuple[float, ...]
    search_steps: int
    aes_rounds: tuple[int, ...]
    designs: tuple[Design, ...] = field(name="design")
    sweeps: tuple[Sweep, ...] = field(name="sweep")

    @property
    def precision(self) -> Precision:
        return Precision(self.confidence, self.widest)

    @property
    def cases(self) -> list[Case]:
        return [Case(design, each.network) for each in self.prefixes for design in self.designs]

    def with_engine(self, engine: EngineName) -> Self:
        """That engine alone, with the usual mapping."""
        swept = {each.network: each for sweep in self.sweeps for each in sweep.prefixes}
        sweep = Sweep(engine, USUAL.mapping, tuple(swept.values()))
        return structs.replace(self, designs=(Design(engine, USUAL.mapping),), sweeps=(sweep,))

    def lasting(self, seconds: int) -> Self:
        """A figure's repeats take that long together, and twice as long for TCP."""
        each = seconds / self.repeats
        return structs.replace(self, trial_seconds=each, tcp_seconds=math.ceil(2 * each))


def load_experiment(path: Path = DEFAULTS) -> Experiment:
    """A key that the file lacks has its default."""
    defaults, text = (read_text(each, limits.DOCUMENT) for each in (DEFAULTS, path))
    try:
        experiment = convert(parse_toml(defaults) | parse_toml(text), Experiment)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    for key, problem in _problems(experiment):
        raise InputError(f"{path}: {key}: {problem}")
    return experiment


def _problems(experiment: Experiment) -> Iterator[Problem]:
    for key in structs.fields(experiment):
        value = getattr(experiment, key.name)
        if isinstance(value, tuple):
            yield from _list_problems(key.encode_name, value)
        if key.name in _RANGES:
            least, most = _RANGES[key.name]
            for number in value if isinstance(value, tuple) else [value]:
                if not least <= number <= most:
                    yield key.name, f"{number} is out of range; write from {least} to {most}"
    for case in experiment.cases:
        yield from _case_problems("prefixes", case, experiment.frame_bytes)
    for index, sweep in enumerate(experiment.sweeps):
        place = f"sweep[{index}].prefixes"
        yield from _list_problems(place, sweep.prefixes)
        for case in sweep.cases:
            yield from _case_problems(place, case, [experiment.usual_bytes])


def _list_problems(key: str, values: Sequence[object]) -> Iterator[Problem]:
    if not values:
        yield key, "it is empty; give at least one"
    names = list(map(str, values))
    for twice in (name for name in names if names.count(name) > 1):
        yield key, f"it has {twice} twice; keep one"


def _case_problems(key: str, case: Case, sizes: Sequence[int]) -> Iterator[Problem]:
    design, network, family = case.design or USUAL, case.network, case.network.version
    for own in LINK[family], ip_network(ip_address(SERVER[family])):
        if network.overlaps(own):
            yield key, f"{network} overlaps {own}, which the test uses untranslated"
    if min(sizes) < (least := LEAST_FRAME_BYTES[family]):
        yield "frame_bytes", f"{min(sizes)} is too small for {network}; write at least {least}"
    try:
        parse_config(design.pool(network), Path("pool"))
    except InputError as error:
        yield key, f"with {design}: {str(error).split(': ', 2)[-1]}"
