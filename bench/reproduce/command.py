"""The command line."""

import signal
import sys
import time
from pathlib import Path
from typing import get_args

import click

from bench.reproduce.items import ITEMS
from bench.reproduce.live.experiment import DEFAULTS, Experiment, load_experiment
from bench.reproduce.live.link import is_dpdk_port, port_problem
from bench.reproduce.parts import Gap, Item, Rig
from bench.reproduce.run import describe_commit, describe_machine, keep, run_item, write_report
from wireveil.common.errors import InputError, in_words
from wireveil.config.model import EngineName


def _is_named(item: Item, name: str) -> bool:
    return f"{item.name}-".startswith(f"{name}-")


def _interfaces(inside: str | None, outside: str | None) -> tuple[str, str] | None:
    if inside is None and outside is None:
        return None
    if not inside or not outside or inside == outside:
        raise click.UsageError("give --inside and --outside, two different interfaces")
    if is_dpdk_port(inside) != is_dpdk_port(outside):
        raise click.UsageError("give --inside and --outside both as interfaces or both for DPDK")
    if problem := port_problem(inside) or port_problem(outside):
        raise click.UsageError(problem)
    return inside, outside


def _experiment(path: Path, engine: EngineName | None, seconds: int | None) -> Experiment:
    try:
        experiment = load_experiment(path)
    except (InputError, OSError) as error:
        raise click.UsageError(in_words(error)) from None
    experiment = experiment.with_engine(engine) if engine else experiment
    return experiment.lasting(seconds) if seconds else experiment


@click.command(epilog="\b\nThe items:\n" + "\n".join(f"  {i.name:<24}{i.title}" for i in ITEMS))
@click.argument("names", metavar="[ITEM]...", nargs=-1)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/reproduce",
    show_default=True,
)
@click.option("--inside", metavar="IF", help="An unused port, cabled to a device's inside.")
@click.option("--outside", metavar="IF", help="Another, cabled to its outside.")
@click.option("--device", metavar="nfp:N", help="That device. Its configuration is REPLACED.")
@click.option(
    "--experiment",
    type=click.Path(path_type=Path),
    default=DEFAULTS,
    help="The live tests' sizes, prefixes, designs, loads and repeats.",
)
@click.option(
    "--engine", type=click.Choice(get_args(EngineName)), help="The live tests' only engine."
)
@click.option("--seconds", type=click.IntRange(1, 60), help="For each live figure's repeats.")
def reproduce(
    names: tuple[str, ...],
    output: Path,
    inside: str | None,
    outside: str | None,
    device: str | None,
    experiment: Path,
    engine: EngineName | None,
    seconds: int | None,
) -> None:
    """Write a report with our figure beside each published one.

    An ITEM is a name, or its start, such as lispp; by default, all. The other items keep
    the results that they have in the output folder.
    """
    for name in names:
        if not any(_is_named(item, name) for item in ITEMS):
            known = ", ".join(item.name for item in ITEMS)
            raise click.UsageError(f"there is no item {name}; choose from {known}")
    chosen = _experiment(experiment, engine, seconds)
    rig = Rig(_interfaces(inside, outside), device, chosen, output.resolve() / "device")
    if device and not rig.interfaces:
        raise click.UsageError("--device needs --inside and --outside")
    if rig.interfaces and not device and engine not in (None, "auto"):
        raise click.UsageError("--engine needs --device, to write it into")
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.UsageError(f"cannot make {output}: {error.strerror}") from None
    # So that borrowed interfaces are given back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    commit, machine, failed, start = describe_commit(), describe_machine(), False, time.monotonic()
    for item in ITEMS:
        if names and not any(_is_named(item, name) for name in names):
            continue
        outcome = run_item(item, rig)
        # After each item, so that a run that is interrupted keeps what it found.
        keep(outcome, commit, machine, output)
        write_report(ITEMS, output)
        click.echo(f"{item.name:<24}{outcome.seconds:4.0f} s  {outcome.verdict}", err=True)
        for gap in (part for part in outcome.parts if isinstance(part, Gap)):
            click.echo(f"  {'FAILED' if gap.failed else 'not run'}: {gap.reason}", err=True)
            failed |= gap.failed
    click.echo(f"{'in all':<24}{time.monotonic() - start:4.0f} s", err=True)
    click.echo(output / "report.html")
    sys.exit(int(failed))
