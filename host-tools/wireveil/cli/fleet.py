"""`fleet`: changes and shows the configuration that many sites share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wireveil.cli.apply import at_option
from wireveil.cli.fleet_collect import collect_command
from wireveil.cli.status import show_table
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.names import printable
from wireveil.common.options import Seconds, config_option, json_option, note, print_json
from wireveil.common.times import format_time
from wireveil.config.load import load_config, load_own
from wireveil.config.prefixes import PrefixSet

_number_argument = click.argument(
    "number", metavar="[VERSION]", type=click.IntRange(1, 10**12 - 1), required=False
)


def _warn(text: str) -> None:
    note(f"warning: {text}")


def _timeout_option(default: int, meaning: str) -> Callable[[Any], Any]:
    return click.option(
        "--timeout",
        type=Seconds(0.1, 3600),
        default=default,
        metavar="SECONDS",
        show_default=True,
        help=meaning,
    )


def _publishing_options(command: Any) -> Any:
    for option in (
        config_option,
        _timeout_option(60, "For the sites to stage it."),
        click.option("--reset-lists", is_flag=True, help="Undo `list add` and `list remove`."),
        click.option(
            "--drop-pools", is_flag=True, help="Confirm that a pool is to go unprotected."
        ),
        click.option("--no-wait", is_flag=True, help="Return once every site has been told."),
        click.option("--dry-run", is_flag=True, help="Only show what differs."),
        at_option,
    ):
        command = option(command)
    return command


@click.group("fleet")
@click.pass_context
def fleet_command(context: click.Context) -> None:
    """Change and show the configuration that many sites share."""
    if given := context.default_map:
        context.default_map = dict.fromkeys(fleet_command.commands, given)


fleet_command.add_command(collect_command)


@fleet_command.command()
@click.argument("path", metavar="FILE", type=Path)
@_publishing_options
def push(path: Path, **options: Any) -> None:
    """Publish FILE's pools, rules and lists. Every site switches in the same second, or none."""
    _publish(path, **options)


@fleet_command.command()
@_number_argument
@_publishing_options
def rollback(number: int | None, **options: Any) -> None:
    """Publish an earlier version again: by default, the push before the last."""
    _publish(number, **options)


def _publish(
    source: Path | int | None, config_path: Path, no_wait: bool, timeout: float, **given: Any
) -> None:
    from wireveil.fleet.drafts import read_draft
    from wireveil.fleet.publisher import Options, Publisher
    from wireveil.fleet.store import open_store
    from wireveil.fleet.votes import confirm

    own, options = load_own(config_path), Options(**given)
    with open_store(own, publishes=True) as store:
        publisher = Publisher(store, own, click.echo, _warn, timeout)
        if isinstance(source, Path):
            draft, left_out = read_draft(source)
            if left_out:
                note(f"not published, since each site has its own: {', '.join(left_out)}")
            published = publisher.push(draft, options)
        else:
            published = publisher.roll_back(source, options)
        if not published:
            click.echo("nothing is published")
            return
        version, boxes = published
        if not boxes:
            click.echo(f"version {version.number} is published; no site is live")
            return
        sites = f"{len(boxes):,} site{'s' * (len(boxes) != 1)}"
        click.echo(
            f"version {version.number} is staged at {sites}, to switch at {format_time(version.at)}"
        )
        waits = not no_wait and options.at is None
        confirm(store, version, boxes, in_force=waits)
        if waits:
            click.echo(f"version {version.number} is in force at {sites}")


def change_fleets_list(config_path: Path, name: str, added: PrefixSet, removed: PrefixSet) -> None:
    """For `list add` and `list remove`."""
    from wireveil.config.versions import Edits
    from wireveil.fleet.publisher import Publisher
    from wireveil.fleet.store import open_store

    own = load_own(config_path)
    with open_store(own, publishes=True) as store:
        Publisher(store, own, click.echo, _warn).edit(name, Edits(added, removed - added))


def wait_for_newest(config_path: Path) -> None:
    """For `list add --wait`."""
    from wireveil.fleet.store import open_store
    from wireveil.fleet.votes import confirm

    with open_store(load_own(config_path)) as store:
        confirm(store, store.current().newest, store.reports(), in_force=True)


def newest_lists(config_path: Path) -> dict[str, PrefixSet]:
    """For `list show`."""
    from wireveil.etcd.client import EtcdError
    from wireveil.fleet.store import open_store

    try:
        with open_store(load_own(config_path)) as store:
            return store.current().newest.prefixes(store.download)
    except EtcdError as error:
        _warn(f"{error}; this is from the box's own copy")
        return dict(load_config(config_path).lists)


@fleet_command.command()
@json_option
@config_option
def history(as_json: bool, config_path: Path) -> None:
    """List the versions that etcd keeps, the newest first."""
    from wireveil.fleet.history import rows
    from wireveil.fleet.store import open_store

    with open_store(load_own(config_path)) as store:
        found = rows(store)
    if as_json:
        print_json(found)
    else:
        show_table([{key: _cell(value) for key, value in row.items()} for row in found])


@fleet_command.command()
@_number_argument
@config_option
def show(number: int | None, config_path: Path) -> None:
    """Print the newest version's settings, or VERSION's. `list show` prints its lists."""
    import tomlkit

    from wireveil.config.versions import shared_tables
    from wireveil.fleet import history
    from wireveil.fleet.store import open_store

    with open_store(load_own(config_path)) as store:
        version = history.version(store, number) if number else store.current().newest
        version.check_size()
        click.echo(tomlkit.dumps(shared_tables(store.download(version.settings))), nl=False)


def _cell(value: object) -> str:
    return "" if value is None else printable(str(value))


def _site_cells(site: Message) -> dict[str, str]:
    clock = "{clock_offset:+.2f}±{clock_error:.2f} s"
    faults = [f"{side} {state}" for side, state in (site["links"] or {}).items() if state != "up"]
    links = ", ".join(faults) or ("up" if site["links"] else "")
    cells = {
        **{key: site[key] for key in ("site", "state", "version", "fingerprint")},
        "clock": None if site["clock_offset"] is None else clock.format(**site),
        "links": "drained" if site["drained"] else links,
        "keys until": site["keys_until"] or (site["fingerprint"] and "no end"),
    }
    return {key: _cell(value) for key, value in cells.items()}


@fleet_command.command()
@_timeout_option(5, "For the sites to answer.")
@json_option
@config_option
def status(timeout: float, as_json: bool, config_path: Path) -> None:
    """Ask every site for its version, clock, links and keys. Exits 1 unless all agree."""
    from wireveil.fleet.store import open_store
    from wireveil.fleet.survey import survey

    with open_store(load_own(config_path)) as store:
        found = survey(store, timeout)
    if as_json:
        print_json(found)
    else:
        click.echo(f"fleet {found['fleet']}: version {found['version'] or 'none'} is due")
        for each in found["scheduled"]:
            click.echo("scheduled: version {version}, at {at}".format(**each))
        show_table([_site_cells(site) for site in found["sites"]])
    if found["problems"]:
        raise WireveilError("\n  ".join(["the fleet is not in step:", *found["problems"]]))


@fleet_command.command()
@config_option
def pull(config_path: Path) -> None:
    """Fetch the version in force, for a host where `run` does not keep it up to date."""
    from wireveil.fleet.follower import pull

    click.echo(f"{config_path} now has version {pull(load_own(config_path)).number}")


@fleet_command.command()
@config_option
def leave(config_path: Path) -> None:
    """Take this box out of its fleet. Its file gets the version in force, and no flow moves."""
    from wireveil.config.fleet_copy import Copy
    from wireveil.fleet.leaving import mark_left, stand_alone
    from wireveil.fleet.store import open_store
    from wireveil.service.control import absolute, devices_running, request

    config = load_config(config_path)
    if not (config.fleet and config.fleet.site):
        raise InputError(f"{config_path} is not the file of a fleet's site")
    for path in (*stand_alone(config), config_path):
        note(f"wrote {path}")
    for device in devices_running(config_path):
        request(device, "apply", 2 * config.pins.learn_ms / 1000, config=absolute(config_path))
    Copy(config).path.unlink()
    try:
        with open_store(config) as store:
            mark_left(store, config.fleet.site)
    except WireveilError as error:
        _warn(f"the fleet is not told ({error}); run `wireveil fleet forget` on another site")
    click.echo(f"{config.fleet.site} has left the fleet")


@fleet_command.command()
@click.argument("site")
@config_option
def forget(site: str, config_path: Path) -> None:
    """Stop expecting a site that is gone. Look-ups of earlier times still need its archive."""
    from wireveil.fleet.leaving import mark_left
    from wireveil.fleet.store import open_store, site_of

    with open_store(load_own(config_path), publishes=True) as store:
        if site in map(site_of, store.reports()):
            raise InputError(f"{site} is live; stop it, or run `wireveil fleet leave` there")
        mark_left(store, site)
    click.echo(f"{site} has left the fleet, as of {format_time(int(time.time()))}")
