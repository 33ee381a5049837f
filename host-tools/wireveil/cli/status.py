from pathlib import Path
from typing import Any

import click

from wireveil.card import direct, rtecli
from wireveil.card.name import is_card
from wireveil.cli.options import config_option, device_option, json_option, note, print_json
from wireveil.config.model import AES_128_ROUNDS
from wireveil.errors import WireveilError
from wireveil.nic.control import find_device, is_running, request


@click.command("status")
@device_option
@json_option
@config_option
def status_command(device: str | None, as_json: bool, config_path: Path) -> None:
    """Show a running device's state and counters."""
    if device and is_card(device) and not is_running(device):
        status = direct.status(device)
    else:
        status = request(find_device(device, config_path), "status")
    # Asked from here, so that a slow service cannot hold up `run`'s change of keys.
    if is_card(status["device"]):
        try:
            status["ports"] = rtecli.ports(status["device"])
        except WireveilError as error:
            status["ports"] = []
            note(f"warning: the ports are not listed: {error}")
    if as_json:
        print_json(status)
    else:
        _show(status)


def _show(status: dict[str, Any]) -> None:
    if status["config"]:
        click.echo("{device} runs {config}, generation {generation}".format(**status))
    else:
        click.echo("{device} is at generation {generation}".format(**status))
    if "islands" in status:
        click.echo(f"islands: {', '.join(map(str, status['islands']))}")
    else:
        click.echo(f"workers: {status['workers']}")
    click.echo(f"keys: {_keys(status)}")
    if status["aes_rounds"] < AES_128_ROUNDS:
        click.echo(f"INSECURE: AES has only {status['aes_rounds']} rounds")
    _table(status["pools"])
    _table(status["ports"])
    _table(status["counters"])
    click.echo(f"\nfragments held for their first: {status['held']:,}")
    click.echo(f"left with a real pool address: {status['exposed']:,}")


def _keys(status: dict[str, Any]) -> str:
    if not status.get("configured", True):
        return "none, so every packet is dropped"
    if not status["interval"]:
        return "fixed"
    interval = "from {} to {}".format(*status["interval"])
    return interval if status["config"] else f"{interval}; without `wireveil run` they never change"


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
