"""`map` and `reveal`."""

import io
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, cast

import click
from msgspec.structs import replace

from wireveil.api.search import Search, Searches, refuse_unsettled
from wireveil.cli.options import aes_rounds_option, warn_of_weaknesses
from wireveil.common import limits
from wireveil.common.endpoint import Endpoint, format_endpoint, parse_packed
from wireveil.common.errors import AmbiguousError, IncompleteError, InputError
from wireveil.common.options import (
    config_option,
    insecure_option,
    is_given,
    json_option,
    note,
    parsed_by,
)
from wireveil.common.reading import open_text
from wireveil.common.times import parse_time, parse_zone
from wireveil.config.fleet import parse_site
from wireveil.config.load import load_for_look_ups
from wireveil.config.model import Config
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.lookup import PROTOCOLS, Question
from wireveil.lispp.reveal.candidates import TCP_OR_UDP, Finder
from wireveil.lispp.reveal.requests import parse_tolerance

_LINES_AT_ONCE = 4096
_MAX_NOTES = 20
_PADDING = " \t\n\ufeff"  # Concatenated files have byte-order marks in the middle too.
_FAILURES = {"refused": InputError, "incomplete": IncompleteError, "ambiguous": AmbiguousError}

_PROTOCOL_CHOICE = click.Choice(list(PROTOCOLS), case_sensitive=False)
_ECHO_HELP = "For icmp, the port is the echo's identifier."

proto_option = click.option(
    "--proto", type=_PROTOCOL_CHOICE, default="tcp", show_default=True, help=_ECHO_HELP
)
remote_option = click.option(
    "--remote",
    metavar="ENDPOINT",
    callback=parsed_by(Endpoint.parse_logged),
    help="The other end. A rule may depend on it, and it tells pinned flows apart.",
)


def _checked_zone(name: str) -> str:
    parse_zone(name)
    return name


def _parse_at(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    zone = context.params["zone"] or ""
    return parsed_by(lambda text: parse_time(text, zone))(context, parameter, text)


# It goes with `zone_option`, and each command gives its own help.
at_option = partial(click.option, "--at", metavar="TIME", callback=_parse_at)


zone_option = click.option(
    "--zone",
    metavar="ZONE",
    is_eager=True,  # --at needs it, whichever comes first.
    callback=parsed_by(_checked_zone),
    help="For a time that names no zone: UTC, +01:00 or Europe/Berlin.",
)


site_option = click.option(
    "--site",
    "sites",
    metavar="NAME=ADDRESS",
    multiple=True,
    callback=parsed_by(parse_site),
    help="In a fleet: a site that etcd cannot name, or another address for one.",
)


def _usual(proto: str, remote: Endpoint | None, at: int | None, tolerance: int = 0) -> Question:
    second = int(time.time()) if at is None else at
    return replace(Question.of(None, proto, remote), second=second, tolerance=tolerance)


def _load(path: Path, aes_rounds: int, insecure: bool) -> Config:
    config = load_for_look_ups(path)._replace(aes_rounds=aes_rounds, insecure=insecure)
    warn_of_weaknesses(config.pools_alone())
    return config


@click.command("map")
@click.argument("endpoint")
@proto_option
@remote_option
@at_option(
    help="As 2026-03-01T14:05:00Z; uses the archive.  [default: now, using the current file]"
)
@zone_option
@aes_rounds_option
@insecure_option
@json_option
@config_option
def map_command(
    endpoint: str,
    proto: str,
    remote: Endpoint | None,
    at: int | None,
    zone: str | None,
    aes_rounds: int,
    insecure: bool,
    as_json: bool,
    config_path: Path,
) -> None:
    """Show what the outside sees for a subscriber's endpoint.

    With - for ENDPOINT, it reads one from each line.
    """
    search = Searches(_load(config_path, aes_rounds, insecure)).for_map(has_time=at is not None)
    _answer(search, endpoint, _usual(proto, remote, at), as_json)


@click.command("reveal")
@click.argument("endpoint", required=False)
@click.option("--proto", type=_PROTOCOL_CHOICE, help=f"{_ECHO_HELP}  [default: tcp or udp]")
@remote_option
@at_option(help="When it was seen, as 2026-03-01T14:05:00Z. Required unless the key is fixed.")
@zone_option
@click.option(
    "--tolerance",
    metavar="DURATION",
    default="0s",
    show_default=True,
    callback=parsed_by(parse_tolerance),
    help="How far off the time may be, either way.",
)
@click.option(
    "--csv",
    "table",
    metavar="FILE",
    help="In place of ENDPOINT: requests, each with its own time. The answer is CSV too.",
)
@click.option(
    "--archive",
    "archives",
    metavar="FOLDER",
    type=Path,
    multiple=True,
    help="Another site's archive, or a folder of them, whose candidates are added. It may be "
    "repeated. With it, a fleet's sites are not asked.",
)
@site_option
@click.option("--case", metavar="TEXT", help="A reference, for the audit log.")
@aes_rounds_option
@insecure_option
@json_option
@config_option
def reveal_command(
    endpoint: str | None,
    proto: str | None,
    remote: Endpoint | None,
    at: int | None,
    zone: str | None,
    tolerance: int,
    table: str | None,
    archives: tuple[Path, ...],
    sites: list[tuple[str, str]],
    case: str | None,
    aes_rounds: int,
    insecure: bool,
    as_json: bool,
    config_path: Path,
) -> None:
    """Show the subscriber behind an endpoint seen outside, and log the request.

    With - for ENDPOINT, it reads one from each line. It exits 3 if there are several candidates.
    In a fleet it asks every site, and exits 4 if one did not answer.
    """
    if (endpoint is None) == (table is None):
        raise click.UsageError("give one of ENDPOINT and --csv FILE")
    if table is not None and (as_json or is_given("at")):
        raise click.UsageError("with --csv, each row has its own time and the answer is CSV")
    config = _load(config_path, aes_rounds, insecure)
    if sites and (archives or not config.fleet):
        raise click.UsageError("--site needs [fleet] in the configuration, and no --archive")
    search = Searches(config).for_reveal(archives, sites, case, note, has_time=at is not None)
    usual = _usual(proto or TCP_OR_UDP, remote, at, tolerance)
    if endpoint is not None:
        _answer(search, endpoint, usual, as_json)
    else:
        assert search.audit
        _answer_table(search.find, search.audit, str(table), usual, zone or "")


def _answer_table(find: Finder, audit: AuditLog, name: str, usual: Question, zone: str) -> None:
    from wireveil.lispp.reveal.table import Table

    problems = count(1)

    def report(problem: str) -> None:
        if next(problems) <= _MAX_NOTES:
            note(f"{name}: {problem}")

    table = Table(find, audit, usual, report)
    statuses = table.statuses
    output = io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="", write_through=True)
    with ExitStack() as stack:
        try:
            source = stack.enter_context(Path("/dev/stdin" if name == "-" else name).open("rb"))
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}") from None
        try:
            table.answer(source, output, zone)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        finally:
            output.detach()
    for warning, rows in table.warnings.most_common(_MAX_NOTES):
        note(f"warning, for {rows:,} of the requests: {warning}")
    summary = ", ".join(
        f"{statuses[status]:,} {status}" for status in ("ok", "ambiguous", "refused")
    )
    if statuses["incomplete"]:
        summary += f", {statuses['incomplete']:,} incomplete"
    for status, failure in _FAILURES.items():
        if statuses[status]:
            raise failure(summary)
    note(summary)


def _answer(search: Search, argument: str, usual: Question, as_json: bool) -> None:
    is_ambiguous = False
    warned: set[str] = set()
    unanswered: dict[str, None] = {}
    for places, questions in _batches(argument, usual):
        asked = [format_endpoint(question.address, question.port) for question in questions]
        for place, text, finding in zip(places, asked, search.ask(questions), strict=True):
            for warning in search.warnings(finding):
                if warning not in warned:
                    warned.add(warning)
                    note(f"warning: {warning}")
            if refusal := search.refusal(finding, place):
                raise refusal
            unanswered |= dict.fromkeys(finding.unanswered)
            is_ambiguous |= len(finding.candidates) > 1
            for one in finding.candidates:
                record = search.record(text, one, finding) if as_json else None
                sys.stdout.write((json.dumps(record) if record else one.endpoint) + "\n")
                if len(finding.candidates) > 1:
                    sys.stdout.flush()
                    note(f"{place}{one.endpoint}: {one.full_reason}")
        sys.stdout.flush()
    refuse_unsettled(unanswered, is_ambiguous)


def _batches(argument: str, usual: Question) -> Iterator[tuple[list[str], list[Question]]]:
    """Batches of line labels and questions. Those before a bad line are still answered."""
    places: list[str] = []
    questions: list[Question] = []
    at_once = 1 if argument != "-" or sys.stdin.isatty() else _LINES_AT_ONCE
    for place, text in _lines() if argument == "-" else [("", argument)]:
        try:
            if _is_too_long(text):
                raise ValueError(limits.ENDPOINT_LINE)
            address, port = parse_packed(text.strip(_PADDING))
        except ValueError as error:
            yield places, questions
            raise InputError(f"{place}{error}") from None
        questions.append(replace(usual, address=address, port=port))
        places.append(place)
        if len(places) == at_once:
            yield places, questions
            places, questions = [], []
    yield places, questions


def _lines() -> Iterator[tuple[str, str]]:
    stream = open_text(cast(io.BufferedReader, sys.stdin.buffer), "replace")
    lines = enumerate(iter(lambda: stream.readline(limits.ENDPOINT_LINE.most + 1), ""), 1)
    return ((f"line {n}: ", line) for n, line in lines if line.strip() or _is_too_long(line))


def _is_too_long(line: str) -> bool:
    return len(line.removesuffix("\n")) > limits.ENDPOINT_LINE.most
