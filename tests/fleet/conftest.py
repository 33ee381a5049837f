import pytest

from tests.fleet.sites import Fleet, secure_etcd  # noqa: F401
from wireveil.etcd import client, lease
from wireveil.fleet import follower, publisher, survey, votes
from wireveil.fleet.lookups import roster
from wireveil.lispp import moves
from wireveil.service import fleet_member


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A loaded machine must not pass for a site, or an etcd, that does not answer."""
    monkeypatch.setattr(votes, "_CONFIRM_SECONDS", 60)
    monkeypatch.setattr(roster, "_PATIENCE_SECONDS", 60)
    monkeypatch.setattr(lease, "_REVOKE_SECONDS", 60)


@pytest.fixture
def fleet(tmp_path, secure_etcd):  # noqa: F811
    """It has one version, and no site yet."""
    with Fleet(tmp_path, *secure_etcd) as made:
        made.push()
        yield made


@pytest.fixture
def hurried(monkeypatch):
    """Shorter waits. A site that is then too slow catches up, and no test minds."""
    for module, name, value in (
        (publisher, "_LEAD_SECONDS", 0),
        (publisher, "JOIN_SECONDS", -1),
        (publisher, "_PAST_SECONDS", 0),
        (follower, "_POLL_SECONDS", 0.3),
        (survey, "_SETTLE_SECONDS", 0.1),
        (moves, "_SAMPLES", 200),
        (follower, "REST_SECONDS", 0.1),
        (follower, "_RETRY_SECONDS", 0.05),
        (follower, "_HEARTBEAT_SECONDS", 0.1),
        (fleet_member, "_SILENT_SECONDS", 0.3),
        (follower, "_UNSETTLED_SECONDS", 0.3),
        (fleet_member, "_RETRY_SECONDS", 0.2),
    ):
        monkeypatch.setattr(module, name, value)
    options = dict(client._OPTIONS) | {"grpc.max_reconnect_backoff_ms": 100}
    monkeypatch.setattr(client, "_OPTIONS", [*options.items()])
