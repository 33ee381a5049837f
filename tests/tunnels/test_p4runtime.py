"""A node's service, from plain gRPC. test_site_to_site.py has finsy drive a running one."""

import queue
import random
from contextlib import ExitStack
from ipaddress import ip_address, ip_network

import grpc
import pytest
from finsy.proto import U128, p4r, p4r_grpc, rpc_code, rpc_status
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.tunnels.nodes import certs, channel
from wireveil.common import limits
from wireveil.config.load import parse_config
from wireveil.esp.config import Tunnels
from wireveil.esp.control.entries import blanked
from wireveil.esp.control.p4runtime import codec
from wireveil.esp.control.p4runtime.schema import SUITE_CODES, key_size, p4info
from wireveil.esp.records import InboundSa, OutboundSa, Policy, Route

KEY = random.Random(1).randbytes(36)
ENDS = {"src": ip_address("192.0.2.1"), "dst": ip_address("192.0.2.2")}
OUTBOUND = OutboundSa(tunnel=1, spi=0x101, key=KEY, **ENDS)
INBOUND = InboundSa(tunnel=1, spi=0x102, key=KEY[:20], **ENDS)
POLICY = Policy(src=ip_network("10.1.0.0/24"), dst=ip_network("0.0.0.0/0"), tunnel=1)
ROUTE = Route(prefix=ip_network("2001:db8::/32"), next_hop=bytes.fromhex("020000000001"))
Code = grpc.StatusCode


def encoded(entry):
    message = p4r.TableEntry()
    codec.encode(entry, message)
    return message


class Client(ExitStack):
    def __init__(self, node, folder, holder):
        super().__init__()
        secured = self.enter_context(channel(node.address, folder / "pki/ca.pem", holder))
        self.stub, self._requests = p4r_grpc.P4RuntimeStub(secured), queue.Queue()
        self.stream = self.stub.StreamChannel(iter(self._requests.get, None), timeout=60)
        self.callback(self._requests.put, None)
        self.target = {"device_id": 1}

    def bid(self, election_id, **fields):
        self.target["election_id"] = None if election_id is None else U128.encode(election_id)
        bid = p4r.MasterArbitrationUpdate(**self.target | fields)
        self._requests.put(p4r.StreamMessageRequest(arbitration=bid))
        return self.standing()

    def standing(self):
        return next(self.stream).arbitration.status.code

    def write(self, kind, *entries, **options):
        """Returns each update's outcome, if any failed."""
        request = p4r.WriteRequest(**self.target, **options)
        for entry in entries:
            message = entry if isinstance(entry, p4r.TableEntry) else encoded(entry)
            request.updates.add(type=kind).entity.table_entry.CopyFrom(message)
        try:
            self.stub.Write(request, timeout=30)
        except grpc.RpcError as error:
            if error.code() != Code.UNKNOWN:
                raise
            status = rpc_status.Status.FromString(error.trailing_metadata()[0].value)
            return [p4r.Error.FromString(detail.value) for detail in status.details]
        return []

    def read(self, like=None):
        wanted = p4r.Entity(table_entry=like or p4r.TableEntry())
        replies = self.stub.Read(p4r.ReadRequest(device_id=1, entities=[wanted]), timeout=30)
        return [entity.table_entry for reply in replies for entity in reply.entities]


@pytest.fixture
def connect(west, folder):
    with ExitStack() as stack:
        yield lambda holder=folder / "pki/main.pem": stack.enter_context(
            Client(west, folder, holder)
        )


@pytest.fixture
def client(connect):
    client = connect()
    assert client.bid(10) == rpc_code.OK
    return client


def status_of(call, *arguments):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments)
    return caught.value.code()


def test_it_listens_on_loopback_unless_told_otherwise(tmp_path):
    text = '[p4runtime]\ncertificate = "a"\n[controller]\ncertificate = "b"\nnodes = {}'
    config = parse_config(text, tmp_path)
    assert str(config.section(Tunnels).p4runtime.listen) == "127.0.0.1:9559"
    assert str(config.section(Tunnels).controller.listen) == "127.0.0.1:9560"


def test_a_message_past_the_limit_is_refused_whole(client, west):
    large = encoded(ROUTE)
    large.metadata = bytes(limits.GRPC_MESSAGE.most)
    assert status_of(client.write, "INSERT", POLICY, large) == Code.RESOURCE_EXHAUSTED
    assert not west.entries()
    assert not client.write("INSERT", POLICY)


def test_everything_reads_back_but_keys(client):
    noted = encoded(POLICY)
    noted.metadata = b"mine"
    assert not client.write("INSERT", OUTBOUND, INBOUND, noted, ROUTE)
    found = client.read()
    assert set(map(codec.decode, found)) == {blanked(OUTBOUND), blanked(INBOUND), POLICY, ROUTE}
    assert not any(KEY[4:12] in entry.SerializeToString() for entry in found)
    assert client.read(encoded(POLICY)) == [noted]
    # What was read cannot be written back as a key of zeros.
    (refusal,) = client.write("MODIFY", *client.read(encoded(OUTBOUND)))
    assert refusal.message == "key: this suite takes 36 random bytes"


def test_each_bad_update_gets_its_own_error_and_the_rest_are_made(client, west):
    gappy, short, wide = encoded(POLICY), encoded(OUTBOUND), encoded(INBOUND)
    gappy.match[0].ternary.mask = bytes([255, 1, 255, 0])
    short.action.action.params[4].value = KEY[:20]
    wide.match[1].exact.value = bytes([1] * 5)
    null = replace(OUTBOUND, suite="null", key=b"")
    unknown = p4r.TableEntry(table_id=99)
    outcomes = client.write("INSERT", gappy, short, wide, null, unknown, POLICY, POLICY)
    assert [outcome.message.partition(":")[0] for outcome in outcomes[:6]] == [
        *("src", "key", "spi", "suite", "table_id", "")
    ]
    assert [outcome.canonical_code for outcome in outcomes] == [
        *[rpc_code.INVALID_ARGUMENT] * 5,
        *(rpc_code.OK, rpc_code.ALREADY_EXISTS),
    ]
    assert west.entries() == {POLICY}

    outcomes = client.write("DELETE", POLICY, INBOUND, atomicity="ROLLBACK_ON_ERROR")
    assert [each.canonical_code for each in outcomes] == [rpc_code.ABORTED, rpc_code.NOT_FOUND]
    assert west.entries() == {POLICY}


def test_only_the_highest_bidder_writes(client, connect):
    other = connect()
    assert other.bid(5) == rpc_code.ALREADY_EXISTS
    assert status_of(other.write, "INSERT", POLICY) == Code.PERMISSION_DENIED
    assert status_of(connect().bid, 10) == Code.INVALID_ARGUMENT
    assert other.bid(11) == rpc_code.OK
    assert client.standing() == rpc_code.ALREADY_EXISTS
    assert not other.write("INSERT", POLICY)
    other.close()
    assert client.standing() == rpc_code.NOT_FOUND
    assert status_of(client.write, "DELETE", POLICY) == Code.PERMISSION_DENIED


def test_a_client_with_no_valid_certificate_gets_nothing(client, connect, folder, west):
    client.write("INSERT", POLICY)
    certs(folder / "other", "--controller", "main")
    for holder, code in (
        (None, Code.UNAVAILABLE),
        (folder / "other/pki/main.pem", Code.UNAVAILABLE),
        (folder / "pki/east.pem", Code.UNAVAILABLE),
        (folder / "pki/alice.pem", Code.PERMISSION_DENIED),
    ):
        stranger = connect(holder)
        stranger.target = dict(client.target)
        assert status_of(stranger.read) == status_of(stranger.write, "DELETE", POLICY) == code
        assert status_of(stranger.bid, 99) == code

    certs(folder, "--revoke", "main")
    assert status_of(client.read) == status_of(client.standing) == Code.PERMISSION_DENIED
    assert west.entries() == {POLICY}


def test_only_its_own_pipeline_can_be_set(client, west):
    def commit(info, action):
        config = p4r.ForwardingPipelineConfig(p4info=info)
        request = p4r.SetForwardingPipelineConfigRequest(
            **client.target, action=action, config=config
        )
        client.stub.SetForwardingPipelineConfig(request)

    client.write("INSERT", POLICY)
    assert status_of(commit, None, "VERIFY_AND_COMMIT") == Code.INVALID_ARGUMENT
    commit(p4info(0), "RECONCILE_AND_COMMIT")
    assert west.entries() == {POLICY}
    commit(p4info(0), "VERIFY_AND_COMMIT")
    assert not west.entries()


@st.composite
def entries(draw):
    family = draw(st.sampled_from([4, 6]))
    addresses = st.ip_addresses(v=family)
    ports = st.tuples(st.integers(1, 65535), st.integers(1, 65535))

    def network():
        address = draw(addresses)
        return ip_network((address, draw(st.integers(0, address.max_prefixlen))), strict=False)

    suite, bits = draw(st.sampled_from(list(SUITE_CODES.values())))
    size, number = key_size(suite, bits), draw(st.integers(1, 2**31 - 1))
    sa = {
        "tunnel": number,
        "spi": number + 256,
        "src": draw(addresses),
        "dst": draw(addresses),
        "suite": suite,
    }
    sa |= {
        "key": draw(st.binary(min_size=size, max_size=size)),
        "udp_ports": draw(st.none() | ports),
    }
    selectors = {
        "src": network(),
        "dst": network(),
        "protocol": number % 256,
        "dst_ports": draw(ports),
    }
    return [
        OutboundSa(**sa, esn=True, mtu=1400, follows_peer=True, hard_limit=number << 32),
        InboundSa(**sa, soft_limit=number, replay_window=64),
        Policy(**selectors, priority=number, tunnel=number),
        Policy(**selectors, action="bypass"),
        Route(prefix=network(), port=0, next_hop=number.to_bytes(6), source_mac=bytes(5) + b"\1"),
    ]


@settings(max_examples=30)
@given(entries())
def test_an_entry_survives_its_encoding(entries):
    for entry in entries:
        assert codec.decode(encoded(entry)) == entry
        assert codec.decode(encoded(entry), key_only=True).identity == entry.identity


@pytest.mark.parametrize(
    ("other", "at_first"),
    [
        ({"device_id": 2}, Code.NOT_FOUND),
        ({"role": {"name": "other"}}, Code.UNIMPLEMENTED),
        ({"role": {"id": 2}}, Code.UNIMPLEMENTED),
    ],
)
def test_a_stream_cannot_change_its_device_or_role(connect, other, at_first):
    known = connect()
    assert known.bid(1) == rpc_code.OK
    for client, code in (connect(), at_first), (known, Code.FAILED_PRECONDITION):
        with pytest.raises(grpc.RpcError) as refusal:
            client.bid(2, **other)
        assert refusal.value.code() == code


@pytest.mark.parametrize("election_id", [None, 0])
def test_every_client_that_has_bid_hears_of_each_primary(connect, election_id):
    silent, reader = connect(), connect()
    with connect() as first, connect() as second:
        assert first.bid(1) == rpc_code.OK
        assert reader.bid(election_id) == rpc_code.ALREADY_EXISTS
        assert second.bid(2) == rpc_code.OK
        news = next(reader.stream).arbitration
        assert (U128.decode(news.election_id), news.status.code) == (2, rpc_code.ALREADY_EXISTS)
    assert reader.standing() == rpc_code.NOT_FOUND
    assert silent.bid(3) == rpc_code.OK
