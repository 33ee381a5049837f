"""`drain`, `undrain` and `restart`."""

import os
import select
from contextlib import suppress
from pathlib import Path

import click

from wireveil.cli.options import device_option
from wireveil.common.errors import WireveilError
from wireveil.common.json_socket import Message
from wireveil.common.options import config_option, note
from wireveil.service.control import find_device, request

_POLL_SECONDS = 0.1


def _ask(socket: Path, command: str, expected: str) -> Message:
    if expected not in (reply := request(socket, command)):
        raise WireveilError(
            f"{socket.stem} runs an earlier release, which lacks this; stop it and start it"
        )
    return reply


@click.command("drain")
@device_option
@click.option("--force", is_flag=True, help="Even if a peer lacks this box's pins.")
@config_option
def drain_command(device: str | None, force: bool, config_path: Path) -> None:
    """Take a running box's links down, so that routing moves to another.

    They stay down, across restarts, until `undrain` or a reboot.
    """
    socket = find_device(device, config_path)
    status = request(socket, "status")
    if status.get("failover_safe") is False and not (force or status.get("drained")):
        raise WireveilError(
            "a failover now would break open flows, and `wireveil status` says why; "
            "to go on, add --force"
        )
    click.echo("{device} is drained".format(**_ask(socket, "drain", "drained")))


@click.command("undrain")
@device_option
@config_option
def undrain_command(device: str | None, config_path: Path) -> None:
    """Bring a drained box's links up again."""
    status = _ask(find_device(device, config_path), "undrain", "drained")
    if causes := "; ".join(status["drained"].values()):
        note(f"warning: {status['device']} stays drained: {causes}")
    else:
        click.echo(f"{status['device']} is in service")


@click.command("restart")
@device_option
@config_option
def restart_command(device: str | None, config_path: Path) -> None:
    """Replace a running `run` with the installed release, keeping its links and flows.

    The new one starts while the old one still forwards. If it cannot, the old one goes on.
    """
    socket = find_device(device, config_path)
    successor = _ask(socket, "restart", "successor")["successor"]
    with suppress(ProcessLookupError), os.fdopen(os.pidfd_open(successor)) as ended:
        while not select.select([ended], [], [], _POLL_SECONDS)[0]:
            with suppress(WireveilError):
                request(socket, "identify")
                click.echo(f"{socket.stem} has restarted, as process {successor}")
                return
    raise WireveilError("the new `run` took over and then failed; its log says why")
