"""The command line."""

import signal
import sys
import time
from pathlib import Path
from typing import get_args

import click

from bench.reproduce.items import ITEMS
from bench.reproduce.live.link import interface_problem
from bench.reproduce.parts import Gap, Item, Rig
from bench.reproduce.run import describe_commit, describe_machine, keep, run_item, write_report
from wireveil.config.model import EngineName


def _is_named(item: Item, name: str) -> bool:
    return f"{item.name}-".startswith(f"{name}-")


def _interfaces(inside: str | None, outside: str | None) -> tuple[str, str] | None:
    if inside is None and outside is None:
        return None
    if not inside or not outside or inside == outside:
        raise click.UsageError("give --inside and --outside, two different interfaces")
    if problem := interface_problem(inside) or interface_problem(outside):
        raise click.UsageError(problem)
    return inside, outside


@click.command(epilog="\b\nThe items:\n" + "\n".join(f"  {i.name:<24}{i.title}" for i in ITEMS))
@click.argument("names", metavar="[ITEM]...", nargs=-1)
@click.option(
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/reproduce",
    show_default=True,
)
@click.option("--inside", metavar="IF", help="An unused interface, cabled to a device's inside.")
@click.option("--outside", metavar="IF", help="Another, cabled to its outside.")
@click.option("--device", metavar="nfp:N", help="That device. Its configuration is REPLACED.")
@click.option(
    "--engine", type=click.Choice(get_args(EngineName)), default="auto", help="For the live tests."
)
@click.option("--seconds", type=click.IntRange(1, 60), default=1, help="For each live figure.")
def reproduce(
    names: tuple[str, ...],
    output: Path,
    inside: str | None,
    outside: str | None,
    device: str | None,
    engine: str,
    seconds: int,
) -> None:
    """Write a report with our figure beside each published one.

    An ITEM is a name, or its start, such as lispp; by default, all. The other items keep
    the results that they have in the output folder.
    """
    for name in names:
        if not any(_is_named(item, name) for item in ITEMS):
            known = ", ".join(item.name for item in ITEMS)
            raise click.UsageError(f"there is no item {name}; choose from {known}")
    rig = Rig(_interfaces(inside, outside), device, engine, seconds, output.resolve() / "device")
    if device and not rig.interfaces:
        raise click.UsageError("--device needs --inside and --outside")
    if rig.interfaces and not device and engine != "auto":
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
