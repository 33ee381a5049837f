"""`fleet collect`: a folder with a copy of each site's archive."""

from collections.abc import Iterator
from pathlib import Path

from wireveil.common.errors import WireveilError
from wireveil.fleet.lookups.protocol import Collect, Piece, replies
from wireveil.fleet.lookups.roster import Listing
from wireveil.lispp.archive.audit import Asker
from wireveil.lispp.archive.copying import update_copy
from wireveil.lispp.archive.directory import Archive
from wireveil.pki.credentials import Credentials


def collect(copy: Path, site: str, listing: Listing, credentials: Credentials) -> Path | None:
    """Returns as `update_copy` does."""

    def fetch(sizes: dict[str, int]) -> Iterator[tuple[str, bytes]]:
        for reply in replies(site, listing.address, credentials, Collect(Asker.here(), sizes)):
            if not isinstance(reply, Piece):
                raise WireveilError("its reply is malformed")
            yield reply.name, reply.content

    return update_copy(Archive(copy), fetch)
