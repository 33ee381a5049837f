"""What an asker and a site say over one connection: a request, and then replies.

Each is a frame: its length in four bytes, and MessagePack. An empty frame means "still working".
"""

from collections.abc import Iterator
from contextlib import closing
from io import BufferedIOBase
from time import monotonic
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from wireveil.common import limits
from wireveil.common.errors import WireveilError
from wireveil.common.names import printable
from wireveil.common.socket_address import SocketAddress
from wireveil.lispp.archive.audit import Asker
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.merging import SiteFinding
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role
from wireveil.pki.tls import UnreachableError, cause_of, connect

FORMAT = 1
MOST_QUESTIONS = 10_000
HEARTBEAT_SECONDS = 1
_LENGTH_BYTES = 4


class Versioned(Struct, kw_only=True):
    format: int = FORMAT


class Reveal(Versioned, tag=True):
    asker: Asker
    questions: Annotated[list[Question], Meta(max_length=MOST_QUESTIONS)]


class Collect(Versioned, tag=True):
    asker: Asker
    sizes: dict[str, int]  # of the files that the asker has already


class Findings(Struct, tag=True):
    """For the next of the questions."""

    findings: list[SiteFinding]


class Piece(Struct, tag=True):
    """The next bytes of a file."""

    name: str
    content: bytes


class End(Struct, tag=True):
    error: str | None = None


Request = Reveal | Collect
Reply = Findings | Piece | End

_decode_reply = msgspec.msgpack.Decoder(Reply).decode


def framed(body: bytes) -> bytes:
    return len(body).to_bytes(_LENGTH_BYTES) + body


def encode(message: Request | Reply) -> bytes:
    return framed(msgspec.msgpack.encode(message))


def read_frame(stream: BufferedIOBase) -> bytes:
    header = stream.read(_LENGTH_BYTES)
    if (size := int.from_bytes(header)) > limits.LOOK_UP_MESSAGE.most:
        raise WireveilError(limits.LOOK_UP_MESSAGE)
    if len(header) < _LENGTH_BYTES or len(body := stream.read(size)) < size:
        raise ConnectionResetError
    return body


def replies(
    site: str, address: SocketAddress, credentials: Credentials, request: Request
) -> Iterator[Reply]:
    """Those before the end. Raises WireveilError unless the site has given them all."""
    connection, _ = connect(address, credentials, Role.SITE, site, limits.SITE_SILENCE.most)
    try:
        with closing(connection), connection.makefile("rb") as stream:
            connection.sendall(encode(request))
            while not isinstance(reply := _next_reply(stream), End):
                yield reply
    except OSError as error:
        raise UnreachableError(f"lost {address}: {cause_of(error)}") from None
    if reply.error is not None:
        raise WireveilError(printable(reply.error))


def _next_reply(stream: BufferedIOBase) -> Reply:
    deadline = monotonic() + limits.SITE_WORK.most
    while not (body := read_frame(stream)):
        if monotonic() > deadline:
            raise WireveilError(limits.SITE_WORK)
    try:
        reply: Reply = _decode_reply(body)
    except (msgspec.DecodeError, UnicodeError):
        raise WireveilError("its reply is malformed") from None
    return reply
