"""A real etcd for tests. Import the fixture, and keep to a prefix of your own."""

import pytest

from testbed.etcd import Cluster
from tests.support.needs import need_tools


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    """One member on loopback, without TLS."""
    need_tools("etcd")
    with Cluster(tmp_path_factory.mktemp("etcd")) as cluster:
        yield cluster
