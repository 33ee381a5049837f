import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

import click

from wireveil.cli.options import config_option, json_option, parsed_by, print_json
from wireveil.config.model import AES_128_ROUNDS, Cipher, EngineName, MappingName
from wireveil.config.values import Prefix
from wireveil.errors import InputError, WireveilError

_CARD_ENGINES = [name for name in get_args(EngineName) if name != "vector"]


def _parse_chart(text: str) -> Path:
    if Path(text).suffix not in (".png", ".svg", ".pdf"):
        raise ValueError("name a .png, .svg or .pdf file")
    return Path(text)


def _need(*modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise WireveilError(f"this needs {missing[0]}; install wireveil with its [profile] extra")


@click.command("profile")
@click.option("--module", type=click.Choice(["lispp"]), default="lispp", expose_value=False)
@click.option(
    "--family", type=click.Choice([4, 6]), help="An IPv4 /24 or an IPv6 /64.  [default: 4]"
)
@click.option("--prefix", metavar="PREFIX", callback=parsed_by(Prefix.parse), help="Another pool.")
@click.option("--engine", type=click.Choice(_CARD_ENGINES), default="auto", show_default=True)
@click.option("--cipher", type=click.Choice(get_args(Cipher)), default="ff3-1", show_default=True)
@click.option(
    "--mapping",
    type=click.Choice(get_args(MappingName)),
    help="[default: per-flow, or paper for the baseline engine]",
)
@click.option("--aes-rounds", type=click.IntRange(3, AES_128_ROUNDS), default=AES_128_ROUNDS)
@click.option("--lmem-tables", type=click.IntRange(0, 4), help="T-tables in Local Memory.")
@click.option("--cls-tables", type=click.IntRange(0, 4), help="T-tables in CLS.")
@click.option("--device", metavar="nfp:N", help="Read this card's counters, in place of the model.")
@click.option(
    "--seconds", type=click.FloatRange(0, 3600), default=2, help="How long to watch the card."
)
@click.option("--chart", metavar="FILE", callback=parsed_by(_parse_chart), help="Draw it too.")
@json_option
@config_option
def profile_command(
    device: str | None, seconds: float, chart: Path | None, as_json: bool, **options: Any
) -> None:
    """Count microengine cycles for a packet, in a model or on a card.

    The model runs the card's real plugin under an emulator. It reads no configuration.
    """
    from wireveil.model import report

    if chart:
        _need("matplotlib")
    del options["config_path"]
    profile = _from_card(device, seconds) if device else _from_model(**options)
    if as_json:
        print_json(profile)
    else:
        click.echo(report.as_text(profile))
    if chart:
        report.draw_chart(profile, chart)


def _from_card(device: str, seconds: float) -> dict[str, Any]:
    from wireveil.card import open_card
    from wireveil.model.measured import measure

    with open_card(device) as memory:
        return measure(memory, lambda: time.sleep(seconds))


def _from_model(
    family: int | None, prefix: Prefix | None, mapping: MappingName | None, **options: Any
) -> dict[str, Any]:
    _need("unicorn", "elftools")
    from wireveil.model.calibration import FROZEN
    from wireveil.model.estimate import Estimate
    from wireveil.model.workload import PAPER_POOLS, Experiment, run_experiment

    if prefix and family and prefix.network.version != family:
        raise InputError(f"{prefix} is not IPv{family}; leave --family out")
    experiment = Experiment(
        prefix=str(prefix or PAPER_POOLS[family or 4]),
        mapping=mapping or ("paper" if options["engine"] == "baseline" else "per-flow"),
        **options,
    )
    if not 1 <= experiment.stored_tables() <= 4:
        raise InputError("--lmem-tables and --cls-tables must add up to between 1 and 4")
    return Estimate(run_experiment(experiment), FROZEN).as_json()
