"""Prints wireveil(1), from the commands' own help."""

import inspect
from collections.abc import Iterator
from importlib.metadata import metadata

import click

from wireveil.cli.main import wireveil

_CLOSING = r""".SH EXIT STATUS
0 if it is done, 1 if it failed, 2 for bad usage or input,
and 3 if a look-up has several candidates.
.SH FILES
.TP
.I /var/lib/wireveil/
The service's configuration, seed and archive. Purging the package keeps them.
.TP
.I /etc/default/wireveil
Sets OPTIONS, which the service gives to \fBwireveil run\fR.
.TP
.I /usr/share/wireveil/
Prometheus alerts and a Grafana dashboard.
.SH SEE ALSO
The manual, from
.IR /usr/share/doc/wireveil/README.md ."""


def _text(words: str) -> str:
    """As one line that roff takes literally, wherever it stands."""
    line = " ".join(words.replace("\b", "").split())
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        line = line.replace(plain, escaped)
    # A long list of choices may be broken.
    return r"\&" + line.replace("|", r"|\:")


def _description(context: click.Context) -> Iterator[str]:
    command = context.command
    yield from (
        ".B " + _text(context.command_path),
        _text(" ".join(command.collect_usage_pieces(context))),
    )
    for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
        is_laid_out = paragraph.startswith("\b")
        lines = paragraph.splitlines()[1:] if is_laid_out else [paragraph]
        yield from (".PP", "\n.br\n".join(map(_text, lines)))
    for parameter in command.params:
        if isinstance(parameter, click.Option) and (record := parameter.get_help_record(context)):
            yield from (".TP", rf"\fB{_text(record[0])}\fR", _text(record[1]))


def _commands(parent: click.Context) -> Iterator[str]:
    if not isinstance(group := parent.command, click.Group):
        return
    for name in group.list_commands(parent):
        if (command := group.get_command(parent, name)) and not command.hidden:
            context = click.Context(command, parent, name)
            yield ".SS " + _text(context.command_path.partition(" ")[2])
            yield from _description(context)
            yield from _commands(context)


def page() -> Iterator[str]:
    project, context = metadata("wireveil"), click.Context(wireveil, info_name="wireveil")
    yield f'.TH WIREVEIL 1 "" "wireveil {project["Version"]}"'
    yield from (".nh", ".ad l", ".SH NAME", rf"wireveil \- {project['Summary']}", ".SH SYNOPSIS")
    yield from _description(context)
    yield ".SH COMMANDS"
    yield from _commands(context)
    yield _CLOSING


if __name__ == "__main__":
    print("\n".join(page()))
