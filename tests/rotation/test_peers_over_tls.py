"""The exchange itself: real certificates and sockets on loopback, and boxes in memory."""

import select
import socket
from contextlib import ExitStack

import pytest

from testbed.box import wait_until
from tests.rotation.test_pins import OLD, subscribers
from tests.rotation.wire import END, SMALL_POOL, Wire
from tests.support.certificates import make_pki
from tests.support.site import Site
from wireveil.common.errors import InputError
from wireveil.config.load import load_config
from wireveil.config.peers import PeerAddress
from wireveil.lispp.module import Lispp
from wireveil.lispp.pin_stream import MAGIC
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role
from wireveil.pki.tls import Listener, connect
from wireveil.service.peers import Peers


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return make_pki(tmp_path_factory.mktemp("pki"), "--site east --site west --operator ops")


class Lab(ExitStack):
    def __init__(self, directory, pki):
        super().__init__()
        self._directory, self._pki, self.peers, self.stacks = directory, pki, {}, {}
        self.drained = []
        self.addresses = {name: self._reserve_address() for name in ("east", "west")}

    def _reserve_address(self):
        """It refuses connections until a box listens there, and no other test is given it."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return PeerAddress(*holder.getsockname())

    def configure(self, name, certificate=None, sites=None):
        other = {"east": "west", "west": "east"}[name]
        (self._directory / name).mkdir(exist_ok=True)
        top = (
            f'[peers]\ncertificate = "{certificate or self._pki / f"{name}.pem"}"\n'
            f'listen = "{self.addresses[name]}"\n'
            f'sites = {{ {sites or other} = "{self.addresses[other]}" }}\n'
        )
        return Site(self._directory / name).configure(SMALL_POOL, top=top)

    def start(self, name, wire=None, **options):
        site = self.configure(name, **options)
        wire, config = wire or Wire(site), load_config(site.config)
        self.peers[name] = peers = Peers(config, config.section(Lispp).peers)
        self.stacks[name] = self.enter_context(ExitStack())
        peers.start(wire.key_manager, self.stacks[name])
        return wire

    def stop(self, name):
        del self.peers[name]
        self.stacks.pop(name).close()

    def work(self):
        for peers in select.select(self.peers.values(), [], [], 0.01)[0]:
            peers.work()
            peers.tick(is_in_service=peers not in self.drained)

    def wait_for(self, condition, what):
        wait_until(lambda: self.work() or condition(), what)

    def wait_for_problem(self, name, text):
        def problem():
            return self.peers[name].status()["peers"][0]["problem"] or ""

        self.wait_for(lambda: text in problem(), f"{name} said {text!r}")
        assert not self.peers[name].status()["failover_safe"]

    def wait_until_safe(self):
        self.wait_for(
            lambda: all(peers.status()["failover_safe"] for peers in self.peers.values()), "safe"
        )


@pytest.fixture
def lab(tmp_path, pki, monkeypatch):
    # A slow handshake on a busy machine must not pass for a peer that is away.
    monkeypatch.setattr("wireveil.service.peers._REACH_SECONDS", 30)
    with Lab(tmp_path, pki) as lab:
        yield lab


def test_all_at_first_then_changes_and_again_after_an_absence(lab, caplog):
    east, ends = lab.start("east"), subscribers(20_000)
    outside = east.across(ends)
    lab.wait_for_problem("east", "cannot reach")
    assert not lab.peers["east"].is_starting
    west = lab.start("west")
    assert lab.peers["west"].is_starting
    lab.wait_for(lambda: not lab.peers["west"].is_starting, "west had the pins")
    assert west.pins["flows"] == len(ends)
    lab.wait_until_safe()

    ends, outside = [*ends, OLD], [*outside, west.out(OLD)]
    west.advance(END - 3)
    lab.wait_for(lambda: east.pins["flows"] == len(ends), "the change came")
    for box in (east, west):
        box.rotate(END)
        assert box.across(outside[-50:], 1) == ends[-50:]

    lab.drained.append(lab.peers["west"])
    lab.wait_for_problem("east", "west is drained")
    lab.wait_for(lambda: lab.peers["west"].status()["failover_safe"], "west could fail over")
    lab.stop("west")
    lab.wait_for_problem("east", "cannot reach")
    lab.start("west", west)
    lab.wait_until_safe()
    assert "a failover with west is not safe: cannot reach" in caplog.text


def test_the_few_pins_that_found_no_room_are_asked_for_until_they_do(lab, site):
    east, ends = lab.start("east"), subscribers(100)
    east.across(ends)
    west = lab.start("west", Wire(site.configure(SMALL_POOL, top="[pins]\nper_subscriber = 4\n")))
    lab.wait_for_problem("west", "west has no room")
    west.apply(site.configure(SMALL_POOL), END - 5)
    lab.wait_until_safe()
    assert west.pins["flows"] == len(ends)


def test_strangers_are_refused_by_name_and_change_nothing(lab, tmp_path):
    east = lab.start("east")
    east.out(OLD)
    stranger = make_pki(tmp_path, "--site west") / "west.pem"
    west = lab.start("west", certificate=stranger)
    lab.wait_for_problem("west", f"{lab.addresses['east']} is not certified by the authority")
    lab.stop("west")
    lab.stop("east")
    lab.start("east", east, sites="north")
    lab.start("west", west)
    lab.wait_for_problem("west", "east refuses site west, which is not in its peers.sites")
    lab.wait_for_problem("east", "is site west, not north")
    assert west.pins["flows"] == 0


def test_a_peer_that_is_silent_or_sends_nonsense_stalls_nothing(lab, pki):
    replies = [MAGIC.replace(b"1", b"2"), MAGIC + bytes(24)]
    west = Credentials(pki / "west.pem", Role.SITE)

    def serve(connection, _):
        connection.sendall(replies[0])

    lab.enter_context(Listener(lab.addresses["west"], west, [Role.SITE], serve))
    east = lab.start("east")
    outside = east.across(ends := subscribers(20_000))
    with connect(lab.addresses["east"], west, Role.SITE)[0]:  # It never reads.
        lab.wait_for_problem("east", "what west sends is of a later format")
        del replies[0]
        lab.wait_for_problem("east", "what west sends is damaged")
        east.rotate(END)
        assert east.across(ends[:50]) == outside[:50]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"sites": "east"}, "peers.sites: east is this box"),
        ({"certificate": "{pki}/ops.pem"}, "this is for operator ops"),
        ({"sites": '"a b"'}, "'a b' is not a name"),
    ],
)
def test_a_wrong_table_is_refused(lab, pki, options, problem):
    with pytest.raises(InputError, match=problem):
        lab.start("east", **{key: value.format(pki=pki) for key, value in options.items()})
