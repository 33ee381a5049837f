"""Chooses one of several controllers: the one whose lease is on the leader's key in etcd."""

import socket
from contextlib import ExitStack, suppress

from wireveil.common.errors import WireveilError
from wireveil.common.names import printable
from wireveil.esp.control.controller.term import TERM_SHIFT, DeposedError, Term
from wireveil.etcd.client import Etcd
from wireveil.etcd.lease import Lease
from wireveil.pki.identity import Identity

# A takeover must fit in 10 s. If etcd's own leader dies too, etcd takes up to 2 s to elect another,
# which starts every lease afresh with a second added.
LEASE_SECONDS = 4
_WATCH_SECONDS = 1
_LAST_TERM = 2**63


class Keys:
    """Where one group of controllers keeps things in etcd."""

    def __init__(self, prefix: str) -> None:
        self.all = f"{prefix}/"
        self.profiles, self.state = f"{prefix}/profiles/", f"{prefix}/state/"
        self.leader, self.term, self.seal = (self.state + key for key in ("leader", "term", "seal"))


class ElectedTerm(Term):
    def __init__(self, etcd: Etcd, keys: Keys, lease: Lease, revision: int) -> None:
        self._etcd, self._keys, self._lease = etcd, keys, lease
        # Every write to etcd has this condition, which holds only until the leader's key goes.
        self.fence = {keys.leader: revision}
        self._is_deposed = False

    @property
    def is_over(self) -> bool:
        return self._is_deposed or not self._lease.is_held

    def close(self) -> None:
        """Lets another lead at once."""
        self._lease.close()

    def confirm(self, election_id: int = 0) -> None:
        """A node may have seen a higher term than etcd has, if etcd was restored or replaced."""
        keys, wanted = self._keys, election_id >> TERM_SHIFT
        if wanted >= _LAST_TERM:
            raise WireveilError("another client has used up the election ids; restart the node")
        while not self.is_over:
            entries = self._etcd.read(keys.state).entries
            leader, term = entries.get(keys.leader), entries.get(keys.term)
            if not leader or leader.modified != self.fence[keys.leader]:
                self._is_deposed = True
                break
            stored = _number_in(term.value) if term else 0
            # The first call begins the term.
            number = max(wanted, self.number or stored + 1, stored)
            unchanged = self.fence | {keys.term: term.modified if term else 0}
            if number == stored or self._etcd.change({keys.term: b"%d" % number}, (), unchanged):
                self.number = number
                return
        raise DeposedError


def _number_in(value: bytes) -> int:
    """A damaged number counts as none. The nodes then tell the leader how far to go."""
    with suppress(ValueError):
        if 0 < (number := int(value)) < _LAST_TERM:
            return number
    return 0


class Election:
    """Its calls block, and raise EtcdError."""

    def __init__(self, etcd: Etcd, keys: Keys, identity: Identity) -> None:
        self._etcd, self._keys = etcd, keys
        self._name = f"{identity} on {socket.gethostname()}"
        self._revision = 0

    def leader(self) -> str | None:
        entries, self._revision = self._etcd.read(self._keys.state)
        entry = entries.get(self._keys.leader)
        return printable(entry.value.decode(errors="replace")) if entry else None

    def wait(self) -> None:
        """Until something has changed since `leader`, or a moment has passed."""
        self._etcd.wait(self._keys.state, self._revision, _WATCH_SECONDS)

    def campaign(self) -> ElectedTerm | None:
        key = self._keys.leader
        with ExitStack() as undo:
            lease = undo.enter_context(Lease(self._etcd, LEASE_SECONDS))
            revision = self._etcd.change({key: self._name.encode()}, (), {key: 0}, lease.id)
            if not revision:
                return None
            term = ElectedTerm(self._etcd, self._keys, lease, revision)
            term.confirm()
            undo.pop_all()
            return term
