from pathlib import Path
from typing import Any

import click

from wireveil.cli.options import config_option, device_option, json_option, print_json
from wireveil.nic.control import find_device, request


@click.command("status")
@device_option
@json_option
@config_option
def status_command(device: str | None, as_json: bool, config_path: Path) -> None:
    """Show a running device's state and counters."""
    status = request(find_device(device, config_path), "status")
    if as_json:
        print_json(status)
    else:
        _show(status)


def _show(status: dict[str, Any]) -> None:
    click.echo("{device} runs {config}, generation {generation}".format(**status))
    click.echo(f"workers: {status['workers']}")
    interval = status["interval"]
    click.echo("keys: from {} to {}".format(*interval) if interval else "keys: fixed")
    _table(status["pools"])
    _table(status["ports"])
    _table(status["counters"])
    click.echo(f"\nleft with a real pool address: {status['exposed']:,}")


def _table(rows: list[dict[str, Any]]) -> None:
    from rich.console import Console
    from rich.table import Table

    if not rows:
        return
    table = Table(box=None, pad_edge=False)
    for name, value in rows[0].items():
        table.add_column(
            name, justify="right" if isinstance(value, int) else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(f"{v:,}" if isinstance(v, int) else v for v in row.values()))
    click.echo()
    Console(markup=False, emoji=False, highlight=False).print(table)
