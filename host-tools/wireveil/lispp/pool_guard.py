"""Notices a configuration that stops protecting a pool, as a file that was cut short would."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from wireveil.common.errors import InputError, WireveilError
from wireveil.config.load import parse_unchecked
from wireveil.config.model import Config
from wireveil.config.prefixes import Network, PrefixSet
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.archive.journal import Format1Period, Intent

_log = logging.getLogger(__name__)

_MOST_NAMED = 5


def unprotected(networks: Iterable[Network], config: Config) -> list[Network]:
    """Those that are not wholly within its pools, which may have been merged or split."""
    protected = PrefixSet.of(pool.prefix.network for pool in config.pools)
    return [
        network
        for network in networks
        if network.broadcast_address not in (protected.containing(network.network_address) or ())
    ]


def describe_loss(pools: list[Any]) -> str:
    more = f" and {len(pools) - _MOST_NAMED:,} more" * (len(pools) > _MOST_NAMED)
    return f"real addresses of {', '.join(map(str, pools[:_MOST_NAMED]))}{more}"


def loss_warning(pools: list[Any]) -> str:
    return (
        f"{describe_loss(pools)} now leave unprotected; put the pools back, or confirm with "
        "`wireveil apply --drop-pools`"
    )


class PoolGuard:
    def __init__(
        self, archive: Archive, before: Intent | Format1Period | None, config: Config
    ) -> None:
        """For a device that ran `before` until this process started."""
        self.lost: list[Network] = []  # dropped without the operator's confirmation
        self._pools: list[Network] = []
        self._is_strict = False
        if before:
            with suppress(WireveilError):  # Look-ups report the damage; traffic must flow.
                text = archive.config_text(before.basis.config)
                earlier = config if text == config.text else parse_unchecked(text, config.path)
                self.take(earlier, confirmed=True)

    def refuse_loss(self, config: Config) -> None:
        # The running configuration's setting counts too: a truncated file may have lost it.
        if (self._is_strict or config.keep_pools) and (lost := unprotected(self._pools, config)):
            raise InputError(
                f"{config.path} would let {describe_loss(lost)} out, and keep_pools is set; "
                "if that is meant, use `wireveil apply --drop-pools`"
            )

    def take(self, config: Config, *, confirmed: bool) -> None:
        before = dict.fromkeys(self.lost + self._pools)
        self.lost = [] if confirmed else unprotected(before, config)
        self._pools = [pool.prefix.network for pool in config.pools]
        self._is_strict = config.keep_pools
        if self.lost:
            _log.warning("warning: %s", loss_warning(self.lost))
