"""`apply` and `reset-clock`."""

import time
from pathlib import Path

import click

from wireveil.cli.options import aes_rounds_option, device_option, open_live_keyring
from wireveil.common.clock import Clock
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.options import config_option, insecure_option, note, parsed_by
from wireveil.common.times import format_time, parse_time
from wireveil.device.card.name import is_card
from wireveil.device.registers import STUCK
from wireveil.keys.keyring import Keyring
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.archive.history import archives_of
from wireveil.lispp.archive.journal import ClockReset
from wireveil.lispp.pool_guard import loss_warning
from wireveil.service import direct
from wireveil.service.control import absolute, find_device, is_running, request, runs
from wireveil.service.key_manager import ApplyOptions


def _parse_coming_time(text: str) -> int:
    now, second = int(time.time()), parse_time(text)
    if second < now:
        raise ValueError(f"{format_time(second)} has passed; it is now {format_time(now)}")
    return second


at_option = click.option(
    "--at",
    metavar="TIME",
    callback=parsed_by(_parse_coming_time),
    help="Schedule it for then, as 2026-03-01T03:00:00Z, and return.",
)


@click.command("apply")
@device_option
@at_option
@click.option("--dry-run", is_flag=True, help="Only show what differs, and how many flows move.")
@click.option(
    "--no-wait", is_flag=True, help="Return once it is accepted, not once it is in force."
)
@click.option("--drop-pools", is_flag=True, help="Confirm that a pool is to go unprotected.")
@aes_rounds_option
@insecure_option
@config_option
def apply_command(
    device: str | None,
    at: int | None,
    dry_run: bool,
    no_wait: bool,
    drop_pools: bool,
    aes_rounds: int,
    insecure: bool,
    config_path: Path,
) -> None:
    """Write the configuration into a running device. No packet is lost.

    If that moves anyone's mapping, the device first learns the open flows and pins them, for 10
    seconds by default.
    """
    keyring = open_live_keyring(config_path, aes_rounds, insecure)
    options, when = ApplyOptions(drop_pools=drop_pools), {} if at is None else {"at": at}
    if card := _unmanaged_card(device):
        if when:
            raise InputError(f"--at needs `wireveil run --device {card}`, to switch at that time")
        if dry_run:
            _show_dry_run(direct.try_out(card, keyring))
        else:
            _apply(card, keyring, options)
    elif dry_run:
        _show_dry_run(_ask(device, "dry-run", keyring, options, **when))
    elif when or no_wait:
        status = _ask(device, "schedule" if when else "apply", keyring, options, wait=False, **when)
        _warn(status)
        until = f", to switch at {status['scheduled']['at']}" if status.get("scheduled") else ""
        click.echo(f"{status['device']} has accepted {absolute(config_path)}{until}")
    else:
        _apply(device, keyring, options)


@click.command("reset-clock")
@device_option
@aes_rounds_option
@insecure_option
@config_option
def reset_clock_command(
    device: str | None, aes_rounds: int, insecure: bool, config_path: Path
) -> None:
    """Confirm that this host's clock is correct, after a jump.

    Look-ups then date what the box did by this clock. A running device is given the configuration
    again, with the keys of the present time even if it has had later ones.
    """
    keyring, clock = open_live_keyring(config_path, aes_rounds, insecure), Clock()
    (archive,) = archives_of(keyring.config)
    if not archive.read().records:
        raise InputError(f"there is no archive {archive.directory}, so no clock to reset")
    now = format_time(int(clock.now()))
    AuditLog(keyring.config, "reset-clock").add(["time"], [[now]])
    archive.add(ClockReset(clock.now(), clock.setting))
    click.echo(f"{archive.directory} now takes it to be {now}")
    if device or runs(config_path):
        _apply(device, keyring, ApplyOptions(reset_clock=True))


def _unmanaged_card(device: str | None) -> str | None:
    return device if device and is_card(device) and not is_running(device) else None


def _ask(
    device: str | None, command: str, keyring: Keyring, options: ApplyOptions, **more: int
) -> Message:
    config = keyring.config
    socket, path = find_device(device, config.path), absolute(config.path)
    more |= {"aes_rounds": config.aes_rounds, "insecure": config.insecure, **options._asdict()}
    # A later change that adds a pool may double the time.
    reply = request(socket, command, 2 * config.pins.learn_ms / 1000, config=path, **more)
    if command != "apply" and "warnings" not in reply:
        raise WireveilError(f"{socket.stem} runs an earlier release, which lacks this; restart it")
    return reply


def _warn(reply: Message) -> None:
    # A `run` of an earlier release does not report these.
    for warning in reply.get("warnings", ()):
        note(f"warning: {warning}")
    if lost := reply.get("lost_pools"):
        note(f"warning: {loss_warning(lost)}")
    if not reply.get("old_keys_erased", True):
        note(f"warning: {STUCK}, so the old keys are not erased yet")


def _apply(device: str | None, keyring: Keyring, options: ApplyOptions) -> None:
    if card := _unmanaged_card(device):
        status = direct.apply(card, keyring, options)
        if status["keys_expire"]:
            note(f"warning: the keys will not rotate without `wireveil run --device {card}`")
    else:
        status = _ask(device, "apply", keyring, options)
    _warn(status)
    click.echo("{device} now runs {config}, generation {generation}".format(**status))


def _show_dry_run(report: Message) -> None:
    for line in report["differences"] or ["no setting differs"]:
        click.echo(line)
    for move in report["moves"] or ["no flow"]:
        click.echo(f"{move} would move")
    if report["moves"] and report["keeps_pins"]:
        click.echo("pins would keep the open flows where they are")
    _warn(report)
