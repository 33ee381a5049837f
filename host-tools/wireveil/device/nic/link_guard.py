"""Takes interfaces down when this process dies, even by SIGKILL.

Nothing in the kernel ties a link to a process. So a shell waits for the end of a pipe from here,
and then runs `ip`. systemd kills that shell along with us, so the unit names a file for the same
commands, and runs them itself.
"""

import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from wireveil.common.errors import WireveilError

_log = logging.getLogger(__name__)

_SCRIPT = 'read -r _; printf %s "$0" | ip -force -batch -'


def check_can_guard() -> None:
    if not shutil.which("ip"):
        raise WireveilError("link.propagate needs the command `ip`; install iproute2")


class LinkGuard:
    def __init__(self, interfaces: Sequence[str]) -> None:
        self._file = os.environ.get("WIREVEIL_LINKS_FILE")
        self._commands = "".join(f"link set dev {name} down\n" for name in interfaces)
        self._shell: subprocess.Popen[bytes] | None = None

    def arm(self) -> None:
        if self._shell or not self._commands:
            return
        try:
            # In a session of its own, so that a signal to our process group spares it.
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _SCRIPT, self._commands],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
            if self._file:
                Path(self._file).write_text(self._commands)
        except OSError as error:
            _log.warning("warning: the links may stay up if `run` is killed: %s", error)

    def disarm(self) -> None:
        if self._file:
            with suppress(OSError):
                Path(self._file).unlink()
        self.dismiss()

    def dismiss(self) -> None:
        """Leaves the file, which is then the next `run`'s."""
        if self._shell:
            with self._shell:
                self._shell.kill()
            self._shell = None
