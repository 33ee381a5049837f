"""The log of who looked up what. It holds no answers, so it may outlast the retention limit."""

import os
import pwd
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Self

import msgspec
from msgspec.structs import asdict

from wireveil.common.errors import WireveilError
from wireveil.common.files import append
from wireveil.common.times import format_time
from wireveil.config.model import Config
from wireveil.config.own_files import audit_log

FORMAT = 1
_ENCODER = msgspec.json.Encoder()


class Asker(msgspec.Struct, frozen=True):
    user: str
    sudo_user: str | None
    case: str | None

    @classmethod
    def here(cls, case: str | None = None) -> Self:
        user = str(os.getuid())
        with suppress(KeyError):
            user = pwd.getpwuid(os.getuid()).pw_name
        # An argument need not be UTF-8.
        case = case and os.fsencode(case).decode(errors="replace")
        return cls(user, os.environ.get("SUDO_USER"), case)


class AuditLog:
    def __init__(
        self,
        config: Config,
        command: str,
        asker: Asker | None = None,
        more: Mapping[str, object] | None = None,
    ) -> None:
        """`more` has further fields for each line."""
        self._path = audit_log(config)
        self._asker = {**asdict(asker or Asker.here()), "command": command, **(more or {})}

    def add(self, columns: Sequence[str], requests: Sequence[Sequence[object]]) -> None:
        """Call it before answering any of the requests."""
        if requests:
            self._append({"columns": columns}, _ENCODER.encode(requests))

    def add_encoded(
        self, shared: Mapping[str, object], columns: Sequence[str], requests: memoryview
    ) -> None:
        """`requests` is JSON already. `shared` has the columns that are the same in them all."""
        self._append({"shared": shared, "columns": columns}, requests)

    def _append(self, fields: Mapping[str, object], requests: bytes | memoryview) -> None:
        when = {"format": FORMAT, "time": format_time(int(time.time()))}
        start = _ENCODER.encode({**when, **self._asker, **fields}).removesuffix(b"}")
        try:
            append(self._path, start + b',"requests":', more=(requests, b"}\n"))
        except OSError as error:
            raise WireveilError(
                f"cannot write the audit log {self._path} ({error.strerror}), so there is no "
                "answer; make room, or set keys.audit_log"
            ) from None
