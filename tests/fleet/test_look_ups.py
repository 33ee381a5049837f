"""`reveal` and `fleet collect` across three sites, whose archives in-memory boxes wrote."""

import csv
import json
import random
import shutil
import socket
import threading
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from testbed.box import wait_until
from tests.rotation import asking
from tests.rotation.wire import DAY, END, SMALL_POOL, Wire, remote, text
from tests.support.certificates import make_pki
from tests.support.etcd import etcd  # noqa: F401
from tests.support.site import SEED, Site
from wireveil.cli.main import wireveil
from wireveil.common import limits
from wireveil.common.errors import WireveilError
from wireveil.common.socket_address import SocketAddress
from wireveil.common.times import format_time
from wireveil.config.load import load_config, load_own
from wireveil.fleet import records
from wireveil.fleet.lookups import asking as fleet_asking
from wireveil.fleet.lookups import protocol, server
from wireveil.fleet.lookups.protocol import Collect, End, Findings, Piece, Reveal
from wireveil.fleet.store import open_store
from wireveil.lispp import IncompleteError, Mapper, WireveilWarning
from wireveil.lispp.archive.audit import Asker
from wireveil.lispp.archive.copying import pieces_of, update_copy
from wireveil.lispp.archive.directory import Archive
from wireveil.lispp.archive.history import History, archives_of
from wireveil.lispp.reveal.candidates import find_candidates
from wireveil.lispp.reveal.merging import Merger, find_at_site
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role
from wireveil.pki.tls import Listener

SITES = ("east", "north", "west")
ANY_PORT = SocketAddress("127.0.0.1", 0)
OLD, NEW = ("198.51.100.7", 40000), ("198.51.100.8", 50000)
LATER = END + 100


def new_site(folder):
    folder.mkdir()
    return Site(folder)


def archive_of(site):
    return Archive(site.directory / "wireveil.archive")


def audited(site):
    path = site.directory / "wireveil.audit.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


class Fleet(ExitStack):
    """OLD is pinned at west alone, across a rotation. NEW began after it."""

    def __init__(self, folder, endpoint):
        super().__init__()
        options = "".join(f"--site {name} " for name in SITES) + "--operator ops --lookup desk"
        self.pki, self.desk = make_pki(folder, options), new_site(folder / "desk")
        (self.desk.directory / "wireveil.seed").unlink()
        self.desk.config.write_text(
            f'[fleet]\nendpoints = ["{endpoint}"]\nname = "{folder.name}"\n'
            'lookup = "../pki/desk.pem"\noperator = "../pki/ops.pem"\n'
        )
        self.store = self.enter_context(open_store(load_own(self.desk.config)))
        self.sites = {name: new_site(folder / name) for name in SITES}
        self.wires = {name: Wire(site, name=name) for name, site in self.sites.items()}
        self.old = text(self.wires["west"].out(OLD))
        self.servers = {}
        for name, wire in self.wires.items():
            wire.rotate(END)
            wire.advance(LATER + 10)
            self.serve(name, server.LookUpServer, lambda w=wire: w.key_manager.keyring.config)
        self.new = text(self.wires["east"].out(NEW))

    def credentials(self, name):
        return Credentials(self.pki / f"{name}.pem", *Role)

    def serve(self, name, kind, *arguments):
        self.servers[name] = self.enter_context(kind(ANY_PORT, self.credentials(name), *arguments))
        self.store.put_site(name, records.Site(str(self.servers[name].address)))

    def pretend(self, name, *frames):
        """The site gives these bytes to any request."""

        def answer(connection, _peer):
            with connection.makefile("rb") as stream:
                protocol.read_frame(stream)
            connection.sendall(b"".join(frames))

        self.serve(name, Listener, list(Role), answer)

    def run(self, *arguments, config=None, **options):
        """In this process. An error's status and text are given as the command would give them."""
        words = [*map(str, arguments), "-c", str(config or self.desk.config)]
        done = CliRunner().invoke(wireveil, words, **options)
        if isinstance(done.exception, WireveilError):
            return done.exception.exit_status, done.stdout, f"{done.stderr}{done.exception}"
        assert isinstance(done.exception, SystemExit | None), done.exc_info
        return done.exit_code, done.stdout, done.stderr

    def reveal(self, endpoint, *more, at=LATER, **options):
        exact = "--at", format_time(at), "--proto", "tcp", "--remote", remote()
        return self.run("reveal", endpoint, *exact, *more, **options)


@pytest.fixture
def fleet(tmp_path, etcd):  # noqa: F811
    with Fleet(tmp_path, etcd.endpoints[0]) as fleet:
        yield fleet


def test_a_desk_without_a_seed_finds_a_flow_that_one_site_pinned_and_both_ends_log_it(fleet):
    status, output, _ = fleet.reveal(fleet.old, "--json", "--case", "4711")
    first, second = map(json.loads, output.splitlines())
    assert (status, first["inside"], first["rule"]) == (3, text(OLD), "pinned")
    assert (first["site"], first["unanswered"], first["warnings"]) == ("west", [], [])
    assert [second["inside"]] == asking.reveal(fleet.sites["east"], fleet.old, LATER, remote())

    (ours,) = audited(fleet.desk)
    assert (ours["certificate"], ours["sites"]) == ("lookup desk", list(SITES))
    assert ours["requests"] == [[fleet.old, "tcp", remote(), format_time(LATER), 0]]
    for site in fleet.sites.values():
        (theirs,) = audited(site)
        shared = ("certificate", "command", "user", "case", "columns", "requests")
        assert [theirs[key] for key in shared] == [ours[key] for key in shared]
        assert (theirs["from"], theirs["case"]) == ("127.0.0.1", "4711")


def test_python_asks_every_site_too(fleet):
    mapper, exact = Mapper(fleet.desk.config), {"at": LATER, "proto": "tcp", "remote": remote()}
    assert f"{mapper.reveal(fleet.old, **exact)}\n" == fleet.reveal(fleet.old)[1]
    address, port = fleet.new.split(":")
    assert str(mapper.reveal(address, [int(port)], **exact).ports) == f"[{NEW[1]}]"
    assert audited(fleet.desk)[-1]["requests"] == [[fleet.new]]
    fleet.servers["west"].close()
    with pytest.warns(WireveilWarning, match="west did not answer"):
        answers = mapper.reveal(address, [int(port)], **exact)
    with pytest.raises(IncompleteError, match="without an answer from west"):
        tuple(answers)


def test_a_site_that_is_silent_makes_every_answer_incomplete(fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(fleet_asking, "MOST_QUESTIONS", 2)
    fleet.servers["west"].close()
    (fleet.sites["north"].directory / "wireveil.audit.jsonl").mkdir()
    rows = [fleet.old, "nonsense", fleet.new, "192.0.2.1:80"]
    (path := tmp_path / "asked.csv").write_text(
        "endpoint,time\n" + "".join(f"{row},{LATER}\n" for row in rows)
    )
    status, output, said = fleet.run("reveal", "--csv", path)
    answers = list(csv.DictReader(output.splitlines()))
    assert [row["status"] for row in answers] == ["incomplete", "refused"] * 2
    assert (status, said.splitlines()[-1]) == (2, "0 ok, 0 ambiguous, 2 refused, 2 incomplete")
    assert answers[0]["subscriber"] != text(OLD)  # What doubt is there to prevent.
    assert answers[2]["subscriber"] == text(NEW)
    for row in (answers[0], *answers[2:]):
        assert "WARNING: site west did not answer: cannot reach 127.0.0.1" in row["reason"]
        assert "WARNING: site north did not answer: cannot write the audit log" in row["reason"]

    fleet.servers["east"].close()
    fleet.servers["north"].close()
    status, output, said = fleet.reveal(fleet.new)
    assert (status, output, said.count("did not answer")) == (1, "", 3)


def test_a_site_that_left_counts_for_its_own_time(fleet):
    fleet.store.put_site("west", records.Site(None, left=LATER))
    fleet.store.put_site("north", records.Site(None, left=END))
    assert fleet.reveal(fleet.new, at=LATER + 1) == (0, text(NEW) + "\n", "")
    status, _, said = fleet.reveal(fleet.new, "--tolerance", "1s", at=LATER + 1)
    assert status == 4
    assert f"site west did not answer: it left the fleet at {format_time(LATER)}" in said
    assert "north" not in said


def test_no_bad_reply_passes_for_an_answer(fleet, monkeypatch):
    monkeypatch.setattr(limits, "SITE_WORK", limits.SITE_WORK._replace(most=0))
    question = asking.question(fleet.new, LATER)
    (found,) = find_at_site(load_config(fleet.sites["east"].config), [question])
    one, end = protocol.encode(Findings([found])), protocol.encode(End())
    fleet.pretend("east", one, end)
    fleet.pretend("north", one, end)
    for frames, cause in (
        ([one], "it hung up"),
        ([one[:-1]], "it hung up"),
        ([end], "its reply is malformed"),
        ([one, one, end], "its reply is malformed"),
        ([protocol.framed(b"\xc1")], "its reply is malformed"),
        ([b"\xff" * 4], "the limit for a message"),
        ([protocol.framed(b"")] * 2, "the limit for a site's work"),
        ([one, protocol.encode(End("no\x1b[2J"))], "no?[2J"),
    ):
        fleet.pretend("west", *frames)
        status, _, said = fleet.reveal(fleet.new)
        assert (status, "site west did not answer" in said, cause in said) == (4, True, True), said

    fleet.store.put_site("west", records.Site(str(fleet.servers["east"].address)))
    assert "is site east, not west" in fleet.reveal(fleet.new)[2]
    monkeypatch.setattr(limits, "SITE_SILENCE", limits.SITE_SILENCE._replace(most=1))
    with socket.create_server(("127.0.0.1", 0)) as mute:
        fleet.store.put_site("west", records.Site(f"127.0.0.1:{mute.getsockname()[1]}"))
        assert "it does not answer" in fleet.reveal(fleet.new)[2]


def test_a_site_answers_only_what_the_role_allows(fleet):
    def refusal(holder, request):
        address, credentials = fleet.servers["west"].address, fleet.credentials(holder)
        with pytest.raises(WireveilError) as caught:
            list(protocol.replies("west", address, credentials, request))
        return str(caught.value)

    asker, question = Asker.here(), asking.question(fleet.old, LATER)
    assert "that of site east, not of a lookup" in refusal("east", Reveal(asker, [question]))
    assert "not for operator ops" in refusal("ops", Reveal(asker, [question]))
    assert "not for lookup desk" in refusal("desk", Collect(asker, {}))
    assert "another release" in refusal("desk", Reveal(asker, [question], format=2))
    question.address = b"short"
    assert "malformed" in refusal("desk", Reveal(asker, [question]))
    assert audited(fleet.sites["west"]) == []


def test_a_busy_site_says_that_it_is_still_working(fleet, monkeypatch):
    monkeypatch.setattr(server, "HEARTBEAT_SECONDS", 0.01)
    west, sizes = fleet.servers["west"], []

    def read_frame(stream, read=protocol.read_frame):
        sizes.append(len(body := read(stream)))
        return body

    monkeypatch.setattr(protocol, "read_frame", read_frame)
    request = Reveal(Asker.here(), [asking.question(fleet.old, LATER)])
    replies = protocol.replies("west", west.address, fleet.credentials("desk"), request)
    with west._turns, west._turns:
        (asker := threading.Thread(target=list, args=(replies,))).start()
        wait_until(lambda: len(sizes) > 2, "it had sent heartbeats")
        assert (any(sizes), audited(fleet.sites["west"])) == (False, [])
    asker.join()
    assert len(list(filter(None, sizes))) == 2


def test_without_etcd_the_sites_are_remembered_or_named(fleet):
    found = find_at_site(
        load_config(fleet.sites["east"].config), [asking.question(fleet.new, LATER)]
    )
    for name in SITES:
        fleet.pretend(name, protocol.encode(Findings(found)), protocol.encode(End()))
    answer = text(NEW) + "\n"
    assert fleet.reveal(fleet.new) == (0, answer, "")
    fleet.servers["west"].close()
    fleet.store.change({}, [records.SITES + "west"])
    assert fleet.reveal(fleet.new)[0] == 4
    fleet.pretend("west", protocol.encode(Findings(found)), protocol.encode(End()))
    assert fleet.reveal(fleet.new)[0] == 0

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lines = fleet.desk.config.read_text().splitlines()
        lines[1] = f'endpoints = ["127.0.0.1:{closed.getsockname()[1]}"]'
        fleet.desk.config.write_text("\n".join(lines))
        memory = fleet.desk.directory / "wireveil.sites.json"
        memory.write_text(json.dumps(json.loads(memory.read_text()) | {"read_at": LATER + 1}))
        assert fleet.reveal(fleet.new) == (0, answer, "")
        doubt = f"a site that joined after {format_time(LATER + 1)} may be missing: cannot reach"
        assert doubt in fleet.reveal(fleet.new, "--tolerance", "1s")[2]

        memory.write_text("{")
        status, _, said = fleet.reveal(fleet.new)
        assert (status, "is damaged" in said, "--site NAME=ADDRESS" in said) == (1, True, True)
        status, output, said = fleet.reveal(
            fleet.new, f"--site=east={fleet.servers['east'].address}"
        )
        assert (status, output, "a site that joined may be missing" in said) == (0, answer, True)


def test_collected_archives_answer_alike_and_a_missing_one_is_doubt(fleet):
    folder = fleet.desk.directory / "archives"
    fleet.servers["west"].close()
    status, _, said = fleet.run("fleet", "collect", folder)
    assert (status, "not collected: west" in said) == (1, True)
    fleet.desk.write_key("wireveil.seed", SEED)
    assert "archives/west is missing or empty" in fleet.reveal(fleet.old, "--archive", folder)[2]

    fleet.serve("west", server.LookUpServer, lambda: load_config(fleet.sites["west"].config))
    assert fleet.run("fleet", "collect", folder)[0] == 0
    status, output, said = fleet.reveal(fleet.old, "--archive", folder)
    assert (status, output.split()[0], "warning" in said) == (3, text(OLD), False)
    assert [(line["command"], line["certificate"]) for line in audited(fleet.sites["west"])] == [
        ("fleet collect", "operator ops")
    ]
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}

    for name in SITES:
        fleet.pretend(name, protocol.encode(Piece("../west.toml", b"")), protocol.encode(End()))
    assert "which is no file of an archive" in fleet.run("fleet", "collect", folder)[2]
    assert sorted(path.name for path in folder.iterdir()) == list(SITES)


def files(archive):
    return {
        path.name: path.read_bytes()
        for path in archive.directory.iterdir()
        if path.suffix != ".flows"
    }


def test_a_copy_follows_its_archive_and_never_loses_what_only_it_has(site, tmp_path):
    original, copy, sent = archive_of(site), Archive(tmp_path / "copy"), []
    copy.directory.mkdir()

    def update():
        def fetch(sizes):
            sent[:] = pieces_of(original, sizes)
            return sent

        return update_copy(copy, fetch)

    wire = Wire(site)
    wire.out(OLD)
    wire.rotate(END)
    assert (update(), files(copy)) == (None, files(original))
    assert update() is None
    assert {name.rpartition(".")[2] for name, _ in sent} == {"head", "jsonl"}

    (pins,) = copy.directory.glob("*.pins")
    wire.apply(site.configure(cipher="ff1"), END + 3 * DAY)
    wire.key_manager.close()
    assert (update(), files(copy), pins.exists()) == (None, files(original), True)
    original.destroy(lambda all: {r for r in all.records if getattr(r, "pins", "") == pins.name})
    assert (update(), files(copy), pins.exists()) == (None, files(original), False)

    before = files(copy)
    original.journal.write_bytes(original.journal.read_bytes().replace(b"soft", b"sift"))
    with pytest.raises(WireveilError, match="is damaged"):
        update()
    shutil.rmtree(original.directory)
    with pytest.raises(WireveilError, match="is missing or empty"):
        update()
    assert files(copy) == before
    Wire(site, END + 4 * DAY).key_manager.close()
    assert (files(Archive(update())), files(copy)) == (before, files(original))


def merged(sites, questions):
    merger = Merger(len(questions))
    for site in sites:
        merger.add(site.directory.name, find_at_site(load_config(site.config), questions))
    return list(merger.findings())


def endpoints(finding):
    return {candidate.endpoint for candidate in finding.candidates}


@pytest.mark.parametrize("seed", range(2))
def test_sites_that_answer_apart_find_what_their_archives_do_together(tmp_path, seed):
    """Each starts, stops and changes at times of its own, around a rotation."""
    chance, sightings = random.Random(seed), []
    sites = [new_site(tmp_path / name).configure(SMALL_POOL) for name in SITES]
    ends = [(f"198.51.100.{chance.randint(1, 14)}", chance.randrange(2000, 2040)) for _ in range(8)]
    for site in sites:
        times = sorted(chance.sample(range(END - 300, END + 300, 10), 6))
        for start, change, stop in (times[:3], times[3:]):
            wire = Wire(site, start, site.directory.name)
            for second in range(start, stop):
                wire.advance(second + 0.5)
                if second == change:
                    cipher = chance.choice(["ff1", "ff3-1"])
                    wire.apply(site.configure(SMALL_POOL, cipher=cipher), second + 0.5)
                if second % 10 == 5:
                    sightings.append((end := chance.choice(ends), wire.out(end), second))
            wire.key_manager.close()
    truths, questions = [], []
    for inside, outside, second in sightings:
        slack, far = chance.choice([0, 0, 30]), chance.choice([None, remote()])
        truths += [text(inside), None]
        for asked in (second + chance.randint(-slack, slack), chance.randint(END - 400, END + 400)):
            questions.append(asking.question(outside, asked, far, slack))

    config = load_config(sites[0].config)
    history = History(config, archives_of(config, [archive_of(site).directory for site in sites]))
    together = find_candidates(history, questions, inbound=True)
    for truth, ours, theirs in zip(truths, merged(sites, questions), together, strict=True):
        assert truth is None or truth in endpoints(ours)
        assert bool(ours.warnings) >= bool(theirs.warnings)
        if not theirs.has_guess:  # A guess goes by the configuration of whoever makes it.
            assert endpoints(ours) >= endpoints(theirs)
        if truth and ours.warnings == {} and len(endpoints(theirs)) == 1:
            assert endpoints(ours) == endpoints(theirs)


def test_a_site_that_missed_a_new_pool_showed_real_addresses(tmp_path):
    east, west = new_site(tmp_path / "east"), new_site(tmp_path / "west").configure("192.0.2.0/24")
    wires = [Wire(site, END + 10, site.directory.name) for site in (east, west)]
    assert wires[1].out(OLD) == OLD
    for wire in wires:
        wire.advance(LATER + 10)
    (found,) = merged([east, west], [asking.question(OLD, LATER)])
    assert [(each.site, each.endpoint == text(OLD)) for each in found.candidates] == [
        ("east", False),
        ("west", True),
    ]


def test_one_sites_damage_refuses_the_answer(fleet):
    for path in archive_of(fleet.sites["west"]).directory.glob("*.pins"):
        path.unlink()
    (found,) = merged(fleet.sites.values(), [asking.question(fleet.old, LATER)])
    assert (found.candidates, found.is_damage) == ([], True)
    assert found.error.startswith("site west: ")
