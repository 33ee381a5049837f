import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click

from wireveil.cli.options import device_option
from wireveil.common.errors import WireveilError
from wireveil.common.options import config_option, json_option, note, print_json
from wireveil.device.card import rtecli
from wireveil.device.card.name import is_card
from wireveil.device.module import module_types
from wireveil.device.registers import STUCK
from wireveil.lispp.pool_guard import loss_warning
from wireveil.service import direct
from wireveil.service.control import find_device, is_running, request
from wireveil_tables.reasons import Action, remedies


@click.command("status")
@device_option
@click.option("--watch", is_flag=True, help="Refresh it, with rates, until interrupted.")
@click.option(
    "--interval",
    type=click.FloatRange(0.05, 3600),
    default=1,
    metavar="SECONDS",
    show_default=True,
    help="For --watch.",
)
@json_option
@config_option
def status_command(
    device: str | None, watch: bool, interval: float, as_json: bool, config_path: Path
) -> None:
    """Show a running device's state and counters."""
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(partial(_fetch, device, config_path), interval, as_json)
    elif as_json:
        print_json(_fetch(device, config_path))
    else:
        _show(_fetch(device, config_path))


def _watch(fetch: Callable[[], dict[str, Any]], interval: float, as_json: bool) -> None:
    """Keeps polling while the device restarts."""
    before: dict[tuple[str, str], int] = {}
    then, status = 0.0, fetch()
    while True:
        now = time.monotonic()
        packets = {(row["direction"], row["reason"]): row["packets"] for row in status["counters"]}
        for row, key in zip(status["counters"], packets, strict=True):
            more = max(0, packets[key] - before.get(key, 0))
            row["packets_per_second"] = round(more / (now - then)) if then else 0
        if as_json:
            click.echo(json.dumps(status))
        else:
            click.clear()
            _show(status)
        before, then = packets, now
        while True:
            time.sleep(interval)
            try:
                status = fetch()
                break
            except WireveilError as error:
                note(str(error))


def _fetch(device: str | None, config_path: Path) -> dict[str, Any]:
    if device and is_card(device) and not is_running(device):
        status = direct.status(device)
    else:
        status = request(find_device(device, config_path), "status")
    # Asked here and not by `run`, so that a slow rtecli cannot delay a rotation.
    if is_card(status["device"]):
        try:
            status["ports"] = rtecli.service_of(status["device"]).ports()
        except WireveilError as error:
            status["ports"] = []
            note(f"warning: the ports are not listed: {error}")
    return status


def _show(status: dict[str, Any]) -> None:
    if status["config"]:
        click.echo("{device} runs {config}, generation {generation}".format(**status))
    else:
        click.echo("{device} is at generation {generation}".format(**status))
    if "islands" in status:
        click.echo(f"islands: {', '.join(map(str, status['islands']))}")
    else:
        click.echo(f"workers: {status['workers']}")
    if status["config"]:
        _show_run(status)
    for kind in module_types():
        for shown in kind.show(status):
            if isinstance(shown, str):
                click.echo(shown)
            else:
                show_table(shown)
    _show_pools(status)
    _show_ports(status["ports"])
    show_table(status["counters"])
    for remedy in remedies({counter["reason"] for counter in status["counters"]}):
        click.echo(remedy)
    click.echo(f"\nheld for a first fragment or a rotation: {status['held']:,}")
    click.echo(f"left with a real pool address: {status['exposed']:,}")
    for rule, packets in status.get("exposed_by_rule", {}).items():
        if packets:
            click.echo(f"  {rule}: {packets:,}")


def _show_ports(ports: list[dict[str, Any]]) -> None:
    """The table must fit in 80 columns, so the rare counts follow it."""
    rare = ("link_losses", "discarded")
    rows = [{key: value for key, value in port.items() if key not in rare} for port in ports]
    for row in rows:
        row.pop("pair", None)  # The side's name has it.
        if vlan := row.pop("vlan", None):
            row["port"] += f".{vlan}"
    show_table(rows)
    for port in ports:
        if any(map(port.get, rare)):
            line = "{side}: losses of link: {link_losses:,}; discarded while down: {discarded:,}"
            click.echo(line.format(**port))


def _show_pools(status: dict[str, Any]) -> None:
    if (pools := status.get("pool_counters", [])) is None:
        click.echo("\nno counts by pool: the firmware was built without WITH_POOL_COUNTERS=1")
        return
    rows = []
    for pool in pools:
        packets: Counter[str] = Counter()
        for row in pool["counters"]:
            packets[row["action"]] += row["packets"]
        active = pool["active_subscribers"]
        rows.append(
            {
                "pool": pool["pool"],
                "active subscribers": "unknown" if active is None else active,
                **{action.value: packets[action.value] for action in Action},
                "exposed": sum(pool["exposed_by_rule"].values()),
            }
        )
    show_table(rows)
    if pools and (uncounted := len(status["pools"]) - len(pools)) > 0:
        click.echo(f"{uncounted:,} more are in the totals only: the device has no room for them")


def _show_run(status: dict[str, Any]) -> None:
    if box := status.get("box"):  # A `run` of an earlier release lacks some of these.
        click.echo(f"box: {box}")
    click.echo(f"fingerprint: {status['fingerprint']}")
    if fleet := status.get("fleet"):
        click.echo("fleet: site {site}, version {version}, {standing}".format(**fleet))
        for problem in filter(None, (fleet["problem"], fleet["etcd_problem"])):
            click.echo(f"WARNING: {problem}")
    if status["keys_until"]:
        click.echo(f"the seed runs out at {status['keys_until']}")
    if pins := status["pins"]:
        click.echo(
            "pins: {pinned:,} pinned of {flows:,} flows; room for {capacity:,}".format(**pins)
        )
    elif status["interval"]:
        click.echo("pins: none, so connections break at a rotation")
    if scheduled := status.get("scheduled"):
        click.echo("scheduled: {config}, at {at}".format(**scheduled))
    if status["metrics"]:
        click.echo(f"metrics: {status['metrics']}")
    for cause in status.get("drained", {}).values():
        click.echo(f"DRAINED: {cause}")
    if status["clock_is_behind"]:
        click.echo("WARNING: the clock is behind the keys in force")
    if status.get("clock_steps"):
        click.echo("WARNING: the clock was stepped; once it is right, run `wireveil reset-clock`")
    if status.get("lost_pools"):
        click.echo(f"WARNING: {loss_warning(status['lost_pools'])}")
    if not status.get("old_keys_erased", True):
        click.echo(f"WARNING: {STUCK}")
    if status["reload_error"]:
        click.echo(f"WARNING: the last configuration was refused: {status['reload_error']}")


def show_table(rows: list[dict[str, Any]]) -> None:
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
