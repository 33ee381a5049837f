"""Starts and stops a box's part in a fleet, as its file gains and loses `[fleet]`."""

import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from wireveil.common.json_socket import Message
from wireveil.service.look_up_port import LookUpPort

if TYPE_CHECKING:
    from wireveil.service.fleet_member import Device, Member

_log = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0


class Membership:
    """A box by itself imports no more of the fleet than this."""

    def __init__(self, device: "Device", status: Callable[[], Message]) -> None:
        self._device, self._status = device, status
        self.member: Member | None = None
        self._look_ups = LookUpPort(lambda: device.key_manager.keyring.config)
        self._is_starting, self._retry_at = True, 0.0

    @property
    def watched(self) -> list[int]:
        return [self.member.fileno()] if self.member else []

    def tick(self) -> float:
        """Returns the seconds until it must be called again."""
        if (left := self._retry_at - time.monotonic()) > 0:
            return left
        try:
            self._follow_file()
            return self.member.tick() if self.member else math.inf
        except Exception:  # A bug here must be logged, and must not stop traffic.
            _log.exception("following the fleet failed")
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self.close()
            return _RETRY_SECONDS
        finally:
            self._is_starting = False

    def _follow_file(self) -> None:
        fleet = self._device.key_manager.keyring.config.fleet
        coming = self._device.scheduler.newest.config.fleet
        if not (fleet and coming and fleet.name == coming.name):
            fleet = None
        self._look_ups.follow(fleet)
        if self.member and self.member.settings != fleet:
            self.member.leave()
            self.member = None
        if fleet and not self.member:
            from wireveil.service.fleet_member import Member

            self.member = Member(self._device, self._status, is_starting=self._is_starting)

    def status(self) -> Message | None:
        return self.member.status() if self.member else None

    def close(self) -> None:
        self._look_ups.close()
        if self.member:
            self.member.close()
        self.member = None
