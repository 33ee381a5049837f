"""Which client may write: section 5 of the P4Runtime specification, for the default role."""

import asyncio

from finsy.proto import U128, p4r, rpc_code
from grpc import StatusCode

from wireveil.esp.control.p4runtime.schema import DEVICE_ID
from wireveil.pki.identity import Identity

MAX_CLIENTS = 16
_MAX_UNSENT = 4096


class CallError(Exception):
    """Ends a call with a status."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


class Client:
    """One stream. What is put in `outbox` is sent; an error there ends the stream."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.has_bid = False  # even with no election id, as a client that only reads does
        self.election_id: int | None = None
        self.outbox: asyncio.Queue[p4r.StreamMessageResponse | CallError] = asyncio.Queue()

    def send(self, message: p4r.StreamMessageResponse) -> None:
        if self.outbox.qsize() < _MAX_UNSENT:
            self.outbox.put_nowait(message)
        elif self.outbox.qsize() == _MAX_UNSENT:
            self.end(StatusCode.RESOURCE_EXHAUSTED, "the client does not read its stream")

    def end(self, code: StatusCode, message: str) -> None:
        self.outbox.put_nowait(CallError(code, message))


def check_target(device_id: int, role: str = "") -> None:
    if device_id != DEVICE_ID:
        raise CallError(StatusCode.NOT_FOUND, f"the device id is {DEVICE_ID}")
    if role:
        raise CallError(StatusCode.UNIMPLEMENTED, "there is only the default role")


class Arbiter:
    def __init__(self) -> None:
        self.clients: list[Client] = []
        self.primary: Client | None = None
        self._highest: int | None = None  # ever seen, so that a stale client never takes over

    def join(self, client: Client) -> None:
        if len(self.clients) >= MAX_CLIENTS:
            raise CallError(StatusCode.RESOURCE_EXHAUSTED, f"there are {MAX_CLIENTS} clients")
        self.clients.append(client)

    def leave(self, client: Client) -> None:
        self.clients.remove(client)
        if client is self.primary:
            self.primary = None
            self._notify([other for other in self.clients if other.has_bid])

    def bid(self, client: Client, update: p4r.MasterArbitrationUpdate) -> None:
        # Before version 1.4, a role had a number.
        role = update.role.name or str(update.role.id or "")
        if client.has_bid and (update.device_id != DEVICE_ID or role):
            raise CallError(
                StatusCode.FAILED_PRECONDITION, "a stream keeps its device and role; open another"
            )
        check_target(update.device_id, role)
        bid = U128.decode(update.election_id) if update.HasField("election_id") else None
        others = (other.election_id for other in self.clients if other is not client)
        if bid is not None and bid in others:
            raise CallError(StatusCode.INVALID_ARGUMENT, "another client has this election id")
        client.has_bid, client.election_id, before = True, bid, (self.primary, self._highest)
        if bid is not None and bid >= (self._highest or 0):
            self.primary, self._highest = client, bid
        elif client is self.primary:
            self.primary = None
        changed = before != (self.primary, self._highest)
        self._notify([c for c in self.clients if c is client or (changed and c.has_bid)])

    def check_primary(self, identity: Identity, election_id: p4r.Uint128) -> None:
        primary, bid = self.primary, U128.decode(election_id)
        if not primary or (primary.identity, primary.election_id) != (identity, bid):
            raise CallError(StatusCode.PERMISSION_DENIED, "only the primary client may write")

    def _notify(self, clients: list[Client]) -> None:
        for client in clients:
            message = p4r.StreamMessageResponse()
            update = message.arbitration
            update.device_id = DEVICE_ID
            if self._highest is not None:
                update.election_id.CopyFrom(U128.encode(self._highest))
            if client is self.primary:
                update.status.SetInParent()
            elif self.primary:
                update.status.code = rpc_code.ALREADY_EXISTS
                update.status.message = f"{self.primary.identity} is primary"
            else:
                update.status.code, update.status.message = rpc_code.NOT_FOUND, "none is primary"
            client.send(message)
