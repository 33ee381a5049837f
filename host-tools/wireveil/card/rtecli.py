"""Asks the P4 run-time service, through the SDK's client. No key ever goes this way."""

import json
import os
import shutil
import subprocess
from typing import Any

from wireveil.card import assumptions
from wireveil.card.name import card_number
from wireveil.errors import WireveilError

_ANSWER_SECONDS = 15


def find_rtecli() -> str:
    path = os.pathsep.join([*os.get_exec_path(), str(assumptions.RTECLI_DIRECTORY)])
    if found := shutil.which("rtecli", path=path):
        return found
    raise WireveilError(
        f"rtecli is neither on PATH nor in {assumptions.RTECLI_DIRECTORY}; "
        "install the SDK's run-time environment"
    )


def _not_understood(command: str) -> WireveilError:
    return WireveilError(
        f"`rtecli --json {command}` printed something unexpected; "
        "see the assumption `rtecli` in docs/card.md"
    )


def _ask(name: str, command: str) -> Any:
    port = assumptions.RTE_FIRST_PORT + card_number(name)
    mend = f"start the service for port {port}: `systemctl start nfp-sdk6-rte`"
    try:
        done = subprocess.run(
            [find_rtecli(), "-p", str(port), "--json", *command.split()],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise WireveilError(f"`rtecli {command}` did not answer; {mend}") from None
    except OSError as error:
        raise WireveilError(f"rtecli does not start ({error.strerror}); reinstall it") from None
    if done.returncode:
        complaint = (done.stderr or done.stdout).strip().rpartition("\n")[2]
        raise WireveilError(f"`rtecli {command}` failed ({complaint}); {mend}")
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise _not_understood(command) from None


def has_design(name: str) -> bool:
    """Whether the service has loaded a design, and with it the front end's rules."""
    try:
        return bool(_ask(name, "status")[assumptions.RTE_LOADED_FLAG])
    except (KeyError, TypeError):
        raise _not_understood("status") from None


def ports(name: str) -> list[dict[str, str]]:
    fields = assumptions.RTE_PORT_FIELDS.items()
    try:
        return [
            {ours: str(port[theirs]) for ours, theirs in fields}
            for port in _ask(name, "ports list")
        ]
    except (KeyError, TypeError):
        raise _not_understood("ports list") from None
