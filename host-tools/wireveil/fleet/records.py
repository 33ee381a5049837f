"""What a fleet keeps in etcd. None of it is a seed, a key or a pin.

Under /wireveil/fleet/NAME/:

    changes/current    a signed Schedule: the version in force, and those to come
    changes/proposal   a signed Schedule of one version, which the sites are asked to stage
    changes/ping       written to ask every site for a fresh Report
    lock               held by whoever is publishing
    votes/SITE/BOX     a Vote on the proposal
    live/SITE/BOX      a Report, while that box runs and reaches etcd
    sites/SITE         a Site, from when it first joins
    history/NUMBER     each Schedule that was current
    blobs/DIGEST/N     a version's settings or a list, in compressed pieces

A site signs its own Vote, Report and Site; an operator may sign the last too.

The lock and the proposal have the publisher's lease, so they go if it dies. A vote has its site's,
since etcd's roles let a client use a lease only if it may write all the keys that have it.
"""

from functools import cache
from importlib.metadata import version
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from wireveil.common import limits
from wireveil.common.errors import InputError
from wireveil.common.names import printable
from wireveil.config.versions import Count, Version
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import RefusedError, Role

CHANGES, CURRENT, PROPOSAL, PING = "changes/", "changes/current", "changes/proposal", "changes/ping"
LOCK, VOTES, LIVE, SITES, HISTORY, BLOBS = "lock", "votes/", "live/", "sites/", "history/", "blobs/"
QUESTIONS = "changes/p"  # the proposal and the ping, which a site answers at once

FORMAT = 1
# A site that has not been heard for so long is no longer waited for.
LEASE_SECONDS = 10
REPORT_SECONDS = 30
# A list's change joins a switch only until this long before it.
JOIN_SECONDS = 3
# While changes join a switch, a site reads them only this often, and once no more can join.
REST_SECONDS = 10

Standing = Literal["current", "behind", "in doubt"]


@cache
def release() -> str:
    return version("wireveil")


class Heading(Struct, frozen=True):
    """What every release can read of a record."""

    format: int
    release: str
    fleet: str
    is_proposal: bool  # It is signed too, so a refused proposal cannot pass for a decision.


class Schedule(Heading, frozen=True):
    versions: Annotated[tuple[Version, ...], Meta(min_length=1)]  # in order


class Record(NamedTuple):
    content: bytes
    schedule: Schedule

    @property
    def newest(self) -> Version:
        return self.schedule.versions[-1]


class NewerReleaseError(InputError):
    """An operator did sign it."""


class Site(Struct, frozen=True):
    lookups: str | None = None  # the address at which it answers them
    left: int | None = None  # a Unix second. Its archive still counts for earlier times.


class Vote(Struct, frozen=True):
    proposal: int  # the revision that made it
    time: float
    refusal: str | None = None
    learns: bool = False
    warnings: tuple[str, ...] = ()
    key_files: str | None = None  # an id of the pools' fixed keys, which discloses nothing of them


class Report(Struct, frozen=True):
    time: float
    ping: int  # the revision of the last that it has seen
    release: str
    device: str
    version: Count  # in force
    newest: Count  # that it knows of
    scheduled: int | None
    standing: Standing
    problem: str | None
    fingerprint: str
    interval: tuple[str, str] | None
    seed: str | None
    keys_until: str | None
    clock_steps: int
    links: dict[str, str]
    drained: tuple[str, ...]


def seal(
    fleet: str, versions: list[Version], signer: Credentials | None, *, proposes: bool
) -> bytes:
    """A line of JSON, and then the signature."""
    body = msgspec.json.encode(Schedule(FORMAT, release(), fleet, proposes, tuple(versions)))
    content = body + b"\n" + (signer.sign(body) if signer else b"")
    if len(content) > limits.FLEET_RECORD.most:
        raise InputError(limits.FLEET_RECORD)
    return content


def check_signature(content: bytes, credentials: Credentials | None) -> None:
    """A fleet on loopback may have no certificates, and then nothing is signed."""
    body, _, signature = content.partition(b"\n")
    if credentials and not signature:
        raise RefusedError("nobody has signed it")
    if credentials:
        credentials.verify(body, signature, Role.OPERATOR)


def unseal(content: bytes, fleet: str, *, proposes: bool = False) -> Record:
    """The caller checks the signature first."""
    body = content.partition(b"\n")[0]
    try:
        heading = msgspec.json.decode(body, type=Heading)
        if heading.fleet != fleet:
            raise InputError(f"it is for the fleet {printable(heading.fleet)}")
        if heading.is_proposal != proposes:
            raise InputError("it was not signed for this purpose")
        if heading.format > FORMAT:
            raise NewerReleaseError(
                f"it is from a newer release, {printable(heading.release)}; upgrade this one, "
                f"which is {release()}"
            )
        return Record(content, msgspec.json.decode(body, type=Schedule))
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is damaged ({printable(str(error))})") from None
