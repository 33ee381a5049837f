"""Refusals, bad versions, and failures at each step of a push."""

import math
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from aetcd import rpc
from msgspec.structs import replace

from testbed.box import wait_until
from testbed.etcd import Cluster
from tests.fleet.sites import POOL, Fleet
from tests.support.certificates import make_pki
from tests.support.needs import need_tools
from wireveil.common import limits
from wireveil.common.errors import InputError, WireveilError
from wireveil.config.load import load_config, load_for_look_ups, load_own
from wireveil.config.prefixes import PrefixSet
from wireveil.config.values import parse_network
from wireveil.config.versions import Blob, Edits
from wireveil.fleet import records, votes
from wireveil.fleet.drafts import read_draft
from wireveil.fleet.publisher import Options, Publisher
from wireveil.fleet.records import CURRENT, LIVE, PROPOSAL, SITES, VOTES, Site, Vote
from wireveil.fleet.store import Store
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role

PAIRED = 'mapping = "paired"'


def before_commit(monkeypatch, event):
    """Once, when every site has staged the next version."""

    def commit(*arguments, **options):
        monkeypatch.setattr(Publisher, "_commit", usual)
        event(arguments[0])
        usual(*arguments, **options)

    usual = Publisher._commit
    monkeypatch.setattr(Publisher, "_commit", commit)


def test_if_one_site_refuses_none_switches(fleet, hurried):
    fleet.start("west").config.with_name("k.key").write_text("00" * 16)
    fleet.start("east")
    with pytest.raises(InputError, match=r"no site switches:\n  east: .*key_file: .*k\.key"):
        fleet.push('key_file = "k.key"\ncipher = "ff1"')
    north = fleet.start("north", skew=-300, device="nfp:0")
    skewed = r"\n  north: its clock is \d+ s behind this host's"
    with pytest.raises(InputError, match=skewed):
        fleet.push(PAIRED)
    with pytest.raises(InputError, match=skewed):  # A card is asked about a list too.
        fleet.run("list", "add", "out", "198.51.100.20")
    assert any("s ahead of north's" in line for line in fleet.survey()["problems"])
    north.close()

    with fleet.sites["east"].paused(), pytest.raises(WireveilError, match=r"east.* did not stage"):
        fleet.push(PAIRED, "--timeout", "0.2")
    fleet.wait("west", "east", version=1, scheduled=None, standing="current")
    assert fleet.store.current().newest.number == 1


def test_a_bad_file_is_refused_before_any_site_is_asked(fleet, hurried, monkeypatch):
    for more, words in (
        ("ciper = 1", "did you mean cipher"),
        (f'[[pool]]\nprefix = "{POOL}"', "overlap"),
        ('key_file = "k"\ntweak = "00112233445566"', "tweak: it is secret"),
    ):
        with pytest.raises(InputError, match=words):
            fleet.push(more)
    with pytest.raises(InputError, match="a site's own file"):
        fleet.run("fleet", "push", fleet.desk)
    fleet.file().write_text(fleet.file().read_text(), "utf-16")
    assert "nothing is published" in fleet.run("fleet", "push", fleet.folder / "fleet.toml")
    fleet.settings = fleet.settings.replace("[keys]", '[keys]\nseed_file = "x"  # It is 1234.')
    assert "since each site has its own: keys.seed_file" in fleet.push(PAIRED)
    settings = fleet.store.download(fleet.store.current().newest.settings)
    assert b"paired" in settings
    assert b"seed" not in settings
    assert b"It is" not in settings
    monkeypatch.setattr(limits, "FLEET_VERSION", limits.FLEET_VERSION._replace(most=100))
    with pytest.raises(InputError, match="the limit for a fleet's version"):
        fleet.push()


def test_a_sites_own_file_is_checked(fleet):
    with pytest.raises(InputError, match="no version of the fleet yet; fetch it with"):
        load_config(fleet.desk)
    assert load_for_look_ups(fleet.desk).pools == ()
    assert "version 1" in fleet.run("fleet", "pull")
    own = fleet.desk.read_text()
    for text, words in (
        (f'{own}\n[keys]\nrotate = "1h"', "keys.rotate: with .fleet., this comes from the fleet"),
        ('[fleet]\nendpoints = ["192.0.2.1"]', "not on loopback, so add certificate"),
        ("[fleet]\nendpoints = []", "name the members of etcd"),
        (own.replace(fleet.name, "other"), "is not of the fleet other"),
    ):
        fleet.desk.write_text(text)
        with pytest.raises(InputError, match=words):
            load_config(fleet.desk)
    fleet.desk.write_text(own)
    next(fleet.desk.with_suffix(".fleet").glob("?" * 64)).write_text("damage")
    with pytest.raises(InputError, match="missing or damaged"):
        load_config(fleet.desk)
    fleet.run("fleet", "pull")
    assert str(load_config(fleet.desk).pools[0].prefix) == POOL


def test_a_bad_version_in_etcd_changes_nothing_and_is_named(fleet, hurried, monkeypatch):
    west, store = fleet.start("west", 'drain = "behind"'), fleet.store
    first, operator = store.current().newest, store.credentials
    gone = Credentials(fleet.pki / "gone.pem", Role.OPERATOR)
    make_pki(fleet.pki.parent, "--revoke gone")
    stranger = Credentials(make_pki(fleet.folder, "--operator ops") / "ops.pem", Role.OPERATOR)

    def sealed(number=2, signer=operator, name=fleet.name, proposes=False, **changes):
        version = replace(first, number=number, push=number, **changes)
        return records.seal(name, [version], signer, proposes=proposes)

    def with_settings(number, **tables):
        store.upload(content := msgspec.json.encode(tables))
        return sealed(number, settings=Blob.of(content), lists={})

    def put(content, words, standing):
        store.change({CURRENT: content})
        fleet.wait_for_problem("west", words)
        fleet.wait(version=1, standing=standing)
        assert bool(west.drain) == (standing == "behind")

    # Anyone who reaches etcd could write these, so they must not drain a site either.
    for content, words in (
        (b"\xff", "nobody has signed it"),
        (sealed(signer=Credentials(fleet.pki / "east.pem", Role.SITE)), "site east, not of an op"),
        (sealed(signer=stranger), "not certified by the authority"),
        (sealed(signer=gone), "operator gone is revoked"),
        (sealed().replace(b'"at":', b'"at":1'), "it has changed since"),
        (sealed(name="other"), "it is for the fleet other"),
        (sealed(proposes=True), "not signed for this purpose"),
    ):
        put(content, words, "current")
    assert sum("not signed for this purpose" in line for line in fleet.survey()["problems"]) == 2
    with pytest.raises(InputError, match="etcd's version is refused"):
        fleet.run("list", "add", "out", "198.51.100.20")

    with monkeypatch.context() as newer:
        newer.setattr(records, "FORMAT", 2)
        content = sealed()
    put(content, "it is from a newer release", "behind")
    with pytest.raises(InputError, match="newer release"):
        fleet.push(PAIRED)
    for content, words in (
        (sealed(settings=Blob("0" * 64, 1 << 30)), "the limit for a configuration"),
        (sealed(settings=Blob("0" * 64, 10)), "missing or damaged in etcd"),
        (with_settings(2, pool=[{"prefix": POOL, "novel": 1}]), "novel: there is no such key"),
        (with_settings(3, keys={"seed_file": "x"}), "keys.seed_file, which only a site itself"),
        (with_settings(4, list=[{"name": "a", "file": "x"}]), "lacks the prefixes of the list a"),
        (with_settings(5), "would pass every address unchanged"),
    ):
        put(content, words, "behind")
    west = fleet.start("west")
    fleet.wait(version=1, standing="behind")

    assert "version 6 is in force" in fleet.push(PAIRED)
    fleet.wait(standing="current", problem=None)
    assert not west.drain


def test_only_a_site_itself_can_vote_report_or_say_that_it_left(fleet, hurried, monkeypatch):
    pki = make_pki(fleet.pki.parent, "--site south --operator former")
    fleet.start("south")
    store = fleet.store
    ((box, report),) = store.reports().items()

    def holder(name):
        return Store(fleet.name, store.etcd, Credentials(pki / f"{name}.pem", *Role))

    def refuse_for_south(_, proposal, *more):
        vote = Vote(proposal, report.time, "forged")
        store.change(holder("east").signed(f"{VOTES}south/other", vote))
        return gather(store, proposal, *more)

    gather, forged = votes.gather, replace(report, newest=99)
    monkeypatch.setattr(votes, "gather", refuse_for_south)
    for puts in (
        holder("east").signed(f"{LIVE}south/east", forged),
        store.signed(f"{LIVE}south/operator", forged),
        {f"{LIVE}south/unsigned": msgspec.json.encode(forged)},
        {f"{LIVE}south/copied": store.get(LIVE + box).value},
        holder("east").signed(f"{SITES}south", Site(left=1)),
        store.signed(f"{SITES}../elsewhere", Site()),
    ):
        store.change(puts)
    assert "version 2 is in force at 1 site" in fleet.push(PAIRED)
    assert [row["state"] for row in fleet.survey()["sites"]].count("unproven") == 4
    assert store.sites() == {"south": Site()}

    # A site that has left stays so once it is revoked. A revoked operator's word is void.
    holder("south").put_site("south", Site(left=1))
    holder("former").put_site("east", Site(left=1))
    assert store.sites()["east"].left
    make_pki(pki.parent, "--revoke south --revoke former")
    assert holder("ops").sites() == {"east": Site(), "south": Site(left=1)}
    assert not holder("ops").reports()
    make_pki(pki.parent, "--site south")
    wait_until(lambda: holder("ops").reports(), "it signed with its new certificate")


def test_a_site_whose_lease_ended_is_live_again_as_soon_as_it_is_back(fleet, monkeypatch):
    monkeypatch.setattr("wireveil.fleet.follower._POLL_SECONDS", 3600)
    monkeypatch.setattr("wireveil.fleet.store.LEASE_SECONDS", 3600)
    fleet.start("west")
    (entry,) = fleet.store.read(LIVE).entries.values()
    fleet.cables["west"].cut()
    wait_until(lambda: "cannot reach" in (fleet.state("west")["etcd_problem"] or ""), "it knew")
    fleet.store.etcd.revoke(entry.lease)
    fleet.cables["west"].is_cut = False
    wait_until(fleet.store.reports, "it was live")


def test_a_site_that_is_cut_off_after_staging_says_so_and_catches_up(fleet, hurried, monkeypatch):
    fleet.start("west")
    east = fleet.start("east", 'drain = "in-doubt"')
    fleet.start("north").close()
    wait_until(lambda: len(fleet.store.reports()) == 2, "north had gone")
    before_commit(monkeypatch, lambda _: fleet.cables["east"].cut())
    monkeypatch.setattr("wireveil.fleet.votes._CONFIRM_SECONDS", 0.2)
    with pytest.raises(
        WireveilError, match=r"published, but not every site has it:\n(.*\n)?  east"
    ):
        fleet.push(PAIRED)
    fleet.wait("west", version=2, standing="current")
    fleet.wait("east", version=1, standing="in doubt")
    assert "staged version 2" in east.drain["fleet"]
    east = fleet.start("east")
    fleet.wait("east", version=1, standing="in doubt")
    assert east.drain

    fleet.cables["east"].is_cut = False
    fleet.start("north")
    fleet.wait(version=2, standing="current", problem=None)
    assert not east.drain
    wait_until(lambda: len(fleet.store.reports()) == 3, "all were live")
    assert fleet.survey()["problems"] == []


def test_a_site_that_missed_a_version_joins_the_next_switch_if_that_is_sooner(fleet):
    fleet.settings = fleet.settings.replace("learn_ms = 200", "learn_ms = 60000")
    fleet.push()
    fleet.start("west").membership.member._started = -math.inf  # It has long had flows.
    known, now = fleet.store.current().newest, int(time.time())
    missed, coming = (
        replace(known, number=number, at=at, learns=True)
        for number, at in ((3, now - 5), (4, now + 60))
    )
    record = records.seal(fleet.name, [missed, coming], fleet.store.credentials, proposes=False)
    fleet.store.change({CURRENT: record})
    fleet.wait(version=2, scheduled=4, standing="behind")


def test_a_pusher_that_is_lost_or_overtaken_publishes_nothing(fleet, hurried, monkeypatch):
    fleet.start("west")

    def lose_lease(publisher):
        """As etcd does to one that has died, or has stalled for as long."""
        assert fleet.store.get(PROPOSAL)
        fleet.store.etcd.revoke(publisher._lease)
        assert not fleet.store.get(PROPOSAL)

    before_commit(monkeypatch, lose_lease)
    with pytest.raises(WireveilError, match="no site switches"):
        fleet.push(PAIRED)
    assert fleet.survey()["problems"] == []
    fleet.wait(version=1, scheduled=None, standing="current")

    # A second push, and a change of a list, arrive while the first is staged; and a site restarts.
    others, waiting, usual = [], threading.Semaphore(0), fleet.store.try_lock
    monkeypatch.setattr(fleet.store, "try_lock", lambda *a: waiting.release() or usual(*a))

    def interfere(_):
        second, third = (Publisher(fleet.store, load_own(fleet.desk), len, len) for _ in range(2))
        draft, _ = read_draft(fleet.file('cipher = "ff1"'))
        others.append(threads.submit(second.push, draft, Options()))
        waiting.acquire()
        added = PrefixSet.of([parse_network("198.51.100.20")])
        others.append(threads.submit(third.edit, "out", Edits(added)))
        fleet.start("west")

    before_commit(monkeypatch, interfere)
    with ThreadPoolExecutor() as threads:
        fleet.push(PAIRED, "--no-wait")
    with pytest.raises(WireveilError, match="version 2 was pushed meanwhile"):
        others[0].result()
    assert others[1].result().version.number == 3
    fleet.wait(version=3)
    config = fleet.sites["west"].key_manager.keyring.config
    assert (config.pools[0].mapping, len(config.lists["out"])) == ("paired", 2)


def test_sites_outlive_etcd_and_put_back_what_a_restore_lost(tmp_path, hurried):
    """On loopback, with no certificates."""
    need_tools("etcd")
    with Cluster(tmp_path) as cluster, Fleet(tmp_path, cluster, None) as fleet:
        (member,), store = cluster.members, fleet.store

        def restore():
            member.kill()
            shutil.rmtree(member.data)
            shutil.copytree(tmp_path / "backup", member.data)
            cluster.start()
            wait_until(answers, "etcd answered")

        def answers():
            try:
                return store.read("")
            except WireveilError:
                return None

        fleet.push()
        member.kill()  # A copy of files that are being written might be torn.
        shutil.copytree(member.data, tmp_path / "backup")
        restore()
        fleet.start("west")
        fleet.cables["west"].cut()
        fleet.run("list", "add", "out", "198.51.100.20")
        fleet.run("list", "add", "out", "198.51.100.22")
        compaction = rpc.CompactionRequest(revision=store.read("").revision, physical=True)
        store.etcd._members[0].kv.Compact(compaction)
        fleet.cables["west"].is_cut = False
        fleet.wait(version=3)

        member.kill()
        west = fleet.start("west", waits=False)
        wait_until(lambda: "cannot reach etcd" in fleet.state("west")["etcd_problem"], "it knew")
        fleet.wait(version=3, standing="current")
        assert "own copy" in fleet.run("list", "show", config=west.config)
        restore()
        wait_until(lambda: store.current().newest.number == 3, "it was put back")
        assert fleet.run("list", "show", "out").count("\n") == 3

        # This time, something is published on the old state before the site is back.
        fleet.cables["west"].cut()
        restore()
        fleet.push(PAIRED)
        fleet.cables["west"].is_cut = False
        fleet.wait_for_problem("west", "version 2 does not follow 3")
        wait_until(store.reports, "it was live")
        assert "version 4 is in force" in fleet.push(PAIRED)
