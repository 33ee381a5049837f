"""`map`, `reveal` and `rewrite`, for a Python program."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Literal, overload

from wireveil.api import arguments
from wireveil.api.arguments import ArgumentError, OneEndpoint, Time, is_many
from wireveil.api.results import Answer, Answers
from wireveil.api.search import Search, Searches
from wireveil.common.arrays import Array
from wireveil.common.endpoint import Endpoint, format_endpoint
from wireveil.common.errors import WireveilWarning
from wireveil.common.files import file_stamp
from wireveil.config.fleet import parse_site
from wireveil.config.load import load_config, load_for_look_ups
from wireveil.config.model import AES_128_ROUNDS, FEWEST_AES_ROUNDS, Config
from wireveil.config.own_files import source_files
from wireveil.device.module import refuse, weaknesses
from wireveil.keys.keyring import Keyring
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.candidates import TCP_OR_UDP

if TYPE_CHECKING:
    from scapy.packet import Packet
    from scapy.plist import PacketList

_Remotes = OneEndpoint | Array | tuple[OneEndpoint | Array, int | Array] | None
_Tolerance = timedelta | str | float


def _stamps(config: Config) -> list[object]:
    """A forked child must have a device of its own, or it would change its parent's keys."""
    seeds = config.path.parent.glob("*.seed")
    return [os.getpid(), *map(file_stamp, (*source_files(config), *seeds))]


def _refuse_weaknesses(config: Config) -> None:
    for weakness in weaknesses(config):
        raise ArgumentError(f"{weakness}; to go on, add insecure=True")


class Mapper:
    """The mapping that a configuration file describes, now and in the past.

    Each call answers as the command of its name would at that moment. Threads may share one.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] = "wireveil.toml",
        *,
        archives: Iterable[str | os.PathLike[str]] = (),
        sites: Mapping[str, str] | None = None,
        aes_rounds: int = AES_128_ROUNDS,
        insecure: bool = False,
    ) -> None:
        """`archives` and `sites` are `reveal`'s --archive and --site.

        Fewer than ten `aes_rounds` are for research, and need `insecure`.
        """
        if isinstance(archives, str | os.PathLike):
            raise TypeError("archives is a list of folders; put the one in a list")
        if aes_rounds not in range(FEWEST_AES_ROUNDS, AES_128_ROUNDS + 1):
            raise ArgumentError(f"aes_rounds must be from {FEWEST_AES_ROUNDS} to {AES_128_ROUNDS}")
        self._path = Path(config).absolute()
        self._archives = [Path(archive).absolute() for archive in archives]
        named = (f"{name}={address}" for name, address in (sites or {}).items())
        self._sites = [arguments.parsed("sites", parse_site, text) for text in named]
        self._aes_rounds, self._insecure = int(aes_rounds), insecure
        self._lock = threading.Lock()
        self._open()

    def __repr__(self) -> str:
        return f"Mapper({str(self._path)!r})"

    @overload
    def map(  # type: ignore[overload-overlap]
        self,
        endpoint: OneEndpoint,
        port: int | None = None,
        /,
        *,
        at: Time | None = None,
        proto: str = "tcp",
        remote: OneEndpoint | None = None,
    ) -> Answer: ...

    @overload
    def map(
        self,
        addresses: OneEndpoint | Array,
        ports: int | Array | None = None,
        /,
        *,
        at: Time | Array | None = None,
        proto: str = "tcp",
        remote: _Remotes = None,
    ) -> Answers: ...

    def map(
        self,
        endpoint: object,
        port: object = None,
        /,
        *,
        at: object = None,
        proto: str = "tcp",
        remote: object = None,
    ) -> Answer | Answers:
        """What the outside sees for a subscriber's endpoint, or for each row of arrays.

        With `at`, it goes by the archive. Without, it means now, by the present file and no pins.
        """

        def begin(searches: Searches) -> Search:
            return searches.for_map(has_time=at is not None)

        return self._look_up(begin, (endpoint, port), arguments.protocol_name(proto), remote, at, 0)

    @overload
    def reveal(  # type: ignore[overload-overlap]
        self,
        endpoint: OneEndpoint,
        port: int | None = None,
        /,
        *,
        at: Time | None = None,
        tolerance: _Tolerance = 0,
        proto: str | None = None,
        remote: OneEndpoint | None = None,
        case: str | None = None,
    ) -> Answer: ...

    @overload
    def reveal(
        self,
        addresses: OneEndpoint | Array,
        ports: int | Array | None = None,
        /,
        *,
        at: Time | Array | None = None,
        tolerance: _Tolerance = 0,
        proto: str | None = None,
        remote: _Remotes = None,
        case: str | None = None,
    ) -> Answers: ...

    def reveal(
        self,
        endpoint: object,
        port: object = None,
        /,
        *,
        at: object = None,
        tolerance: _Tolerance = 0,
        proto: str | None = None,
        remote: object = None,
        case: str | None = None,
    ) -> Answer | Answers:
        """The subscriber behind an endpoint seen outside, or behind each row of arrays.

        It first writes each request to the audit log, with `case`. `at` is required unless the key
        is fixed. Without `proto`, it tries both TCP and UDP.
        """

        def begin(searches: Searches) -> Search:
            return searches.for_reveal(
                self._archives, self._sites, case, _warn, has_time=at is not None
            )

        protocol = TCP_OR_UDP if proto is None else arguments.protocol_name(proto)
        seconds = arguments.tolerance_seconds(tolerance)
        return self._look_up(begin, (endpoint, port), protocol, remote, at, seconds)

    def rewrite(
        self, packets: "Iterable[Packet]", direction: Literal["out", "in", "auto"]
    ) -> "PacketList":
        """The scapy packets that leave the data plane. Each takes the keys of its own `time`.

        It warns of any that are dropped, or that leave with a real pool address.
        """
        from wireveil.api.packets import rewrite

        config = self._with_options(load_config(self._path))
        _refuse_weaknesses(config)
        refuse(config, "offline")
        left, summary = rewrite(Keyring(config), packets, direction)
        if dropped := summary["dropped"]:
            _warn("dropped: " + ", ".join(f"{count:,} {why}" for why, count in dropped.items()))
        if summary["exposed"]:
            _warn(f"{summary['exposed']:,} left with a real pool address")
        return left

    def _with_options(self, config: Config) -> Config:
        return config._replace(aes_rounds=self._aes_rounds, insecure=self._insecure)

    def _open(self) -> None:
        before = file_stamp(self._path)
        config = self._with_options(load_for_look_ups(self._path))
        _refuse_weaknesses(config.pools_alone())
        if self._sites and (self._archives or not config.fleet):
            raise ArgumentError("sites needs [fleet] in the configuration, and no archives")
        self._searches, self._stamps = Searches(config), _stamps(config)
        # A fleet's version can change with no change to these files.
        if config.fleet or before != file_stamp(self._path):
            self._stamps = []

    def _look_up(
        self,
        begin: Callable[[Searches], Search],
        asked: tuple[object, object],
        protocol: str,
        remote: object,
        at: object,
        tolerance: int,
    ) -> Answer | Answers:
        is_pair = (
            isinstance(remote, tuple) and len(remote) == 2 and not isinstance(remote, Endpoint)
        )
        far = tuple(remote) if isinstance(remote, tuple) and is_pair else (remote, None)
        has_remotes, has_times = any(is_many(each) for each in far), is_many(at)
        question = Question(b"", None, protocol, tolerance=tolerance)
        if remote is not None and not has_remotes:
            question.remote, question.remote_port = arguments.one_endpoint("remote", *far)
        if not has_times:
            question.second = arguments.unix_second(at)
        answer: Answer | Answers
        if has_remotes or has_times or any(is_many(each) for each in asked):
            from wireveil.api.bulk import answer_all
            from wireveil.api.columns import Requests

            requests = Requests(
                question, asked, far if has_remotes else None, at if has_times else None
            )
            with self._lock:
                answer = answer_all(begin(self._current()), requests)
        else:
            question.address, question.port = arguments.one_endpoint("the endpoint", *asked)
            with self._lock:
                search = begin(self._current())
                (finding,) = search.ask([question])
            if refusal := search.refusal(finding):
                raise refusal
            answer = Answer(search, format_endpoint(question.address, question.port), finding)
        for warning in answer.warnings:
            warnings.warn(warning, WireveilWarning, stacklevel=3)
        return answer

    def _current(self) -> Searches:
        """Expanding the keys takes far longer than a look-up, so they last until a file changes."""
        if self._stamps != _stamps(self._searches.config):
            self._open()
        return self._searches


def _warn(message: str) -> None:
    warnings.warn(message, WireveilWarning, stacklevel=3)
