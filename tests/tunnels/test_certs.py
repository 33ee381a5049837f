import re
import subprocess
import sys

import pytest

from tests.support.needs import need_tools
from tests.tunnels.nodes import certs
from wireveil.common.errors import InputError
from wireveil.pki.credentials import Credentials, UncheckableError
from wireveil.pki.identity import RefusedError, Role


def openssl_verdict(folder, name, purpose):
    options = f"-x509_strict -CAfile ca.pem -crl_check -CRLfile revoked.pem -purpose {purpose}"
    command = ["openssl", "verify", *options.split(), f"{name}.pem"]
    done = subprocess.run(command, cwd=folder / "pki", capture_output=True, text=True)
    return done.stdout + done.stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_openssl_agrees_on_who_may_do_what(folder):
    need_tools("openssl")
    certs(folder, "--revoke", "bob")
    assert openssl_verdict(folder, "alice", "sslclient") == "alice.pem: OK\n"
    assert openssl_verdict(folder, "west", "sslserver") == "west.pem: OK\n"
    assert "certificate revoked" in openssl_verdict(folder, "bob", "sslclient")
    assert "certificate purpose" in openssl_verdict(folder, "alice", "sslserver")
    assert "certificate purpose" in openssl_verdict(folder, "west", "sslclient")


def test_keys_are_private(folder):
    keys = [path for path, content in contents(folder).items() if b"PRIVATE" in content]
    assert len(keys) == 6
    assert {path.stat().st_mode & 0o777 for path in keys} == {0o600}


def test_a_lost_certificate_is_revoked_and_replaced_in_one_step(folder):
    main = Credentials(folder / "pki/main.pem", Role.CONTROLLER)
    lost = Credentials(folder / "pki/alice.pem", Role.HOST).identity
    (folder / "pki/alice.pem").unlink()
    old_list = (folder / "pki/revoked.pem").read_bytes()
    certs(folder, "--revoke", "alice", "--host", "alice")
    main.admit(Credentials(folder / "pki/alice.pem", Role.HOST).identity, Role.HOST)
    rows = [line.split()[2] for line in certs(folder).stdout.splitlines() if "alice" in line]
    assert sorted(rows) == ["revoked", "valid"]

    (folder / "pki/revoked.pem").write_bytes(old_list)
    with pytest.raises(RefusedError, match="host alice is revoked"):
        main.admit(lost, Role.HOST)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--host carol --host alice", "host alice has a certificate already"),
        ("--host carol --revoke nobody", "nobody has no certificate"),
        ("--host ca", "the name ca is taken"),
        ("--host carol --node carol", "the name carol is taken"),
    ],
)
def test_a_bad_request_changes_nothing(folder, arguments, complaint):
    before = contents(folder)
    with pytest.raises(InputError, match=complaint):
        certs(folder, *arguments.split())
    assert contents(folder) == before


def test_nobody_new_gets_in_while_the_list_is_damaged_or_forged(folder, tmp_path_factory):
    main = Credentials(folder / "pki/main.pem", Role.CONTROLLER)
    alice = Credentials(folder / "pki/alice.pem", Role.HOST).identity
    path, other = folder / "pki/revoked.pem", tmp_path_factory.mktemp("other")
    good = path.read_bytes()
    certs(other, "--host", "alice")
    for bad in (good[:100], (other / "pki/revoked.pem").read_bytes()):
        path.write_bytes(bad)
        with pytest.raises(UncheckableError):
            main.admit(alice, Role.HOST)
        main.recheck(alice)
        with pytest.raises(InputError, match=r"copy revoked\.pem here"):
            Credentials(folder / "pki/west.pem", Role.NODE)
    path.write_bytes(good)
    main.admit(alice, Role.HOST)


def test_a_file_is_taken_as_windows_saves_it_and_only_for_its_role(folder):
    path = folder / "pki/alice.pem"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Credentials(path, Role.HOST).identity.name == "alice"
    with pytest.raises(InputError, match="this is for host alice; a node's is needed"):
        Credentials(path, Role.NODE)
    with pytest.raises(InputError, match="does not hold a key"):
        Credentials(folder / "pki/ca.pem", Role.HOST)


def test_without_the_extra_the_message_says_how_to_get_it(tmp_path):
    script = "import sys; sys.modules['grpc'] = None; from wireveil.cli.main import main; main()"
    command = [sys.executable, "-c", script, "controller"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "needs grpc, of the [tunnels] extra" in done.stderr
    assert re.search(rf"{sys.executable} -m pip install 'finsy\S+ 'grpcio", done.stderr)
