"""Options and output that every command may use."""

import json
import math
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from typing import Any

import click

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
insecure_option = click.option("--insecure", is_flag=True, help="Allow a weak cipher or suite.")


class Seconds(click.FloatRange):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(seconds := super().convert(value, param, ctx)):  # NaN passes any range.
            self.fail(f"{value} is not a number of seconds", param, ctx)
        return seconds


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


class User(Enum):
    """The heading under which `wireveil --help` lists a command."""

    OPERATOR = "For the operator"
    LOOK_UPS = "For whoever answers abuse reports"
    TUNNELS = "For whoever runs tunnels"
    FIRMWARE = "For the firmware engineer"
    RESEARCHER = "For the researcher"


def note(message: str) -> None:
    """Prints to standard error, since standard output is only for results."""
    click.echo(message, err=True)


def warn_of_weakness(weakness: str) -> None:
    note(f"warning: {weakness}; if that is meant, add --insecure")


def print_json(value: Any, *, err: bool = False) -> None:
    click.echo(json.dumps(value, indent=2), err=err)


def is_given(name: str) -> bool:
    """Whether the user gave that parameter of the running command."""
    return (
        click.get_current_context().get_parameter_source(name) != click.core.ParameterSource.DEFAULT
    )
