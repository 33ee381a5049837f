import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from wireveil.capture.files import PIPE, CaptureFiles
from wireveil.capture.rewrite import Direction, Rewriter
from wireveil.cli.options import aes_rounds_option, open_keyring, warn_of_weaknesses
from wireveil.common.errors import InputError
from wireveil.common.options import config_option, insecure_option, json_option, note, print_json
from wireveil.config.own_files import own_files
from wireveil_tables.reasons import remedies
from wireveil_tables.registers import MAX_PORTS


@click.command("rewrite")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@click.option(
    "--direction",
    type=click.Choice(Direction, case_sensitive=False),
    help="out hides sources, in restores destinations; auto is out for a pool's source, else in.",
)
@click.option(
    "--port",
    type=click.IntRange(0, MAX_PORTS - 1),
    metavar="N",
    help="In place of --direction: packets arrive on this port (0 inside, 1 outside), "
    "and OUT is pcapng with the egress port as each packet's interface.",
)
@aes_rounds_option
@json_option
@insecure_option
@config_option
def rewrite_command(
    source: str,
    target: str,
    direction: Direction | None,
    port: int | None,
    aes_rounds: int,
    as_json: bool,
    insecure: bool,
    config_path: Path,
) -> None:
    """Pass a capture through the data plane.

    IN is pcap or pcapng, plain or gzip. OUT has the same format, and is compressed if its
    name ends in .gz. Either may be - for a pipe. Each packet takes the keys of its own time.
    """
    if (direction is None) == (port is None):
        raise click.UsageError("give one of --direction out|in|auto and --port N")
    keyring = open_keyring(config_path, aes_rounds, insecure)
    config = keyring.config
    warn_of_weaknesses(config)
    if port is not None and port >= config.port_count:
        raise InputError(f"--port {port}: {config.path} has ports 0 to {config.port_count - 1}")
    rewriter = Rewriter(keyring, direction or Direction(bool(port)), port=port)
    damage = None
    with CaptureFiles(source, target, own_files(config)) as files, _progress(files) as write:
        try:
            rewriter.run(files.input, write)
        except InputError as error:
            damage = InputError(f"{files.source_name}: {error}")
    summary = rewriter.summary()
    if as_json:
        print_json(summary, err=target == PIPE)
    elif summary["read"] or not damage:
        note(_in_words(summary, rewriter.notes_left_out))
    if damage:
        raise damage


@contextmanager
def _progress(files: CaptureFiles) -> Iterator[Callable[[memoryview], None]]:
    """Yields `files.write`, which on a terminal also moves a bar."""
    if not sys.stderr.isatty():
        yield files.write
        return
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        DownloadColumn,
        Progress,
        TimeRemainingColumn,
        TransferSpeedColumn,
    )

    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    console, size = Console(stderr=True), files.size
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=size)

        def write(content: memoryview) -> None:
            files.write(content)
            if size is None:
                bar.advance(task, len(content))
            else:
                bar.update(task, completed=files.position)

        yield write


def _in_words(summary: dict[str, Any], notes_left_out: int) -> str:
    lines = [
        "read {read:,}, wrote {written:,}: {translated:,} translated, "
        "{exposed:,} left with a real pool address".format(**summary)
    ]
    for action in ("passed", "dropped"):
        if reasons := summary[action]:
            lines.append(f"{action}: " + ", ".join(f"{n:,} {why}" for why, n in reasons.items()))
    lines += remedies(summary["dropped"])
    if notes_left_out:
        lines.append(f"left out {notes_left_out:,} pieces of metadata, which can name subscribers")
    return "\n".join(lines)
