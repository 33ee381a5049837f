"""`list`: changes and shows named lists. A hook may run it often, so it imports little."""

import hashlib
import os
import sys
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import click

from wireveil.common.errors import InputError
from wireveil.common.options import config_option, note, parsed_by
from wireveil.common.times import format_time, parse_time
from wireveil.common.turns import take_turn
from wireveil.config.lists import ListName, describe_list, holder_of, no_such_list, read_list_tables
from wireveil.config.prefixes import Network, PrefixSet
from wireveil.config.values import Prefix, parse_network
from wireveil.device.lock import own_directory
from wireveil.service.control import absolute, agreed_second, devices_running, request

_name_argument = partial(click.argument, "name", callback=parsed_by(ListName.parse))
_prefixes_argument = click.argument(
    "prefixes",
    metavar="PREFIX...",
    nargs=-1,
    required=True,
    callback=parsed_by(lambda text: Prefix.parse(text).network),
)
_wait_option = click.option(
    "--wait", is_flag=True, help="Return once it is in force, not once it is accepted."
)


@click.group("list")
@click.pass_context
def list_command(context: click.Context) -> None:
    """Change and show named lists of prefixes."""
    if given := context.default_map:
        context.default_map = dict.fromkeys(list_command.commands, given)


@list_command.command()
@_name_argument()
@_prefixes_argument
@_wait_option
@config_option
def add(name: str, prefixes: list[Network], wait: bool, config_path: Path) -> None:
    """Add addresses or prefixes to a list, and apply it."""
    change(config_path, name, "+", prefixes, wait)


@list_command.command()
@_name_argument()
@_prefixes_argument
@_wait_option
@config_option
def remove(name: str, prefixes: list[Network], wait: bool, config_path: Path) -> None:
    """Take addresses or prefixes out of a list, even out of a wider prefix, and apply it."""
    change(config_path, name, "-", prefixes, wait)


def change(config_path: Path, name: str, sign: str, prefixes: list[Network], wait: bool) -> None:
    tables = read_list_tables(config_path)
    # A fleet's list has no file here, so this host's commands take turns at a name of their own.
    held_in = own_directory() / "fleet" if tables is None else holder_of(name, tables, config_path)

    def serve(requests: list[bytes]) -> None:
        # Their commands are all still running, so any order is one that could have happened.
        words = b" ".join(requests).decode().split()
        added, removed = ([parse_network(w[1:]) for w in words if w[0] == s] for s in "+-")
        if tables is None:
            from wireveil.cli.fleet import change_fleets_list

            change_fleets_list(config_path, name, PrefixSet.of(added), PrefixSet.of(removed))
        else:
            from wireveil.service.list_changes import change_list

            devices = devices_running(config_path)
            change_list(config_path, name, held_in, added, PrefixSet.of(removed), devices)

    kind = hashlib.sha256(os.fsencode(f"{name} {absolute(config_path)}")).hexdigest()[:16]
    take_turn(held_in, kind, " ".join(f"{sign}{p}" for p in prefixes).encode(), serve)
    if tables is not None:
        _follow_devices(config_path, wait)
    elif wait:
        from wireveil.cli.fleet import wait_for_newest

        wait_for_newest(config_path)


def _follow_devices(config_path: Path, wait: bool) -> None:
    if not (devices := devices_running(config_path)):
        note(f"warning: no device is running {config_path}, so only the file has changed")
    for device in devices:
        if second := agreed_second(device):
            note(
                f"warning: on {device.stem} it joins the change scheduled for {format_time(second)}"
            )
        while wait and second:
            time.sleep(1)
            second = agreed_second(device)
        if wait:
            from wireveil.config.load import load_config  # It is slow, and a hook does not wait.

            request(device, "apply", 2 * load_config(config_path).pins.learn_ms / 1000)


@list_command.command()
@_name_argument(required=False)
@click.option(
    "--at",
    metavar="TIME",
    callback=parsed_by(parse_time),
    help="As it was in force then, by the archive.  [default: as its file is now]",
)
@config_option
def show(name: str | None, at: int | None, config_path: Path) -> None:
    """Print a list as its fewest prefixes, in order. Without NAME, print each list's size."""
    from wireveil.config.load import load_config, load_for_look_ups
    from wireveil.lispp.archive.history import History, archives_of

    lists: Mapping[str, PrefixSet]
    if at is None and read_list_tables(config_path) is None:
        from wireveil.cli.fleet import newest_lists

        lists = newest_lists(config_path)
    elif at is None:
        lists = load_config(config_path).lists
    else:
        config = load_for_look_ups(config_path)
        history = History(config, archives_of(config))
        history.wait_for(at)
        segments = history.timeline.between(at, at)
        for doubt in {s.span.error or s.span.warning for s in segments} - {None}:
            note(f"warning: {doubt}")
        *earlier, lists = (history.lists(s) for s in sorted(segments, key=lambda s: s.first))
        if any(each.get(name or "", each) != lists.get(name or "", lists) for each in earlier):
            note(f"warning: it changed at {format_time(at)}, or boxes differ; this is the latest")
    if name is None:
        for entry in lists.items():
            click.echo(describe_list(*entry))
    elif name in lists:
        sys.stdout.buffer.writelines(lists[name].text())
    else:
        raise InputError(f"{config_path}: {no_such_list(name, lists)}")
