"""The roles of a fleet's certificates, and the connections and signatures that rest on them."""

import queue
import shutil
import socket
import subprocess

import pytest

from tests.support.certificates import make_pki
from tests.support.needs import need_tools
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.socket_address import SocketAddress
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import RefusedError, Role
from wireveil.pki.tls import Listener, UnreachableError, connect

HOLDERS = "--site west --site east --operator ops --lookup desk --etcd one=192.0.2.1"


@pytest.fixture
def pki(tmp_path):
    return make_pki(tmp_path, HOLDERS)


def holder(pki, name):
    return Credentials(pki / f"{name}.pem", *Role)


@pytest.fixture
def west(pki):
    """A server that tells sites and look-up desks who they are, and then waits."""

    def serve(connection, peer):
        connection.sendall(str(peer).encode())
        connection.recv(1)

    refusals = queue.Queue()
    address, roles = SocketAddress("127.0.0.1", 0), (Role.SITE, Role.LOOKUP)
    with Listener(address, holder(pki, "west"), roles, serve, refusals.put) as listener:
        listener.refusals = refusals
        yield listener


def test_each_end_learns_who_the_other_is(pki, west):
    with socket.create_connection(("127.0.0.1", west.address.port)):  # Silent, and in nobody's way.
        for name, expected in (("east", b"site east"), ("desk", b"lookup desk")):
            connection, server = connect(west.address, holder(pki, name), Role.SITE, "west")
            with connection:
                assert (str(server), connection.recv(99)) == ("site west", expected)


def test_both_ends_name_a_refused_client_and_the_cause(pki, west):
    desk = holder(pki, "desk")
    make_pki(pki.parent, "--revoke desk")
    for client, cause in (
        (holder(pki, "ops"), "the certificate is that of operator ops, not of a site or a lookup"),
        (desk, "the certificate of lookup desk is revoked"),
    ):
        with pytest.raises(RefusedError, match=f"site west refuses {client.identity}: {cause}"):
            connect(west.address, client, Role.SITE)
        assert west.refusals.get(timeout=30) == f"refused 127.0.0.1: {cause}"


def test_a_server_is_refused_for_its_name_role_or_authority(pki, west, tmp_path):
    with pytest.raises(RefusedError, match="is site west, not north"):
        connect(west.address, holder(pki, "east"), Role.SITE, "north")
    with pytest.raises(RefusedError, match="that of site west, not of an etcd"):
        connect(west.address, holder(pki, "east"), Role.ETCD)
    stranger = holder(make_pki(tmp_path / "other", "--site east"), "east")
    with pytest.raises(RefusedError, match="is not certified by the authority in"):
        connect(west.address, stranger, Role.SITE)

    stranger.authority = holder(pki, "east").authority  # Now only the server can object.
    with pytest.raises(WireveilError):
        connect(west.address, stranger, Role.SITE)
    assert "127.0.0.1 is not certified by the authority" in west.refusals.get(timeout=30)


def test_closing_ends_connections_and_frees_the_port(pki, west):
    with pytest.raises(WireveilError, match=r"cannot listen on .*: Address already in use"):
        Listener(west.address, holder(pki, "west"), (), print)
    connection, _ = connect(west.address, holder(pki, "east"), Role.SITE)
    with connection:
        connection.recv(99)
        west.close()
        assert connection.recv(99) == b""
    with pytest.raises(UnreachableError, match="Connection refused"):
        connect(west.address, holder(pki, "east"), Role.SITE)


def test_a_signature_names_its_signer_and_holds_only_for_its_role(pki, tmp_path):
    site, signature = holder(pki, "west"), holder(pki, "ops").sign(b"version")
    assert str(site.verify(b"version", signature, Role.OPERATOR)) == "operator ops"
    stranger = holder(make_pki(tmp_path / "other", "--operator ops"), "ops")
    for data, bad, cause in (
        (b"versioN", signature, "operator ops did not sign this"),
        (b"version", site.sign(b"version"), "that of site west, not of an operator"),
        (b"version", stranger.sign(b"version"), "not certified by the authority"),
        (b"version", signature[:200], "the signature is damaged"),
        (b"version", b"", "the signature is damaged"),
    ):
        with pytest.raises(RefusedError, match=cause):
            site.verify(data, bad, Role.OPERATOR)
    make_pki(pki.parent, "--revoke ops")
    with pytest.raises(RefusedError, match="operator ops is revoked"):
        site.verify(b"version", signature, Role.OPERATOR)


def test_only_those_who_ask_may_do_without_the_list_of_revocations(pki, tmp_path):
    assert Credentials(shutil.copy(pki / "desk.pem", tmp_path / "d.pem"), Role.LOOKUP)
    with pytest.raises(InputError, match=r"copy revoked\.pem here"):
        Credentials(shutil.copy(pki / "west.pem", tmp_path / "w.pem"), Role.SITE)


def test_openssl_agrees_on_who_may_serve(pki):
    need_tools("openssl")

    def passes(name, options):
        command = f"openssl verify -x509_strict -CAfile ca.pem {options} {name}.pem"
        return subprocess.run(command.split(), cwd=pki, capture_output=True).returncode == 0

    names = ["west", "one", "ops", "desk"]
    assert [name for name in names if passes(name, "-purpose sslclient")] == names
    assert [name for name in names if passes(name, "-purpose sslserver")] == ["west", "one"]
    assert [name for name in names if passes(name, "-verify_ip 192.0.2.1")] == ["one"]
