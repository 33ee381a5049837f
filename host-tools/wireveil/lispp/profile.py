"""Runs the LISPP paper's experiment on the emulated plugin: one pool, and small packets."""

import json
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, get_args

import click

from wireveil.card_tools.profile.image import Build
from wireveil.card_tools.profile.trace import Trace
from wireveil.card_tools.profile.traffic import pool_frames
from wireveil.card_tools.profile.workload import (
    MICROCODE_OPTIONS,
    Request,
    Workload,
    described,
    profiled_card,
    scratch_keyring,
)
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.options import note, parsed_by
from wireveil.config.model import (
    AES_128_ROUNDS,
    FEWEST_AES_ROUNDS,
    Cipher,
    EngineName,
    MappingName,
    UnlinkedField,
)
from wireveil.config.values import Prefix
from wireveil.device.module import weaknesses
from wireveil.keys.keyring import Keyring
from wireveil.lispp.pin_table import PinTable
from wireveil_tables.pins import PinMode

if TYPE_CHECKING:
    from wireveil.card_tools.profile.profiled_card import ProfiledCard

PAPER_POOLS = {4: "198.51.100.0/24", 6: "2001:db8::/64"}
# Enough to meet the cycle walk, which one flow in forty takes.
_PACKETS, _PACKETS_WITHOUT_WALK = 160, 4
# The busiest lock of a sample has more than its share, so a small one understates the rate.
_NEW_PINS, _PIN_CAPACITY = 400, 65536

# As the published code places its tables: two in Local Memory, the rest in CLS.
_BASELINE = "ENGINES=baseline", "LMEM_TABLES=2", "CLS_TABLES=2"


class Experiment(NamedTuple):
    prefix: str
    engine: EngineName
    mapping: MappingName
    cipher: str = "ff3-1"
    aes_rounds: int = AES_128_ROUNDS
    microcode: str | None = None
    pools: int = 1  # `prefix` and those after it, whose packets take turns
    unlink: bool = False  # every field
    new_pins: bool = False  # each packet adds one
    inbound: bool = False
    tcp: bool = False  # with timestamps
    build: Build = Build()

    def whole_build(self) -> Build:
        """`baseline` stands for the published firmware, which our budget does not bind."""
        is_published = self.engine == "baseline"
        options = _BASELINE * is_published + ("WITH_PINS=1",) * self.new_pins
        options += MICROCODE_OPTIONS[self.microcode] if self.microcode else ()
        return self.build._replace(
            options=options + self.build.options,
            ignores_budget=self.build.ignores_budget or is_published,
        )

    def keyring(self) -> Keyring:
        """With a fixed seed, so that a profile repeats exactly."""
        first = Prefix.parse(self.prefix).network
        starts = (first.network_address + n * first.num_addresses for n in range(self.pools))
        rest = "".join(
            f'{key} = "{getattr(self, key)}"\n' for key in ("engine", "mapping", "cipher")
        )
        rest += f"unlink = {json.dumps(get_args(UnlinkedField))}\n" * self.unlink
        text = "".join(f'[[pool]]\nprefix = "{at}/{first.prefixlen}"\n{rest}' for at in starts)
        return scratch_keyring(
            text, {"wireveil.seed": bytes(range(32))}, aes_rounds=self.aes_rounds
        )


def _trace_new_pins(card: "ProfiledCard", frames: list[bytes]) -> Trace:
    """The dearest case: every flow goes to one server, and takes the entry of a pin that ended."""
    table = PinTable.empty(card.device.registers, _PIN_CAPACITY)
    table.control.mode, table.control.share = 2 * PinMode.ON - 1, _PIN_CAPACITY
    table.control.seed = 1  # So that the figure repeats.
    table.publish()
    card.warm_up(frames[:_NEW_PINS])
    table.control.second = 1000
    table.sweep(0, 0, lambda: 0, lambda _: None, list_all=False)
    trace = card.trace(frames[_NEW_PINS:])
    if not table.ledger().reused:
        raise WireveilError("these packets add no pins")
    return trace


def run_experiment(experiment: Experiment) -> Trace:
    keyring, inbound = experiment.keyring(), experiment.inbound
    pools = [pool.prefix.network for pool in keyring.config.pools]
    card = profiled_card(
        keyring, experiment.whole_build(), inbound, is_published=experiment.engine == "baseline"
    )
    make_frames = partial(pool_frames, pools, inbound=inbound, tcp=experiment.tcp)
    if experiment.new_pins:
        trace = _trace_new_pins(card, make_frames(2 * _NEW_PINS))
    else:
        count = _PACKETS_WITHOUT_WALK if experiment.mapping == "paper" else _PACKETS
        first, *frames = make_frames(1 + count)
        card.warm_up([first])
        trace = card.trace(frames)
    family, engine = pools[0].version, card.contents.engines[str(keyring.config.pools[0].prefix)]
    words = {"TCP": experiment.tcp, "inbound": inbound, "unlink": experiment.unlink}
    words["new pins"] = experiment.new_pins
    subject = ", ".join([f"IPv{family}", f"{engine} engine", *filter(words.get, words)])
    return described(trace, family=family, engine=engine, subject=subject)


def _profile(request: Request) -> dict[str, list[Trace]]:
    engine, family, inbound, build, options = request
    prefix = options["prefix"]
    if prefix and family and prefix.network.version != family:
        raise InputError(f"{prefix} is not IPv{family}; leave --family out")
    options["prefix"] = str(prefix or PAPER_POOLS[family or 4])
    options["mapping"] = options["mapping"] or ("paper" if engine == "baseline" else "per-flow")
    experiment = Experiment(engine=engine, inbound=inbound, build=build, **options)
    for weakness in weaknesses(experiment.keyring().config):
        note(f"warning: {weakness}")
    return {engine: [run_experiment(experiment)]}


WORKLOAD = Workload(
    [name for name in get_args(EngineName) if name not in ("auto", "vector")],
    [
        click.Option(
            ["--prefix"], metavar="PREFIX", callback=parsed_by(Prefix.parse), help="Another pool."
        ),
        click.Option(
            ["--cipher"], type=click.Choice(get_args(Cipher)), default="ff3-1", show_default=True
        ),
        click.Option(
            ["--mapping"],
            type=click.Choice(get_args(MappingName)),
            help="[default: per-flow, or paper for the baseline engine]",
        ),
        click.Option(
            ["--aes-rounds"],
            type=click.IntRange(FEWEST_AES_ROUNDS, AES_128_ROUNDS),
            default=AES_128_ROUNDS,
        ),
        click.Option(["--unlink"], is_flag=True, help="LISPP: with every field of `unlink`."),
        click.Option(["--tcp"], is_flag=True, help="LISPP: TCP with timestamps, not UDP."),
        click.Option(["--new-pins"], is_flag=True, help="LISPP: each packet adds a pin."),
    ],
    _profile,
)
