"""What `Mapper` returns. Neither kind gives one endpoint where there may be another."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from wireveil.api.search import Search, refuse_unsettled
from wireveil.common.arrays import Array
from wireveil.common.endpoint import Address, Endpoint, format_endpoint
from wireveil.lispp.reveal.candidates import Finding

if TYPE_CHECKING:
    from wireveil.api.columns import Ends


def _endpoints(finding: Finding) -> tuple[Endpoint, ...]:
    return tuple(Endpoint.parse(candidate.endpoint) for candidate in finding.candidates)


def _lines(finding: Finding) -> str:
    return "\n".join(candidate.endpoint for candidate in finding.candidates)


class Answer:
    """For one endpoint. It prints as the command does: each candidate on a line."""

    def __init__(self, search: Search, asked: str, finding: Finding) -> None:
        self._finding = finding
        #: Why the true answer may be missing.
        self.warnings: tuple[str, ...] = tuple(search.warnings(finding))
        #: For each candidate, what --json prints.
        self.records: list[dict[str, Any]] = [
            search.record(asked, candidate, finding) for candidate in finding.candidates
        ]

    @property
    def candidates(self) -> tuple[Endpoint, ...]:
        """The likeliest first."""
        return _endpoints(self._finding)

    @property
    def ok(self) -> bool:
        """Whether there is just one candidate, and every site of a fleet answered."""
        return len(self._finding.candidates) == 1 and not self._finding.unanswered

    @property
    def endpoint(self) -> Endpoint:
        """Unless `ok`, it raises AmbiguousError or IncompleteError."""
        refuse_unsettled(self._finding.unanswered, not self.ok)
        return self.candidates[0]

    @property
    def address(self) -> Address:
        return self.endpoint.address

    @property
    def port(self) -> int | None:
        return self.endpoint.port

    def __str__(self) -> str:
        return _lines(self._finding)

    def __repr__(self) -> str:
        return f"<Answer {' or '.join(str(self).splitlines())}>"


class Answers:
    """For arrays, row by row. It unpacks as `addresses, ports`."""

    def __init__(
        self,
        found: "Ends",
        ok: Array,
        in_doubt: Array,
        warnings: tuple[str, ...],
        unsettled: dict[int, Finding],
    ) -> None:
        self._found, self._unsettled = found, unsettled
        #: Whether each row has just one candidate, and every site of a fleet answered.
        self.ok = ok
        #: Whether one of `warnings` applies to each row, so that its true answer may be missing.
        self.in_doubt = in_doubt
        self.warnings = warnings

    @property
    def addresses(self) -> Array:
        """Unless every row is `ok`, it raises the first other row's error."""
        self._refuse_unsettled()
        return self._found.addresses

    @property
    def ports(self) -> Array | None:
        """As `addresses`. None if no ports were given."""
        self._refuse_unsettled()
        return self._found.ports

    def only_ok(self) -> "Answers":
        """The same without the other rows. `asked[answers.ok]` lines up with it."""
        addresses, ports = self._found
        found = type(self._found)(addresses[self.ok], None if ports is None else ports[self.ok])
        return Answers(found, self.ok[self.ok], self.in_doubt[self.ok], self.warnings, {})

    def candidates(self, row: int) -> tuple[Endpoint, ...]:
        """The likeliest first. For a row that was refused, it raises the cause."""
        row = range(len(self.ok))[row]
        if (finding := self._unsettled.get(row)) is None:
            return (Endpoint.parse(self._line(row)),)
        if refusal := finding.refusal(f"row {row}: "):
            raise refusal
        return _endpoints(finding)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.addresses, self.ports))

    def __str__(self) -> str:
        """As the command prints for `-`, but a refused row has its cause, and the rest follow."""
        return "\n".join(map(self._line, range(len(self.ok))))

    def __repr__(self) -> str:
        return f"<Answers: {len(self.ok):,} rows, {len(self._unsettled):,} of them not ok>"

    def _line(self, row: int) -> str:
        if finding := self._unsettled.get(row):
            return _lines(finding) or f"row {row}: {finding.error}"
        return format_endpoint(*self._found.get(row))

    def _refuse_unsettled(self) -> None:
        for row, finding in self._unsettled.items():
            place = f"{len(self._unsettled):,} of {len(self.ok):,} rows are not `ok`; row {row}: "
            if refusal := finding.refusal(place):
                raise refusal
            refuse_unsettled(finding.unanswered, True, place)
