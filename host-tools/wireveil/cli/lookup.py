"""`map` and `reveal`."""

import io
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from wireveil.cli.options import (
    aes_rounds_option,
    config_option,
    json_option,
    open_keyring,
    parsed_by,
)
from wireveil.endpoint import Endpoint
from wireveil.errors import InputError
from wireveil.lookup import PROTOCOLS, Answer, Lookup
from wireveil.times import describe_epoch, parse_time

_LINES_AT_ONCE = 4096


proto_option = click.option(
    "--proto",
    type=click.Choice(list(PROTOCOLS), case_sensitive=False),
    default="tcp",
    show_default=True,
    help="For icmp, the port is the echo's identifier.",
)
remote_option = click.option(
    "--remote",
    metavar="ENDPOINT",
    callback=parsed_by(Endpoint.parse),
    help="The other end; required where a rule depends on it.",
)


def _lookup_command(name: str, *, inbound: bool, summary: str, at_help: str) -> click.Command:
    @click.command(name, help=f"{summary}\n\nWith - for ENDPOINT, it reads one from each line.")
    @click.argument("endpoint")
    @proto_option
    @remote_option
    @click.option("--at", metavar="TIME", callback=parsed_by(parse_time), help=at_help)
    @aes_rounds_option
    @json_option
    @config_option
    def command(
        endpoint: str,
        proto: str,
        remote: Endpoint | None,
        at: int | None,
        aes_rounds: int,
        as_json: bool,
        config_path: Path,
    ) -> None:
        keyring = open_keyring(config_path, aes_rounds)
        lookup = Lookup(keyring, int(time.time()) if at is None else at)
        for places, endpoints in _batches(endpoint):
            answers = lookup.answer(endpoints, inbound=inbound, protocol=proto, remote=remote)
            for place in places:
                try:
                    answer = next(answers)
                except InputError as error:
                    raise InputError(f"{place}{error}") from None
                if inbound and at is None and answer.epoch:
                    raise InputError("keys rotate, so say when: add --at 2026-03-01T14:05:00Z")
                print(json.dumps(_record(answer, inbound, proto)) if as_json else answer.endpoint)
            sys.stdout.flush()

    return command


def _batches(argument: str) -> Iterator[tuple[list[str], list[Endpoint]]]:
    """Endpoints, with where each stood. Those before a bad line are still answered."""
    places: list[str] = []
    endpoints: list[Endpoint] = []
    at_once = 1 if argument != "-" or sys.stdin.isatty() else _LINES_AT_ONCE
    for place, text in _lines() if argument == "-" else [("", argument)]:
        try:
            endpoints.append(Endpoint.parse(text))
        except ValueError as error:
            yield places, endpoints
            raise InputError(f"{place}{error}") from None
        places.append(place)
        if len(places) == at_once:
            yield places, endpoints
            places, endpoints = [], []
    yield places, endpoints


def _lines() -> Iterator[tuple[str, str]]:
    stream = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace")
    return ((f"line {number}: ", line) for number, line in enumerate(stream, 1) if line.strip())


def _record(answer: Answer, inbound: bool, protocol: str) -> dict[str, Any]:
    inside, outside = (
        (answer.endpoint, answer.asked) if inbound else (answer.asked, answer.endpoint)
    )
    return {
        "endpoint": str(answer.endpoint),
        "inside": str(inside),
        "outside": str(outside),
        "protocol": protocol,
        "rule": answer.reason.name,
        **describe_epoch(answer.epoch),
    }


map_command = _lookup_command(
    "map",
    inbound=False,
    summary="Show what the outside sees for a subscriber's endpoint.",
    at_help="RFC 3339, with a zone.  [default: now]",
)
reveal_command = _lookup_command(
    "reveal",
    inbound=True,
    summary="Show the subscriber behind an endpoint seen outside.",
    at_help="When it was seen: RFC 3339, with a zone. Required unless the key is fixed.",
)
