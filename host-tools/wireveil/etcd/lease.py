"""A lease that renews itself. Its keys go when it is closed, or soon after its holder dies."""

import threading
import time
from contextlib import suppress
from typing import Self

from wireveil.etcd.client import Etcd, EtcdError

_RENEWALS_PER_LIFE = 4
_REVOKE_SECONDS = 1


class Lease:
    def __init__(self, etcd: Etcd, seconds: int) -> None:
        self._etcd, self._seconds = etcd, seconds
        self._held_until = time.monotonic() + seconds
        self.id = etcd.grant(seconds)
        self.has_expired = False  # etcd has said so
        self._closed = threading.Event()
        threading.Thread(target=self._keep, name="lease", daemon=True).start()

    @property
    def is_held(self) -> bool:
        """Whether etcd is certain to have it still. It may become true again until it expires."""
        is_over = self.has_expired or self._closed.is_set()
        return not is_over and time.monotonic() < self._held_until

    def _keep(self) -> None:
        while not self.has_expired and not self._closed.wait(self._seconds / _RENEWALS_PER_LIFE):
            with suppress(EtcdError):
                self.renew()

    def renew(self) -> None:
        asked = time.monotonic()
        if seconds := self._etcd.renew(self.id, self._seconds / 2):
            self._held_until = asked + seconds
        else:
            self.has_expired = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        with suppress(EtcdError):
            self._etcd.revoke(self.id, _REVOKE_SECONDS)
