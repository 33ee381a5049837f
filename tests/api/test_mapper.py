"""`Mapper` for one endpoint and for packets, against the commands and other people's ciphers."""

import doctest
import json
import os
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from ipaddress import ip_address
from zoneinfo import ZoneInfo

import pytest
from scapy.layers.inet import TCP, UDP
from scapy.packet import Raw
from scapy.utils import rdpcap, wrpcap

from testbed.network import CLIENT
from tests.rotation.test_pins import OLD, today
from tests.rotation.wire import DAY, END, Wire, remote, text
from tests.support.needs import ROOT
from tests.support.site import ETHER, NOW, NOW_TEXT, ip, oracle
from wireveil.common.times import format_time
from wireveil.lispp import AmbiguousError, InputError, Mapper, WireveilError, WireveilWarning

THEN = datetime(2026, 3, 1, 14, 5, tzinfo=UTC)
PAGE = (ROOT / "docs/research/python.md").read_text()

pytestmark = pytest.mark.filterwarnings("ignore:the archive .* is missing")


def audited(site):
    return list(map(json.loads, (site.directory / "wireveil.audit.jsonl").read_text().splitlines()))


@pytest.mark.parametrize("cipher", ["ff3-1", "ff1"])
def test_one_endpoint_maps_as_ff3_and_libffx_say(site, family, cipher):
    mapper, inside = Mapper(site.configure(cipher=cipher).config), (CLIENT[family], 40000)
    outside = oracle(family, cipher=cipher).map(*inside)
    seen = mapper.map(text(inside), at=THEN)
    assert (str(seen), seen.address, seen.port) == (
        text(outside),
        ip_address(outside[0]),
        outside[1],
    )
    east = THEN.astimezone(timezone(timedelta(hours=13)))
    for at in (THEN, east, NOW_TEXT, NOW, NOW + 0.9):
        assert str(mapper.reveal(seen.address, seen.port, at=at)) == text(inside)


def test_reveal_answers_and_logs_as_the_command_does(site):
    mapper, wire = Mapper(site.config), Wire(site)
    pinned = text(wire.out(OLD))
    wire.rotate(END)
    wire.advance(END + 100)
    command = "reveal", pinned, "--at", format_time(END + 50), "--case", "4711"
    answer = mapper.reveal(pinned, at=END + 50, case="4711")
    assert f"{answer}\n" == site.run(*command, status=3).stdout
    assert answer.records == list(
        map(json.loads, site.run(*command, "--json", status=3).stdout.splitlines())
    )
    assert (answer.ok, str(answer.candidates[0]), len(answer.candidates)) == (False, text(OLD), 2)
    for part in ("endpoint", "address", "port"):
        with pytest.raises(AmbiguousError, match="several candidates"):
            getattr(answer, part)
    ours, theirs, _ = (entry | {"time": None} for entry in audited(site))
    assert ours == theirs
    exact = mapper.reveal(pinned, at=END + 50, proto="tcp", remote=remote())
    assert str(exact.endpoint) == text(OLD)
    assert (
        len(
            mapper.reveal(
                text(today(OLD, 1)), at=END + 9, tolerance=timedelta(seconds=9.1)
            ).candidates
        )
        == 2
    )


def test_doubt_is_a_warning_in_the_commands_words(site):
    Wire(site, NOW).kill()
    with pytest.warns(WireveilWarning, match="does not know") as caught:
        answer = Mapper(site.config).reveal(text(today(OLD)), at=NOW + 100)
    said = site.run("reveal", text(today(OLD)), "--at", NOW + 100, "-c", site.config).stderr
    assert [f"warning: {warning}" for warning in answer.warnings] == said.splitlines()
    assert caught[0].filename == __file__


def test_without_an_audit_log_or_a_time_there_is_no_answer(site):
    mapper = Mapper(site.config)
    for asked in ([text(OLD)], [OLD[0], [OLD[1]]]):
        with pytest.raises(InputError, match="keys rotate, so say when"):
            mapper.reveal(*asked)
    site.configure(keys={"audit_log": "no/such/log"})
    for asked in ([text(OLD)], [OLD[0], [OLD[1]]]):
        with pytest.raises(WireveilError, match="cannot write the audit log"):
            mapper.reveal(*asked, at=NOW)


def test_a_mapper_follows_its_files(site):
    mapper = Mapper(site.config)
    assert str(mapper.map(text(OLD), at=NOW)) == text(today(OLD))
    site.configure(cipher="ff1")
    assert str(mapper.map(text(OLD), at=NOW)) == text(today(OLD, cipher="ff1"))
    (site.directory / "wireveil.seed").unlink()
    with pytest.raises(InputError, match="seed"):
        mapper.map(text(OLD), at=NOW)


def test_threads_and_forked_children_keep_their_own_keys(site):
    mapper, expected = Mapper(site.config), [text(today(OLD, day)) for day in range(4)]

    def on_day(day):
        return str(mapper.map(text(OLD), at=NOW + day * DAY))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(on_day, [*range(4)] * 25)) == expected * 25
    assert on_day(0) == expected[0]
    if not (child := os.fork()):
        try:
            on_day(1)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert on_day(0) == expected[0]


@pytest.mark.parametrize(
    ("options", "kind", "complaint"),
    [
        ({"at": datetime(2026, 3, 1, 14, 5)}, ValueError, "has no time zone"),
        ({"at": "2026-03-01 14:05"}, ValueError, "has no time zone"),
        (
            {"at": datetime(2026, 10, 25, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"))},
            ValueError,
            "clocks changed",
        ),
        ({"at": date(2026, 3, 1)}, TypeError, "of type date"),
        ({"at": NOW * 1000}, ValueError, "not a time in Unix seconds"),
        ({"at": float("nan")}, ValueError, "not a time in Unix seconds"),
        ({"tolerance": -1}, ValueError, "tolerance"),
        ({"proto": "quic"}, ValueError, "not one of tcp"),
        ({"remote": "example.com"}, ValueError, "remote: .* not an endpoint"),
    ],
)
def test_a_bad_option_names_its_cause(site, options, kind, complaint):
    with pytest.raises(kind, match=complaint):
        Mapper(site.config).reveal(text(OLD), **{"at": NOW} | options)


@pytest.mark.parametrize(
    ("asked", "kind", "complaint"),
    [
        (["192.0.2.1:80"], InputError, "in no pool"),
        ([OLD[0]], InputError, "depends on the port"),
        ([text(OLD), 80], ValueError, "has a port already"),
        ([OLD[0], 65536], ValueError, "from 0 to 65535"),
        ([OLD[0], 80.0], TypeError, "must be an integer"),
        ([3325256711, 80], TypeError, "of type int"),
    ],
)
def test_a_bad_endpoint_names_its_cause(site, asked, kind, complaint):
    with pytest.raises(kind, match=complaint):
        Mapper(site.config).map(*asked)


def test_fewer_aes_rounds_are_never_silent(site):
    with pytest.raises(InputError, match=r"3 rounds of AES protect nobody.* insecure=True"):
        Mapper(site.config, aes_rounds=3)
    weak = Mapper(site.config, aes_rounds=3, insecure=True).map(text(OLD), at=NOW)
    assert str(weak) != text(today(OLD))
    warning = "warning: 3 rounds of AES protect nobody; if that is meant, add --insecure"
    for command, output in (
        (("map", text(OLD), "--at", NOW), f"{weak}\n"),
        (("reveal", weak, "--at", NOW), f"{text(OLD)}\n"),
        (("rewrite", "--direction=out", ROOT / "docs/inside.pcap", "out.pcap"), ""),
    ):
        done = site.run(*command, "--aes-rounds=3")
        assert (done.stdout, done.stderr.splitlines()[0]) == (output, warning)
        assert "rounds" not in site.run(*command, "--aes-rounds=3", "--insecure").stderr


def test_packets_leave_as_the_command_writes_them(site):
    mapper = Mapper(site.configure(unlink=["ip-id"]).config)
    packets = [ETHER / ip(family) / kind(sport=40000) for family in (4, 6) for kind in (TCP, UDP)]
    packets.insert(1, ETHER / ip(4, proto=253))
    for day, packet in enumerate(packets):
        packet.time = NOW + day * DAY + 0.25
    before = list(map(bytes, packets))
    wrpcap(str(site.directory / "in.pcap"), packets)
    site.run("rewrite", "--direction=out", "in.pcap", "out.pcap")
    with pytest.warns(WireveilWarning, match="dropped: 1 protocol"):
        left = mapper.rewrite(packets, "out")
    expected = rdpcap(str(site.directory / "out.pcap"))
    assert [(bytes(p), p.time) for p in left] == [(bytes(p), p.time) for p in expected]
    assert (len(left), list(map(bytes, packets))) == (4, before)


def test_bare_ip_of_both_families_goes_out_and_back(site):
    mapper = Mapper(site.config)
    for packet in (packets := [ip(family) / UDP(sport=40000, dport=443) for family in (4, 6)]):
        packet.time = NOW
    replies = []
    for family, packet in zip((4, 6), mapper.rewrite(packets, "auto"), strict=True):
        assert (packet.src, packet.sport) == oracle(family).map(CLIENT[family], 40000)
        replies.append(ip(family, packet.dst, packet.src) / UDP(sport=443, dport=packet.sport))
        replies[-1].time = NOW
    back = [(packet.dst, packet.dport) for packet in mapper.rewrite(replies, "in")]
    assert back == [(CLIENT[4], 40000), (CLIENT[6], 40000)]
    assert not mapper.rewrite([], "out")


@pytest.mark.parametrize(
    ("packets", "direction", "complaint"),
    [
        ([b"\x45"], "out", r"packets\[0\] is of type bytes"),
        ([TCP() / Raw(b"x")], "out", "begins with TCP"),
        ([ETHER / ip(4), ip(4)], "out", r"packets\[1\] begins with IP"),
        ([ip(4)], "up", "direction"),
    ],
)
def test_bad_packets_name_their_cause(site, packets, direction, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        Mapper(site.config).rewrite(packets, direction)


def test_the_manuals_sessions(site, monkeypatch):
    monkeypatch.chdir(site.directory)
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", PAGE, re.S))
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "", "", 0))
    assert results.attempted
    assert not results.failed


def test_the_manuals_example_plots_a_figure(site, monkeypatch):
    monkeypatch.chdir(site.directory)
    (example,), names = re.findall(r"```python\n(.*?)```", PAGE, re.S), {}
    with warnings.catch_warnings(action="error", category=WireveilWarning):
        exec(example, names)
    (points,) = names["plt"].gca().lines
    names["plt"].close()
    assert len(set(points.get_xdata())) > 240
    assert (site.directory / "scatter.png").read_bytes().startswith(b"\x89PNG")


def test_one_endpoint_needs_neither_numpy_nor_scapy(site):
    script = (
        "import sys, wireveil.cli.lookup, wireveil.cli.rewrite, wireveil.cli.fpe\n"
        "assert 'wireveil.api.mapper' not in sys.modules\n"
        f"wireveil.lispp.Mapper().map({text(OLD)!r})\n"
        "wireveil.fpe.IntegerCipher('ff1', bytes(16), length=9).encrypt_many([1])\n"
        "assert not {'numpy', 'scapy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=site.directory, check=True)
