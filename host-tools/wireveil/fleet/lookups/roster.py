"""Which sites a look-up must ask. A file remembers them, for when etcd is down."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from wireveil.common import limits
from wireveil.common.errors import InputError, WireveilError, in_words
from wireveil.common.files import put_files
from wireveil.common.names import check_name
from wireveil.common.reading import read_bytes
from wireveil.common.times import EARLIEST, format_time
from wireveil.config.fleet import LookUpAddress
from wireveil.config.model import Config
from wireveil.etcd.client import EtcdError
from wireveil.fleet.store import open_store

_PATIENCE_SECONDS = 2


class Listing(Struct):
    lookups: str | None
    left: int | None = None

    @property
    def address(self) -> LookUpAddress:
        if self.left is not None:
            raise WireveilError(f"it left the fleet at {format_time(self.left)}")
        if self.lookups is None:
            raise WireveilError("its file has no fleet.listen")
        try:
            return LookUpAddress.parse(self.lookups)
        except ValueError:
            raise WireveilError("its address in etcd is malformed") from None


class Roster(Struct):
    sites: dict[str, Listing] = {}
    read_at: int = EARLIEST  # No site that joined before this is missing.
    doubt: str | None = None  # why it is not up to date


def read_roster(
    config: Config, given: Iterable[tuple[str, str]], warn: Callable[[str], None]
) -> Roster:
    """A site that etcd no longer lists is still asked, since etcd may have lost its data."""
    path = config.file(f"{config.path.stem}.sites.json")
    roster, now = _remembered(path, warn), int(time.time())
    with open_store(config, patience=_PATIENCE_SECONDS) as store:
        try:
            listed = store.sites()
            roster.read_at = now
        except EtcdError as error:
            listed, roster.doubt = {}, str(error)
            with suppress(EtcdError):
                listed = store.sites(serializable=True)
    sites = {name: Listing(site.lookups, site.left) for name, site in listed.items()}
    if roster.doubt:  # A member without a quorum may know less than the file does.
        roster.sites = sites | roster.sites
    else:
        roster.sites |= sites
        try:
            put_files({path: msgspec.json.encode(roster)}, 0o644)
        except OSError as error:
            warn(f"warning: cannot remember the sites for when etcd is down: {in_words(error)}")
    roster.sites |= {name: Listing(address) for name, address in given}
    roster.sites = dict(sorted(roster.sites.items()))
    if not roster.sites:
        cause = roster.doubt or "no site has joined this fleet"
        raise WireveilError(f"{cause}; name each site with --site NAME=ADDRESS")
    if roster.doubt:
        since = f" after {format_time(roster.read_at)}" if roster.read_at > EARLIEST else ""
        roster.doubt = f"a site that joined{since} may be missing: {roster.doubt}"
    return roster


def _remembered(path: Path, warn: Callable[[str], None]) -> Roster:
    if path.exists():
        try:
            roster = msgspec.json.decode(read_bytes(path, limits.DOCUMENT), type=Roster)
            for name in roster.sites:
                check_name(name)
            return roster
        except (msgspec.DecodeError, ValueError, InputError):
            warn(f"warning: {path} is damaged, and is ignored")
    return Roster()
