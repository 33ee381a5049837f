"""A controller's right to write, which among several controllers only the leader has."""

from wireveil.common.errors import WireveilError

# A P4Runtime election id has the term's number above these bits, so a later leader's is higher.
TERM_SHIFT = 64


class DeposedError(WireveilError):
    def __init__(self) -> None:
        super().__init__("this controller no longer leads")


class Term:
    """A lone controller's, which never ends. election.py has a leader's."""

    number = 0

    @property
    def is_over(self) -> bool:
        """Whether another controller might lead by now. It asks nobody."""
        return False

    def confirm(self, election_id: int = 0) -> None:
        """Makes sure that no other has led since, and that the next will outbid `election_id`.

        It may block. Raises DeposedError, or WireveilError if it cannot tell.
        """
