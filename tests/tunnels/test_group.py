"""Several controllers, on a real etcd with mutual TLS."""

import asyncio
import json
import signal
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from finsy.proto import U128, p4r, rpc_code

from testbed.box import WIREVEIL, wait_until
from testbed.etcd import Cluster
from testbed.tunnels import (
    NODES,
    Controller,
    controller_config,
    site,
    start_both_nodes,
    write_profile,
)
from tests.support.needs import need_tools
from tests.tunnels.nodes import IdleNode, certs, command
from tests.tunnels.test_p4runtime import Client
from tests.tunnels.test_site_to_site import inbound_sas, talk
from tests.tunnels.traffic import Wiretap, talk_through_renewals
from wireveil.common.errors import InputError, WireveilError
from wireveil.esp.control.controller.election import Election, Keys
from wireveil.esp.control.controller.etcd_store import EtcdStore
from wireveil.esp.control.controller.node_link import NodeLink
from wireveil.esp.control.controller.term import TERM_SHIFT, DeposedError
from wireveil.esp.control.profile_text import ProfileText
from wireveil.esp.control_config import NodeAddress
from wireveil.esp.records import OutboundSa, Policy
from wireveil.etcd.client import Etcd
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role

KEYS = Keys("wireveil-tunnels")
WEST, EAST = site("west", networks=["10.1.0.0/24"]), site("east", networks=["10.2.0.0/24"])


@pytest.fixture
def folder(folder):
    need_tools("etcd")
    certs(folder, "--controller", "spare", "--controller", "third", "--etcd", "etcd1")
    return folder


@pytest.fixture
def cluster(folder):
    with Cluster(folder / "etcd", pki=folder / "pki") as cluster:
        yield cluster


def credentials(folder, name):
    return Credentials(folder / f"pki/{name}.pem", *Role)


@pytest.fixture
def etcd(cluster, folder):
    with Etcd(cluster.endpoints, credentials(folder, "third")) as etcd:
        yield etcd


def tunnel(config, *arguments):
    return command("tunnel", "-c", config, *arguments)


def leader_among(controllers):
    try:
        wait_until(lambda: any(map(Controller.leads, controllers)), "one was elected")
    except TimeoutError:
        pytest.fail("\n".join(controller.log for controller in controllers))
    (leader,) = filter(Controller.leads, controllers)
    return leader


def test_no_packet_is_lost_as_the_leader_is_killed_during_renewals(sites, folder):
    certs(folder, "--etcd", "etcd2", "--etcd", "etcd3")
    members = [(sites.wire, "127.0.0.1")] * 3
    with (
        ThreadPoolExecutor() as threads,
        Cluster(folder / "etcd", pki=folder / "pki", hosts=members) as cluster,
    ):
        starting = threads.submit(start_both_nodes, sites.wire, folder)
        etcd = list(map(str, cluster.endpoints))
        standing = list(
            threads.map(
                lambda name: Controller(sites.wire, folder, name=name, etcd=etcd),
                ("main", "spare"),
            )
        )
        write_profile(folder / "tunnels/link.toml", site("west"), site("east"), soft_limit=20)
        sites.wire.run(WIREVEIL, "tunnel", "import", "-c", standing[0].config)
        nodes, leader = starting.result(), leader_among(standing)
        leader.wait_for("link")
        wiretap, conversation = Wiretap(sites.internet, "west"), talk(sites)

        talk_through_renewals(conversation, wiretap, 10)
        leader.process.kill()
        standing.remove(leader)
        # The traffic goes on meanwhile, and renewals can only be the next leader's.
        talk_through_renewals(conversation, wiretap, 10)
        assert leader_among(standing).tunnels()["link"]["renewals"] >= 14

        conversation.assert_nothing_lost()
        assert not wiretap.read().clear
        wait_until(lambda: [inbound_sas(node) for node in nodes] == [1, 1], "old SAs were deleted")
        for node in nodes:
            assert not node.status()["dropped"].keys() - {"no-policy"}
        assert "Traceback" not in standing[0].log


def test_a_lone_controller_s_tunnels_pass_to_a_group_and_back(folder, west, east, cluster, etcd):
    east.journal = journal = west.journal
    nodes, endpoints = {"west": west.address, "east": east.address}, [str(cluster.endpoints[0])]
    write_profile(folder / "tunnels/link.toml", WEST, EAST, protocol="tcp")
    write_profile(
        folder / "tunnels/office.toml", {"host": "alice", "addresses": ["10.9.0.2"]}, WEST
    )
    with ExitStack() as stack, ThreadPoolExecutor() as threads:

        def start(name, **settings):
            controller = Controller(None, folder, nodes=nodes, name=name, **settings)
            stack.callback(controller.stop)
            return controller

        starting = threads.map(lambda name: start(name, etcd=endpoints), ("spare", "third"))
        lone, group = start("main"), list(starting)
        lone.wait_for("link")
        wait_until(lambda: west.tables.count(Policy) == 2, "the host's traffic was guarded")
        wait_until(lambda: all("tunnel import" in each.log for each in group), "they said why")
        assert lone.stop() == 0
        before = len(journal)
        assert "imported 2 profiles" in tunnel(group[0].config, "import").stderr
        leader = leader_among(group)
        leader.wait_for("link")
        (standby,) = set(group) - {leader}
        wait_until(lambda: "stands by" in standby.log, "the other knew who leads")
        assert len(journal) == before

        with pytest.raises(WireveilError, match=f"and controller {leader.config.stem} on .* leads"):
            tunnel(standby.config, "remove", "link")
        agent = "agent", "--list", "--certificate", folder / "pki/alice.pem"
        both = "--controller", lone.address, "--controller", leader.address
        assert command(*agent, *both).stdout.startswith("office: 10.1.0.0/24")
        added = write_profile(folder / "new/added.toml", WEST, EAST, protocol="udp")
        assert tunnel(leader.config, "add", added).stdout == "added: up\n"
        tunnel(leader.config, "remove", "office")
        write_profile(added, WEST, EAST, protocol="icmp")
        tunnel(standby.config, "import", "--replace", added.parent)
        wait_until(
            lambda: {1, 6} == {getattr(e, "protocol", 6) for e in west.entries()}, "it changed"
        )

        # A leader that the nodes would refuse makes way, and its seal is not needed.
        certs(folder, "--revoke", leader.config.stem)
        assert leader.process.wait(30) != 0
        assert "is revoked" in leader.log
        leader_among([standby]).wait_for("added")
        assert list(standby.tunnels()) == ["added", "link"]
        tunnel(standby.config, "export", folder / "copy")
        assert (folder / "copy/added.toml").read_text() == added.read_text()
        assert standby.stop() == 0
        start("main", profiles="copy").wait_for("added")
        assert not any("Traceback" in each.log for each in group)

    keys = [entry.key for *_, entry in journal if any(getattr(entry, "key", b""))]
    stored = b"".join(path.read_bytes()[: 1 << 20] for path in folder.glob("etcd/*/member/*/*"))
    assert keys
    assert b"10.2.0.0/24" in stored
    assert not any(key in stored or key.hex().encode() in stored for key in keys)


def test_a_paused_leader_that_wakes_up_writes_nothing(folder, west, east, cluster, etcd):
    """The hardest case: by its own clock it still has its lease, as after a virtual machine's
    pause. Its successor has bid at both nodes and is away, and then one of them has restarted."""
    east.journal = journal = west.journal
    write_profile(folder / "tunnels/link.toml", WEST, EAST, renew_every="1s")
    nodes, endpoints = {"west": west.address, "east": east.address}, [str(cluster.endpoints[0])]
    tunnel(controller_config(folder, nodes, etcd=endpoints), "import")
    with ExitStack() as stack:
        old = Controller(None, folder, nodes=nodes, etcd=endpoints)
        stack.callback(old.stop)
        leader_among([old]).wait_for("link")
        old.process.send_signal(signal.SIGSTOP)
        stack.callback(old.process.send_signal, signal.SIGCONT)
        etcd.revoke(etcd.get(KEYS.leader).lease)
        election = Election(etcd, KEYS, credentials(folder, "third").identity)
        term = stack.enter_context(closing(election.campaign()))
        for node in west, east:
            with Client(node, folder, folder / "pki/third.pem") as successor:
                assert successor.bid(term.number << TERM_SHIFT) == rpc_code.OK
        east.close()
        stack.enter_context(IdleNode(folder, "east", journal, east.address))
        journal.clear()
        revision = etcd.read(KEYS.all).revision

        old.process.send_signal(signal.SIGCONT)
        wait_until(lambda: "stands by, and controller third" in old.log, "it knew")
        assert (journal, etcd.read(KEYS.all).revision) == ([], revision)
        # It leads again only when it is elected.
        term.close()
        wait_until(lambda: any(isinstance(e, OutboundSa) for *_, e in journal), "it renewed")
        assert f"leads in term {term.number + 1}" in old.log


def test_a_node_s_link_is_fenced_without_any_help_from_the_clock(folder, west, etcd):
    """No task is watching the election here, so the link has only its own checks."""
    own = credentials(folder, "main")
    election = Election(etcd, KEYS, own.identity)

    async def outcome(term):
        changed = asyncio.Event()
        address = NodeAddress.parse(west.address)
        link = NodeLink("west", address, own, lambda _: changed.set(), lambda *_: None, term)
        task = asyncio.create_task(link.run())
        await asyncio.wait_for(changed.wait(), 30)
        task.cancel()
        await asyncio.wait([task])
        return link.problem

    def deposed_term():
        term = election.campaign()
        etcd.change(deletes=[KEYS.leader])
        return closing(term)

    def highest():
        with Client(west, folder, folder / "pki/third.pem") as reader:
            reader._requests.put(p4r.StreamMessageRequest(arbitration={"device_id": 1}))
            return U128.decode(next(reader.stream).arbitration.election_id)

    with deposed_term() as term:
        assert asyncio.run(outcome(term)) == str(DeposedError())
    with Client(west, folder, folder / "pki/third.pem") as successor:
        assert successor.bid(90 << TERM_SHIFT) == rpc_code.OK
    with deposed_term() as term:
        assert asyncio.run(outcome(term)) == str(DeposedError())
    assert highest() == 90 << TERM_SHIFT
    # As after etcd was restored from a backup: a true leader catches up, and so does the next.
    with closing(election.campaign()) as term:
        assert asyncio.run(outcome(term)) == ""
    with closing(election.campaign()) as term:
        assert term.number == 91


def test_etcd_takes_only_whole_valid_changes_from_a_controller_that_may(folder, etcd):
    def open_store(name="main", nodes=NODES):
        return EtcdStore(etcd, KEYS, credentials(folder, name), nodes, insecure=False)

    def text(name, port, suffix=".toml"):
        path = write_profile(
            folder / "profile.toml", WEST | {"ports": [port]}, EAST, protocol="tcp"
        )
        content = path.read_text()
        return ProfileText(
            name + suffix, json.dumps(tomllib.loads(content)) if suffix == ".json" else content
        )

    store, standby = open_store(), open_store("spare")
    many = [text(f"t{port}", port) for port in range(1, 131)]
    with pytest.raises(InputError, match=r"twin\.toml: at west, the same traffic"):
        store.add([*many, text("twin", 130)], may_be_first=True)
    with pytest.raises(InputError, match="has no profiles"):
        store.add(many)
    store.add(many, may_be_first=True)
    earlier = {key: entry.value for key, entry in etcd.read(KEYS.all).entries.items()}
    standby.reload()
    store.remove([f"t{port}" for port in range(3, 131)])
    with pytest.raises(InputError, match="there is another tunnel t1"):
        store.add([text("t1", 7)])
    store.add([text("heir", 1), text("t1", 3, ".json")], replace=True)
    standby.reload()
    assert standby.profiles == store.profiles
    assert [*map(KEYS.profiles.__add__, ("heir.toml", "t1.json", "t2.toml"))] == list(
        etcd.read(KEYS.profiles).entries
    )
    with pytest.raises(InputError, match=r"profiles/heir\.toml: there is no node east"):
        open_store(nodes=["west"]).reload()

    with closing(Election(etcd, KEYS, credentials(folder, "main").identity).campaign()) as term:
        store.lead(term)
        revision = etcd.change(deletes=[KEYS.leader])
        with pytest.raises(DeposedError):
            store.remove(["t2"])
        assert etcd.read(KEYS.all).revision == revision

    # Whoever can reach etcd can write there, and must not decide who gets a tunnel.
    standby.reload()
    good, seal = standby.profiles.copy(), etcd.get(KEYS.seal).value
    forged = ProfileText(KEYS.profiles + "forged.toml", text("forged", 9).text)
    by_host = credentials(folder, "alice").sign(
        standby._sealed(99, standby.texts | {"forged": forged})
    )
    etcd.change({forged.path: forged.text.encode()})
    for changes, complaint in [
        ([{KEYS.seal: seal}], "controller main did not sign this"),
        ([{KEYS.seal: b"99\n" + by_host}], "that of host alice, not of a controller"),
        ([{KEYS.seal: b"\xff"}], "the seal is missing or damaged"),
        ([None], "the seal is missing or damaged"),
        ([{key: value} for key, value in earlier.items()], "older than ones seen before"),
    ]:
        for puts in changes:
            etcd.change(puts or {}, [] if puts else [KEYS.all])
        with pytest.raises(InputError, match=complaint):
            standby.reload()
        assert standby.profiles == good
