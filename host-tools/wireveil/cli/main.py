"""The entry point."""

import gc
import io
import os
import sys
from _socket import AF_UNIX, socket
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import click

from wireveil.common.errors import WireveilError, in_words
from wireveil.common.options import User

_KEPT_OF_MESSAGE = 2000
# Each is `NAME_command` in the given file of this package, which is imported only when the command
# runs, for a fast start-up. The modules add their own.
_COMMANDS = {
    "init": ("init", User.OPERATOR),
    "check": ("check", User.OPERATOR),
    "run": ("run", User.OPERATOR),
    "apply": ("apply", User.OPERATOR),
    "status": ("status", User.OPERATOR),
    "restart": ("service", User.OPERATOR),
    "drain": ("service", User.OPERATOR),
    "undrain": ("service", User.OPERATOR),
    "list": ("list", User.OPERATOR),
    "fleet": ("fleet", User.OPERATOR),
    "keys": ("keys", User.OPERATOR),
    "certs": ("certs", User.OPERATOR),
    "reset-clock": ("apply", User.OPERATOR),
    "rewrite": ("rewrite", User.OPERATOR),
    "explain": ("explain", User.OPERATOR),
    "privacy": ("privacy", User.OPERATOR),
    "reveal": ("lookup", User.LOOK_UPS),
    "map": ("lookup", User.LOOK_UPS),
    "doctor": ("doctor", User.FIRMWARE),
    "profile": ("profile", User.FIRMWARE),
    "monitor": ("monitor", User.RESEARCHER),
    "fpe": ("fpe", User.RESEARCHER),
}


def _every_command() -> Iterator[tuple[str, str, User]]:
    """Each one's name, Python module and user. The modules are imported last, if at all."""
    for name, (file, user) in _COMMANDS.items():
        yield name, f"wireveil.cli.{file}", user
    from wireveil.device.module import module_types

    for kind in module_types():
        package = kind.__module__.rpartition(".")[0]
        for name, user in kind.commands.items():
            yield name, f"{package}.commands.{name}", user


def _load(name: str, module: str) -> click.Command:
    command: click.Command = getattr(import_module(module), f"{name.replace('-', '_')}_command")
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name, _, _ in _every_command()]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        found = (_load(name, module) for name, module, _ in _every_command() if name == cmd_name)
        return next(found, None)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for heading in User:
            with formatter.section(heading.value):
                formatter.write_dl(
                    [
                        (name.ljust(width), _load(name, module).get_short_help_str(sys.maxsize))
                        for name, module, user in _every_command()
                        if user is heading
                    ]
                )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-c", "--config", type=Path, metavar="FILE", help="As on each command.")
@click.version_option(package_name="wireveil", message="%(prog)s %(version)s")
@click.pass_context
def wireveil(context: click.Context, config: Path | None) -> None:
    """Hide subscribers' addresses on the wire, and look them up again."""
    if config:
        context.default_map = {context.invoked_subcommand or "": {"config_path": config}}


def _shortened(message: str) -> str:
    """Cuts the middle, which may quote megabytes: the place comes first, and the fix last."""
    is_long = len(message) > 2 * _KEPT_OF_MESSAGE
    return f"{message[:_KEPT_OF_MESSAGE]} ... {message[-_KEPT_OF_MESSAGE:]}" if is_long else message


def _fill_closed_streams() -> list[str]:
    """Returns their names. Left free, a stream's descriptor would go to the next file opened.

    An unconnected socket takes its place, since that fails every read and write, and cannot be
    opened as /dev/stdin. So a command that needs the stream fails, and any other still works.
    """
    closed = []
    if sys.stdin is None:
        closed.append("standard input")
        sys.stdin = os.fdopen(socket(AF_UNIX).detach())
    if sys.stdout is None:
        closed.append("standard output")
        sys.stdout = os.fdopen(socket(AF_UNIX).detach(), "w")
    if sys.stderr is None:
        sys.stderr = Path(os.devnull).open("w", errors="backslashreplace")
    for descriptor in range(3):
        os.set_inheritable(descriptor, True)
    return closed


def main() -> None:
    # Imports make many objects and no garbage; collecting among them is a tenth of start-up.
    gc.set_threshold(200_000)
    closed = _fill_closed_streams()
    try:
        try:
            wireveil(prog_name="wireveil")
        finally:
            sys.stdout.flush()
    except (WireveilError, OSError) as error:
        causes = "".join(f" ({name} is closed)" for name in closed)
        click.echo(f"wireveil: {_shortened(in_words(error))}{causes}", err=True)
        sys.stdout = io.StringIO()  # Or Python would try a failed write again as it exits.
        sys.exit(error.exit_status if isinstance(error, WireveilError) else 1)
    finally:
        gc.freeze()  # Skips the collection at exit.
