"""Makes questions of a table's rows, by the names of its columns."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import dropwhile
from operator import itemgetter

from wireveil.common import limits
from wireveil.common.endpoint import format_endpoint, parse_packed
from wireveil.common.errors import InputError
from wireveil.common.times import format_time, parse_time, parse_zone
from wireveil.config.values import Duration
from wireveil.lispp.lookup import PROTOCOLS, Question
from wireveil.lispp.reveal.csv_reader import Row, is_blank

AUDITED = ("endpoint", "protocol", "remote", "time", "tolerance")

_OURS, _THEIRS = "(?:source|src|client|public|outside)", "(?:remote|destination|dest|dst|server)"
_ADDRESS = "(?:ip|address|addr|ipaddress|ipaddr|endpoint)"
# Patterns for a column's title, once that is lower-cased and reduced to its letters.
_NAMES = {
    "endpoint": f"{_OURS}?{_ADDRESS}|src",
    "port": f"{_OURS}?port|sport",
    "time": "(?:time|timestamp|datetime|at|when)(?:utc|gmt)?",
    "date": "date(?:utc|gmt)?",
    "zone": "(?:time)?zone|tz|utcoffset",
    "protocol": "(?:ip|l|transport)?proto(?:col)?|transport",
    "remote": f"{_THEIRS}{_ADDRESS}|remote|dst|destination",
    "remote_port": f"{_THEIRS}port|dport",
    "tolerance": "tolerance(?:s|seconds)?",
}
_PROTOCOL_NAMES = {
    **{str(number): name for name, number in PROTOCOLS.items()},
    **{name: name for name in PROTOCOLS},
    **dict.fromkeys(("58", "icmpv6"), "icmp"),
}
_SPREADSHEET_POINT = re.compile(r"(?<=[0-9])[.,]0$")
_TIME_LIKE = re.compile(r"[0-9]{4}-[0-9]{2}-|[0-9]{4}:[0-9]{2}:[0-9]{2} |^ *[0-9]{10}")
# Takes in anything that looks like an offset, so that a malformed one is refused.
_ZONE_IN_TITLE = re.compile(r"(?:UTC|GMT)(?: *[^\w\s]? *[0-9][0-9:.,]*| *[+-])?")
_format_time = lru_cache(maxsize=1)(format_time)


def as_audited(question: Question) -> tuple[object, ...]:
    """Under the columns of AUDITED."""
    endpoint = format_endpoint(question.address, question.port)
    remote = format_endpoint(question.remote, question.remote_port) if question.remote else None
    time = _format_time(question.second)
    return endpoint, question.protocol or None, remote, time, question.tolerance


def parse_tolerance(text: str) -> int:
    bare = _SPREADSHEET_POINT.sub("", text.strip().lstrip("±"))
    return int(Duration.parse(f"{bare}s" if bare.isdecimal() else bare))


def _parse_protocol(text: str) -> str:
    if name := _PROTOCOL_NAMES.get(text.strip().lower()):
        return name
    raise ValueError(f"{text!r} is not one of the protocols {', '.join(PROTOCOLS)}")


def _parse_endpoint(address: str, port: str) -> tuple[bytes, int | None]:
    packed, own_port = parse_packed(address)
    if not port.isdecimal():
        port = _SPREADSHEET_POINT.sub("", port.strip())
        if not port:
            return packed, own_port
    if not port.isdecimal() or len(port) > 9 or (number := int(port)) > 65535:
        raise ValueError(f"{port!r} is not a port")
    if own_port is not None and own_port != number:
        raise ValueError(f"{address.strip()} and the port {number} disagree")
    return packed, number


def _kinds(row: Sequence[str]) -> list[str]:
    """Guesses each cell's column from its content, for a file that has no header."""
    kinds = []
    for cell in row:
        try:
            parse_packed(cell)
            kinds.append("endpoint")
        except ValueError:
            kinds.append("time" if _TIME_LIKE.search(cell) else "")
    return kinds


def _find_columns(header: Sequence[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for index, title in enumerate(header):
        letters = re.sub(r"[^a-z]", "", title.lower())
        for field in (field for field, name in _NAMES.items() if re.fullmatch(name, letters)):
            if field in found:
                both = f"{header[found[field]]!r} and {title!r}"
                raise InputError(f"both {both} could be the {field}; rename one")
            found[field] = index
    if "time" not in found and "date" in found:
        found["time"] = found.pop("date")
    for field, example in (("endpoint", "`endpoint`, or `ip` and `port`"), ("time", "`time`")):
        if field not in found:
            raise InputError(f"no column is the {field}; in the header, name it {example}")
    return found


def find_header(rows: list[Row]) -> tuple[int, Row]:
    """Returns how many rows come before the requests, and the columns' names."""
    problems: list[InputError] = []
    for number, row in enumerate(rows):
        names = list(dropwhile(lambda cell: not cell.strip(), reversed(row)))[::-1]
        if len(names) > limits.CSV_COLUMNS.most:
            raise InputError(f"row {number + 1}: {limits.CSV_COLUMNS}")
        if (kinds := _kinds(names)) and sorted(kinds) == ["endpoint", "time"] and not problems:
            return number, kinds
        try:
            _find_columns(names)
            return number + 1, names
        except InputError as error:
            if "endpoint" in kinds and not problems:
                problems.append(InputError("a line must name the columns, such as: time,ip,port"))
            elif len(names) > 1:
                problems.append(error)
    raise problems[0] if problems else InputError("it is empty, or has only one column")


def _zone_of_column(titles: str, given: str) -> str:
    """The zone that the header names, or else the one that was given."""
    named = " and ".join(sorted(set(_ZONE_IN_TITLE.findall(titles.upper().replace("GMT", "UTC")))))
    try:
        if named and given and parse_zone(named) != parse_zone(given):
            raise ValueError("leave --zone out, or rename the column")
    except ValueError as error:
        raise InputError(f"the header says {named}, and --zone says {given}: {error}") from None
    return named or given


class RequestReader:
    def __init__(self, header: Sequence[str], usual: Question, zone: str = "") -> None:
        self.width, self._usual, at = len(header), usual, _find_columns(header)
        self._cells = itemgetter(*(at.get(field, self.width) for field in _NAMES))
        titles = " ".join(header[at[field]] for field in ("time", "date") if field in at)
        self._zone = _zone_of_column(titles, zone)

    def fitted(self, row: Row) -> Row:
        """The row, cut or padded to the header's width."""
        return row[: self.width] + [""] * (self.width - len(row))

    def question(self, row: Row) -> Question:
        """Raises ValueError with the fix."""
        if len(row) != self.width:
            if not is_blank(row[self.width :]):
                raise ValueError("it has more cells than there are columns")
            row = self.fitted(row)
        own, port, time, date, zone, protocol, remote, remote_port, slack = self._cells([*row, ""])
        usual = self._usual
        far = usual.remote, usual.remote_port
        if remote.strip():
            far = _parse_endpoint(remote, remote_port)
        elif remote_port.strip():
            far = usual.remote, _parse_endpoint("0.0.0.0", remote_port)[1]
        return Question(
            *_parse_endpoint(own, port),
            _parse_protocol(protocol) if protocol.strip() else usual.protocol,
            *far,
            self._second(time, date, zone),
            parse_tolerance(slack) if slack.strip() else usual.tolerance,
        )

    def _second(self, time: str, date: str, zone: str) -> int:
        if date and not _TIME_LIKE.search(time):
            time = f"{date.strip()} {time.strip()}"
        if time == "now":
            raise ValueError("'now' does not say when the request was written; give its time")
        return parse_time(time, zone.strip() or self._zone)
