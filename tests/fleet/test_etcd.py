"""The client, against three real members with mutual TLS."""

import threading
import time
from unittest.mock import Mock

import grpc
import pytest

from testbed.box import wait_until
from testbed.etcd import Cluster
from tests.support.certificates import make_pki
from tests.support.needs import need_tools
from wireveil.common.errors import InputError
from wireveil.etcd.address import EtcdAddress
from wireveil.etcd.client import Etcd, EtcdError
from wireveil.etcd.lease import Lease
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role


def test_an_endpoint_may_be_written_as_etcd_writes_it():
    for text in ("192.0.2.1", "192.0.2.1:2379", " https://192.0.2.1:2379/ "):
        assert str(EtcdAddress.parse(text)) == "192.0.2.1:2379"


def test_only_loopback_may_do_without_a_certificate():
    with pytest.raises(InputError, match="needs a certificate"):
        Etcd([EtcdAddress.parse("192.0.2.1")], None)


def test_a_failure_that_etcd_has_no_code_for_is_tried_again():
    class DroppedError(grpc.RpcError):
        def code(self):
            return grpc.StatusCode.UNKNOWN

        def details(self):
            return "raft proposal dropped"

    attempt = Mock(side_effect=[DroppedError, "reply"])
    with Etcd([EtcdAddress.parse("127.0.0.1")], None) as etcd:
        assert etcd._in_turn(attempt) == "reply"


def test_calls_outlive_the_leader_and_fail_without_a_quorum(tmp_path):
    need_tools("etcd")
    pki = make_pki(tmp_path, "--site west --etcd etcd1 --etcd etcd2 --etcd etcd3")
    credentials = Credentials(pki / "west.pem", Role.SITE)
    with Cluster(tmp_path, 3, pki, election_ms=300) as cluster:
        leader = cluster.leader()
        others = [member for member in cluster.members if member is not leader]
        endpoints = [member.endpoint for member in (leader, *others)]
        with pytest.raises(EtcdError, match="cannot reach"), Etcd(endpoints, None) as stranger:
            stranger.get("a")

        with Etcd(endpoints, credentials, patience=15) as etcd:
            first = etcd.change({"t/a": b"1", "t/b/1": b"2", "u": b"3"}, unchanged={"t/a": 0})
            assert not etcd.change({"t/a": b"4"}, unchanged={"t/a": 0})
            assert etcd.change({"t/a": b"5"}, ["t/b/"], {"t/a": first})
            assert {key: e.value for key, e in etcd.read("t/").entries.items()} == {"t/a": b"5"}

            def waited(seconds):
                started = time.monotonic()
                etcd.wait("t/", revision, seconds)
                return time.monotonic() - started

            # An election ends a wait early, and a loaded machine may cause one.
            revision = etcd.read("t/").revision
            wait_until(lambda: waited(0.1) > 0.09, "a wait lasted")
            threading.Timer(0.05, etcd.change, [{"t/c": b""}]).start()
            assert waited(60) < 50
            wait_until(lambda: etcd.get("t/c"), "the change was made")

            with Lease(etcd, 30) as lease:
                etcd.change({"t/leased": b""}, lease=lease.id)
                assert etcd.renew(lease.id) == 30
            assert not etcd.get("t/leased")
            assert not etcd.renew(lease.id)

            leader.kill()
            assert etcd.change({"t/d": b"6"})

        others[0].kill()
        with Etcd(endpoints, credentials, patience=0.6) as etcd:

            def failure():
                with pytest.raises(EtcdError) as caught:
                    etcd.get("t/a")
                return str(caught.value)

            wait_until(lambda: f"{leader.endpoint} (connection refused" in failure(), "it said why")
        with Etcd(endpoints, credentials, patience=60) as etcd:
            assert etcd.read("t/", serializable=True).entries["t/a"].value == b"5"
