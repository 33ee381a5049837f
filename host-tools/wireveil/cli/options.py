"""Options and output that several commands share."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from wireveil.config.load import load_config
from wireveil.keyring import Keyring

config_option = click.option(
    "-c",
    "--config",
    "config_path",
    type=Path,
    default=Path("wireveil.toml"),
    metavar="FILE",
    show_default=True,
    help="The configuration.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
device_option = click.option(
    "--device",
    metavar="NAME",
    help="The device, such as soft:0.  [default: the one running this configuration file]",
)


def parsed_by(parse: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, Any], Any]:
    """A callback that turns `parse`'s ValueError into a usage error."""

    def callback(_context: click.Context, _parameter: click.Parameter, value: Any) -> Any:
        try:
            if isinstance(value, tuple):
                return [parse(text) for text in value]
            return None if value is None else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def open_keyring(config_path: Path) -> Keyring:
    return Keyring(load_config(config_path))


def note(message: str) -> None:
    """Standard output is for results alone."""
    click.echo(message, err=True)


def print_json(value: Any, *, err: bool = False) -> None:
    click.echo(json.dumps(value, indent=2), err=err)
