"""`wireveil ibf filter` and `wireveil ibf send`."""

import re
import time
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from wireveil.common.errors import InputError
from wireveil.common.limits import Limit
from wireveil.common.options import (
    insecure_option,
    is_given,
    json_option,
    note,
    parsed_by,
    warn_of_weakness,
)
from wireveil.common.reading import parse_hex, read_bytes
from wireveil.ibf import report, transmit
from wireveil.ibf.commands.options import (
    Command,
    at_option,
    open_tree,
    show,
    tree_options,
)
from wireveil.ibf.credentials import Credentials
from wireveil.ibf.frame import NONCE_BYTES
from wireveil.ibf.sender import DEFAULT_ETHERTYPE, DEFAULT_TRIES, DEFAULT_TTL, Built, Sender
from wireveil.ibf.transmit import MAX_FRAME_BYTES, MIN_FRAME_BYTES, NANOSECONDS

_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": NANOSECONDS, None: NANOSECONDS}
_USUAL_FRAME_BYTES = 128
PAYLOAD = Limit("an iBF payload", MAX_FRAME_BYTES - MIN_FRAME_BYTES, "bytes", "split it")


def _parse_delay(text: str) -> int:
    parts = re.fullmatch(r" *([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+) *(ns|us|ms|s)? *", text)
    if parts and (delay := int(Decimal(parts[1]) * _UNITS[parts[2]])) <= 86400 * NANOSECONDS:
        return delay
    raise ValueError(f"{text!r} is not a delay of up to a day; write it as 40ms, 500us or 2s")


def _parse_ethertype(text: str) -> int:
    if not re.fullmatch(r"(?i)(0x)?[0-9a-f]{1,4}", text):
        raise ValueError(f"{text!r} is not an ethertype; write it in hex, as 0x0800")
    return int(text, 16)


def _parse_nonce(text: str) -> bytes:
    if len(nonce := parse_hex(text)) != NONCE_BYTES:
        raise ValueError(f"write {2 * NONCE_BYTES} hex digits")
    return nonce


def _read_payload(name: str) -> bytes:
    return read_bytes(Path("/dev/stdin" if name == "-" else name), PAYLOAD)


def _sender_options(command: Command) -> Command:
    options: list[Callable[[Command], Command]] = [
        tree_options,
        click.option(
            "--credentials",
            type=Path,
            metavar="FILE",
            help="From `grant`; replaces --topology, --from and --to.",
        ),
        click.option("--ttl", type=click.IntRange(0, 255), default=DEFAULT_TTL, show_default=True),
        click.option(
            "--ethertype",
            metavar="HEX",
            default=hex(DEFAULT_ETHERTYPE),
            show_default=True,
            callback=parsed_by(_parse_ethertype),
            help="The payload's.",
        ),
        click.option(
            "--payload", metavar="FILE", callback=parsed_by(_read_payload), help="What to carry."
        ),
        click.option(
            "--nonce", metavar="HEX", callback=parsed_by(_parse_nonce), help="[default: random]"
        ),
        click.option(
            "--tries",
            type=click.IntRange(1, 10**6),
            default=DEFAULT_TRIES,
            show_default=True,
            help="With a topology: the most filters to try, for one that leaks nowhere.",
        ),
        at_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _open_sender(options: dict[str, Any]) -> Sender:
    """Pops its own options, which leaves those of `Sender.build`."""
    tree = [options.pop(name) for name in ("topology_path", "sender", "receivers")]
    if credentials := options.pop("credentials"):
        if any(tree[1:]) or is_given("topology_path"):
            raise click.UsageError("credentials name their tree; give no topology, --from or --to")
        sender = Sender.of_credentials(Credentials.load(credentials))
    else:
        sender = Sender.of_topology(*open_tree(*tree))
    if options["ttl"] <= sender.tree.depth:
        note(f"warning: {sender.tree} needs a TTL of at least {sender.tree.depth + 1}")
    return sender


@click.command("filter")
@_sender_options
@json_option
def filter_command(payload: bytes | None, at: int, as_json: bool, **options: Any) -> None:
    """Build one filter, and show its fill and odds."""
    sender = _open_sender(options)
    built = sender.build(at, payload or b"", **options)
    show(report.filter_facts(sender, built), report.filter_lines, as_json)


@click.command("send")
@_sender_options
@click.option("-i", "--interface", metavar="NAME", help="Send on this interface.")
@click.option("-w", "--write", "capture", metavar="FILE", help="Or write a pcap file; - is a pipe.")
@click.option("--count", type=click.IntRange(1, 10**12), default=1, show_default=True)
@click.option(
    "--size",
    type=click.IntRange(MIN_FRAME_BYTES, MAX_FRAME_BYTES),
    help=f"Of each frame, without its check sequence.  [default: {_USUAL_FRAME_BYTES}]",
)
@click.option(
    "--delay",
    metavar="TIME",
    default="0",
    callback=parsed_by(_parse_delay),
    help="From one frame to the next, as 40ms.",
)
@insecure_option
def send_command(
    interface: str | None,
    capture: str | None,
    count: int,
    size: int | None,
    delay: int,
    payload: bytes | None,
    at: int,
    insecure: bool,
    **options: Any,
) -> None:
    """Send frames along a path or tree, each with a filter of its own."""
    if (interface is None) == (capture is None):
        raise click.UsageError("give one of --interface NAME and --write FILE")
    if payload is not None and size is not None:
        raise click.UsageError("--payload sets the size; leave --size out")
    sender, is_timed = _open_sender(options), is_given("at")
    if sender.rules.function == "moustique" and not insecure:
        if interface:
            raise InputError("Moustique is broken; to send with it all the same, add --insecure")
        warn_of_weakness("Moustique is broken")
    payload_bytes = (size or _USUAL_FRAME_BYTES) - MIN_FRAME_BYTES

    def build(number: int, second: int) -> tuple[Built, bytes]:
        content = transmit.numbered_payload(number, payload_bytes) if payload is None else payload
        return sender.build(at if interface and is_timed else second, content, **options), content

    build(0, at)  # So that a missing key fails before a capture is overwritten.
    start = at * NANOSECONDS if is_timed else time.time_ns()
    with (
        transmit.open_interface(interface or "")
        if capture is None
        else transmit.open_capture(capture, start)
    ) as wire:
        sent = transmit.transmit(wire, build, count, delay)
    note(
        f"sent {sent.frames:,} along {sender.tree}; on average, a filter had "
        f"{sent.ones / sent.frames:.1f} ones and took {sent.nonces / sent.frames:.2f} nonces"
    )
    if sent.leaking:
        note(f"warning: {sent.leaking:,} of them also open a link beside the tree")
