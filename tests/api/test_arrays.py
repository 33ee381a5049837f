"""Every row of an array has the answer that the command's own search gives it alone."""

import json
import random
from collections import Counter
from ipaddress import ip_address, ip_network
from itertools import product

import numpy as np
import pytest

from testbed.network import CLIENT, POOLS, SERVER
from tests.api.test_mapper import audited
from tests.rotation.asking import question
from tests.rotation.test_model import World
from tests.rotation.test_pins import OLD
from tests.rotation.wire import END, Wire, remote, text
from tests.support.site import NOW, NOW_TEXT, oracle
from wireveil.api import bulk, columns
from wireveil.common.endpoint import Endpoint
from wireveil.config.load import load_config
from wireveil.lispp import AmbiguousError, InputError, Mapper, WireveilError, WireveilWarning
from wireveil.lispp.archive.history import History, archives_of
from wireveil.lispp.reveal.candidates import find_candidates

pytestmark = pytest.mark.filterwarnings("ignore::wireveil.lispp.WireveilWarning")


def as_array(addresses):
    packed = [ip_address(address).packed for address in addresses]
    if len(packed[0]) == 4:
        return np.frombuffer(b"".join(packed), ">u4")
    return np.frombuffer(b"".join(packed), np.uint8).reshape(-1, 16)


def as_arrays(ends):
    return as_array([address for address, _ in ends]), np.array([port for _, port in ends])


def some_ends(family, count, ports=range(65536)):
    chance, pool = random.Random(1), ip_network(POOLS[family])
    last = min(pool.num_addresses - 2, 2**60)
    return [(str(pool[chance.randint(1, last)]), chance.choice(ports)) for _ in range(count)]


def compare(site, answers, questions, inbound=True):
    """Returns how many rows were of each kind."""
    config, kinds = load_config(site.config), Counter()
    findings = list(
        find_candidates(History(config, archives_of(config)), questions, inbound=inbound)
    )
    for row, found in enumerate(findings):
        try:
            ours = list(map(str, answers.candidates(row)))
        except WireveilError as error:
            ours = str(error).removeprefix(f"row {row}: ")
        assert ours == (found.error or [each.endpoint for each in found.candidates]), questions[row]
        assert answers.ok[row] == (len(found.candidates) == 1)
        assert answers.in_doubt[row] == bool(found.warnings)
        kinds["refused" if found.error else "ok" if answers.ok[row] else "ambiguous"] += 1
        kinds["in doubt"] += bool(found.warnings)
    assert set(answers.warnings) == {warning for found in findings for warning in found.warnings}
    return kinds


@pytest.fixture(autouse=True)
def _small_chunks(monkeypatch):
    monkeypatch.setattr(bulk, "_ROWS_AT_ONCE", 300)
    monkeypatch.setattr(columns, "_ROWS_IN_A_LINE", 300)


@pytest.mark.parametrize("cipher", ["ff3-1", "ff1"])
def test_arrays_map_as_ff3_and_libffx_say_with_no_row_in_python(site, family, cipher, monkeypatch):
    monkeypatch.delattr(bulk._Bulk, "_answer_each")
    mapper, inside = Mapper(site.configure(cipher=cipher).config), some_ends(family, 400)
    expected = as_arrays([*map(oracle(family, cipher=cipher).map, *zip(*inside, strict=True))])
    addresses, ports = mapper.map(*as_arrays(inside), at=NOW)
    assert (addresses.dtype, ports.dtype) == (np.uint32 if family == 4 else np.uint8, np.uint16)
    assert (addresses.tolist(), ports.tolist()) == (expected[0].tolist(), expected[1].tolist())
    back = mapper.reveal(addresses[::-2], ports[::-2], at=NOW)
    assert str(back).splitlines() == list(map(text, inside[::-2]))


def test_arrays_print_and_are_logged_as_the_commands_lines(site, family):
    ends = some_ends(family, 400)
    lines = "".join(f"{text(end)}\n" for end in ends)
    answers = Mapper(site.config).reveal(*as_arrays(ends), at=NOW, remote=remote(family), case="7")
    options = "--at", NOW_TEXT, "--remote", remote(family), "--case", "7"
    assert f"{answers}\n" == site.run("reveal", "-", *options, input=lines).stdout

    def requests(entry):
        rows = (dict(zip(entry["columns"], row, strict=True)) for row in entry["requests"])
        who = {key: entry[key] for key in ("format", "user", "sudo_user", "command", "case")}
        return [who | entry.get("shared", {}) | row for row in rows]

    first, second, theirs = map(requests, audited(site))
    assert first + second == theirs


@pytest.mark.parametrize("has_ports", [True, False])
def test_the_log_spells_every_address_as_the_command_does(site, family, has_ports):
    numbers = [0, 1, 9, 10, 99, 100, 255, 0xABC, 9999, 10000, 0xFFFF]
    chance = random.Random(1)
    if family == 4:
        addresses = [bytes(chance.choices(numbers[:7], k=4)) for _ in range(256)]
    else:
        patterns = product((0, 1), repeat=8)
        groups = ([each * chance.choice(numbers[1:]) for each in zeros] for zeros in patterns)
        addresses = [np.array(each, ">u2").tobytes() for each in groups]
    ends = [
        Endpoint(ip_address(a), chance.choice(numbers) if has_ports else None) for a in addresses
    ]
    seconds = [chance.choice([0, 7, 10**8 - 1, 10**8, NOW, 10**10 - 1]) for _ in ends]
    arrays = as_array(addresses), [end.port for end in ends] if has_ports else None
    Mapper(site.config).reveal(*arrays, at=seconds, remote=arrays)
    (entry,) = audited(site)
    assert (entry["columns"], list(entry["shared"])) == (
        ["endpoint", "remote", "time"],
        ["protocol", "tolerance"],
    )
    assert entry["requests"] == [[str(e), str(e), s] for e, s in zip(ends, seconds, strict=True)]


SETTINGS = [
    {},
    {"mapping": "paired"},
    {"mapping": "paired", "exempt": ["198.51.100.5:80/tcp", "198.51.100.6"]},
    {"mapping": "per-site"},
    {"mapping": "paper"},
    {"exempt": ["198.51.100.0/29:40000-50000/udp", "198.51.100.9"]},
    {"outside": "192.0.2.32/28"},
    {"bypass_remotes": [7000]},
    {"paired_remotes": [f"{SERVER[4]}:443/udp"]},
    {"bypass_remotes": [f"{SERVER[4]}:443/udp"]},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=json.dumps)
def test_every_kind_of_pool_and_of_question(site, settings):
    mapper = Mapper(
        site.configure({"prefix": "198.51.100.0/28", **settings}, "192.0.2.64/28").config
    )
    hosts = [f"198.51.100.{host}" for host in range(17)] + ["192.0.2.33", "192.0.2.65"]
    ends, kinds = list(product(hosts, (80, 40000, 60000))), Counter()
    addresses, ports = as_arrays(ends)
    for inbound, proto, far, has_ports in product(
        (True, False), (None, "udp", "icmp", "gre"), (None, SERVER[4], remote()), (True, False)
    ):
        proto = proto or (None if inbound else "tcp")
        ask = mapper.reveal if inbound else mapper.map
        answers = ask(addresses, ports if has_ports else None, at=NOW, proto=proto, remote=far)
        questions = [question(e if has_ports else e[0], NOW, far, 0, proto or "") for e in ends]
        kinds += compare(site, answers, questions, inbound)
    assert min(kinds["ok"], kinds["refused"]) > 0


def test_pins_doubt_and_damage_in_a_history_of_accidents(site):
    chance = random.Random(1)
    world, mapper, kinds = World(site, chance), Mapper(site.config), Counter()
    for accident in (world.stall, world.apply, world.restart, world.change, world.step_clock):
        world.run()
        accident()
    world.wire.kill()
    seen = chance.sample(world.sightings, 250)
    seconds = [each.second + chance.choice([0, 0, 0, 30, -1000, 4 * 10**9]) for each in seen]
    asked = as_arrays([each.outside for each in seen])
    remotes = SERVER[4], np.array([each.remote_port for each in seen])
    for tolerance, is_exact in product((0, 3), (True, False)):
        options = {"proto": "udp", "remote": remotes} if is_exact else {}
        questions = [
            question(
                s.outside,
                second,
                is_exact * remote(4, s.remote_port) or None,
                tolerance,
                "udp" * is_exact,
            )
            for s, second in zip(seen, seconds, strict=True)
        ]
        kinds += compare(
            site, mapper.reveal(*asked, at=seconds, tolerance=tolerance, **options), questions
        )
    assert min(kinds[kind] for kind in ("ok", "ambiguous", "in doubt")) > 50
    for log in world.archive.glob("*.pins"):
        log.write_bytes(log.read_bytes()[:-1])
    assert compare(site, mapper.reveal(*asked, at=seconds, tolerance=3), questions)["refused"] > 50


def test_an_unsettled_row_cannot_be_read_as_one_subscriber(site, family):
    wire, ends = Wire(site), [(CLIENT[family], 40000 + number) for number in range(3)]
    wire.out(ends[1])
    wire.rotate(END)
    wire.advance(END + 100)
    seen, mapper = as_arrays(wire.across(ends)), Mapper(site.config)
    answers = mapper.reveal(*seen, at=END + 50)
    assert (answers.ok.tolist(), answers.warnings) == ([True, False, True], ())
    for read in (tuple, lambda each: each.addresses, lambda each: each.ports):
        with pytest.raises(
            AmbiguousError, match="1 of 3 rows are not `ok`; row 1: there are several"
        ):
            read(answers)
    assert str(answers.candidates(1)[0]) == text(ends[1])
    assert answers.only_ok().ports.tolist() == [40000, 40002]
    exact = mapper.reveal(*seen, at=END + 50, proto="tcp", remote=remote(family))
    assert exact.ports.tolist() == [40000, 40001, 40002]
    with pytest.warns(WireveilWarning, match="does not know"):
        assert mapper.reveal(*seen, at=[END + 50, END + 50, END + 999]).in_doubt.tolist() == [
            0,
            0,
            1,
        ]
    with pytest.raises(InputError, match=r"row 0: 192\.0\.2\.1 is in no pool"):
        tuple(mapper.map("192.0.2.1", [80]))


def test_an_ipv4_mapped_row_is_read_as_ipv4(site):
    addresses, _ = Mapper(site.config).map(as_array([f"::ffff:{OLD[0]}", CLIENT[6]]), 40000, at=NOW)
    four, six = (oracle(family).map(CLIENT[family], 40000)[0] for family in (4, 6))
    assert addresses.tolist() == as_array([f"::ffff:{four}", six]).tolist()


def test_no_rows(site):
    addresses, ports = Mapper(site.config).reveal(np.zeros((0, 16), np.uint8), [], at=[])
    assert (addresses.shape, ports.shape) == ((0, 16), (0,))


TWO = as_array([CLIENT[4]] * 2)


@pytest.mark.parametrize(
    ("addresses", "ports", "options", "kind", "complaint"),
    [
        (TWO.astype(float), 80, {}, TypeError, "addresses has the dtype float64"),
        (np.array([CLIENT[4]]), 80, {}, TypeError, r"dtype <U12.* integers of shape \(n,\)"),
        (TWO.astype(np.int32), 80, {}, ValueError, r"addresses\[0\] is -\d+, but must be from 0"),
        (np.array([1, 1 << 32]), 80, {}, ValueError, r"addresses\[1\] is 4294967296"),
        (np.zeros((2, 2), np.uint64), 80, {}, ValueError, r"shape \(2, 2\).*\(n, 16\)"),
        (np.full((2, 16), 256), 80, {}, ValueError, r"addresses\[0, 0\] is 256"),
        (np.ma.array(TWO, mask=[0, 1]), 80, {}, TypeError, "masked"),
        (TWO, [80], {}, ValueError, r"ports has the shape \(1,\), but there are 2 rows"),
        (TWO, np.ones((2, 1), int), {}, ValueError, r"ports has the shape \(2, 1\)"),
        (TWO, [80, 65536], {}, ValueError, r"ports\[1\] is 65536"),
        (TWO, -1, {}, ValueError, "ports is -1"),
        (TWO, [True, False], {}, TypeError, "ports has the dtype bool"),
        (TWO, [80, [80]], {}, ValueError, "ports"),
        (
            TWO,
            80,
            {"at": np.array([NOW] * 2, "datetime64[s]")},
            TypeError,
            "at has the dtype datetime64",
        ),
        (TWO, 80, {"at": [NOW, NOW * 1000]}, ValueError, r"at\[1\] is"),
        (TWO, 80, {"remote": TWO[:1]}, ValueError, "remote addresses has 1 rows"),
        (TWO, 80, {"remote": (SERVER[6], [1, 2])}, ValueError, "another family"),
    ],
)
def test_a_bad_array_names_its_cause(site, addresses, ports, options, kind, complaint):
    with pytest.raises(kind, match=complaint):
        Mapper(site.config).reveal(addresses, ports, **{"at": NOW} | options)
    assert not (site.directory / "wireveil.audit.jsonl").exists()
