"""Keeps a live device's keys in step with the clock."""

import logging
from typing import Any

from wireveil.device.registers import Registers
from wireveil.image.build import build_image
from wireveil.keyring import Keyring
from wireveil.times import Epoch, format_time

_log = logging.getLogger(__name__)

# The next epoch is staged this early, so that the change itself is one write.
_LEAD_SECONDS = 10.0
# Sleeps are kept short, because the clock can step during one.
_MAX_SLEEP_SECONDS = 1.0


class Keeper:
    def __init__(self, registers: Registers, keyring: Keyring, now: float) -> None:
        self._registers = registers
        self._latest_second = int(now)
        self._staged: Epoch | None = None
        self.apply(keyring, now)

    def apply(self, keyring: Keyring, now: float) -> None:
        """If it raises, the old configuration is still running."""
        # A clock that steps back brings back no old keys.
        self._latest_second = max(self._latest_second, int(now))
        epoch = keyring.config.epoch_at(self._latest_second)
        image = build_image(keyring, epoch, self._registers.control)
        self._staged = None
        self._registers.load(image)
        self.keyring, self._epoch, self._engines = keyring, epoch, image.engines

    def move_to(self, registers: Registers, now: float) -> None:
        """Keys a device whose firmware has been loaded again."""
        self._registers = registers
        self.apply(self.keyring, now)

    def tick(self, now: float) -> float | None:
        """Rotates if it is time. Returns the seconds until it must be called again."""
        if self._epoch is None:
            return None
        if now >= self._epoch.end:
            self._latest_second = int(now)
            self._epoch = self._stage(self._latest_second)
            self._registers.flip()
            self._staged = None
            _log.info("new keys, until %s", format_time(self._epoch.end))
            return 0
        if now >= self._epoch.end - _LEAD_SECONDS and self._staged is None:
            self._stage(self._epoch.end)
            return 0
        return min(self._epoch.end - now, _MAX_SLEEP_SECONDS)

    def _stage(self, second: int) -> Epoch:
        epoch = self.keyring.config.keys.epoch_at(second)
        if epoch != self._staged:
            self._registers.stage(build_image(self.keyring, epoch, self._registers.control))
            self._staged = epoch
        return epoch

    def status(self) -> dict[str, Any]:
        pools = [
            {
                "pool": str(pool.prefix),
                "mapping": pool.mapping,
                "cipher": pool.cipher,
                "engine": self._engines[str(pool.prefix)],
            }
            for pool in self.keyring.config.pools
        ]
        return {
            "pools": pools,
            "aes_rounds": self.keyring.config.aes_rounds,
            **self._registers.status(),
        }
