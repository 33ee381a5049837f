"""The process that answers one request at a site. It reads a `Job`, and writes the replies."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from wireveil.common.errors import InputError, WireveilError, in_words
from wireveil.common.times import EARLIEST, LATEST
from wireveil.config.load import parse_unchecked
from wireveil.config.model import Config
from wireveil.config.own_files import archive_directory
from wireveil.config.values import PORT_COUNT
from wireveil.fleet.lookups.protocol import (
    FORMAT,
    End,
    Findings,
    Piece,
    Reply,
    Request,
    Reveal,
    Versioned,
    encode,
)
from wireveil.fleet.lookups.server import Job
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.archive.copying import pieces_of
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.lookup import PROTOCOLS, Question
from wireveil.lispp.reveal.candidates import TCP_OR_UDP
from wireveil.lispp.reveal.merging import find_at_site
from wireveil.lispp.reveal.requests import AUDITED, as_audited
from wireveil.pki.identity import RefusedError, Role

_FINDINGS_AT_ONCE = 500
_NICENESS = 10


def _is_well_formed(question: Question) -> bool:
    return (
        len(question.address) in (4, 16)
        and len(question.remote) in (0, 4, 16)
        and question.protocol in (TCP_OR_UDP, *PROTOCOLS)
        and all(0 <= (port or 0) < PORT_COUNT for port in (question.port, question.remote_port))
        and EARLIEST <= question.second < LATEST
        and question.tolerance >= 0
    )


def _decode(body: bytes) -> Request:
    try:
        if msgspec.msgpack.decode(body, type=Versioned).format != FORMAT:
            raise InputError("the request is of another release; upgrade the older end")
        request: Request = msgspec.msgpack.decode(body, type=Request)
        if isinstance(request, Reveal) and not all(map(_is_well_formed, request.questions)):
            raise ValueError
    except (msgspec.DecodeError, ValueError):
        raise InputError("the request is malformed") from None
    return request


def _replies(job: Job, config: Config) -> Iterator[Reply]:
    request = _decode(job.request)
    is_reveal = isinstance(request, Reveal)
    command, role = ("reveal", Role.LOOKUP) if is_reveal else ("fleet collect", Role.OPERATOR)
    if job.role != role:
        holder = job.proven["certificate"]
        raise RefusedError(f"`{command}` is for {role.with_article}, and not for {holder}")
    audit = AuditLog(config, command, request.asker, job.proven)
    if isinstance(request, Reveal):
        audit.add(AUDITED, list(map(as_audited, request.questions)))
        findings = find_at_site(config, request.questions)
        for first in range(0, len(findings), _FINDINGS_AT_ONCE):
            yield Findings(findings[first : first + _FINDINGS_AT_ONCE])
    else:
        archive = Archive(archive_directory(config))
        audit.add(["archive"], [[str(archive.directory)]])
        yield from (Piece(*each) for each in pieces_of(archive, request.sizes))


def main() -> None:
    os.nice(_NICENESS)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with suppress(OSError):  # If memory runs out, this process goes and forwarding stays.
        Path("/proc/self/oom_score_adj").write_text("1000")
    job, output = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=Job), sys.stdout.buffer
    try:
        config = parse_unchecked(job.text, Path(os.fsdecode(job.path)))
        for reply in _replies(job, config._replace(aes_rounds=job.aes_rounds)):
            output.write(encode(reply))
        output.write(encode(End()))
    except (WireveilError, OSError) as error:
        output.write(encode(End(in_words(error))))


if __name__ == "__main__":
    main()
