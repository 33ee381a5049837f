"""CSVs of requests, as people save them."""

import csv
import io
import json
import random
import time
from functools import partial

import pytest

from testbed.network import CLIENT
from tests.rotation.test_pins import OLD, today
from tests.rotation.wire import END, Wire, remote, text
from tests.support.site import NOW, NOW_TEXT
from wireveil.common.errors import InputError
from wireveil.common.times import format_time, parse_time
from wireveil.config.load import load_config
from wireveil.lispp.archive.audit import AuditLog
from wireveil.lispp.archive.history import History, archives_of
from wireveil.lispp.lookup import Question
from wireveil.lispp.reveal.candidates import find_candidates
from wireveil.lispp.reveal.table import Table

IP, PORT = today(OLD)
CLEAN = f"time,ip,port,note\n{NOW_TEXT},{IP},{PORT},Zoë\n"
# Under this, an answer shows which second was read.
NEW_KEYS_EACH_SECOND = '[keys]\nrotate = "1s"\n[[pool]]\nprefix = "198.51.100.0/24"\n'


def answers(site, content, zone=""):
    config, output = load_config(site.config), io.StringIO(newline="")
    source = io.BufferedReader(
        io.BytesIO(content.encode() if isinstance(content, str) else content)
    )
    find = partial(find_candidates, History(config, archives_of(config)), inbound=True)
    Table(find, AuditLog(config, "reveal"), Question(b"", None), print).answer(source, output, zone)
    return list(csv.DictReader(io.StringIO(output.getvalue(), newline="")))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").encode("cp1252"),
        "Requests, March\nFrom:;Abuse admin_server\n\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\n,,,\n" + CLEAN.replace("\n", ",,\n") + ",,,,,\n \n",
        CLEAN.replace(",", " , ").replace(" , note", ",note"),
        f'"Src Port","Source IP","Timestamp (UTC)",note\n{PORT}.0,"{IP}",2026-03-01 14:05:00,Zoë',
        f"Date,Time,TZ,Endpoint,Proto,note\n2026/03/01,15:05:00,Europe/Rome,{IP}:{PORT},6,Zoë",
    ],
)
def test_every_way_of_saving_gives_the_same_answer(site, content):
    (row,) = answers(site, content)
    assert (row["status"], row["subscriber"], row["note"].strip()) == ("ok", text(OLD), "Zoë")


def test_a_file_without_a_header(site):
    assert answers(site, f"{IP}:{PORT},{NOW_TEXT}\n")[0]["subscriber"] == text(OLD)


WITH_A_ZONE = [
    "2026-03-01T14:05:00.999z",
    "2026-03-01t15:05:00,5+01",
    "20260301T150500+0100",
    "20260301 140500Z",
    "2026-W09-7T14:05Z",
    "2026-03-01_14:05:00Z",
    "2026-03-01-14:05:00Z",
    "2026-03-01T14-00:05",
    "2026-03-01 15:05:00 +01:00",
    "2026-03-01 9:05:00 -05:00",
    "2026-03-01 09:05:00 \N{MINUS SIGN}05:00",
    "2026-03-01 14:05:00 UTC",
    "2026-03-01 09:05:00 GMT-5",
    "2026-03-01 15:05:00 UTC +1",
    "2026-03-01 19:35:00 utc+5:30",
    "2026-03-01 10:35:00 -03:30",
    "2026-03-01 15:05 Europe/Berlin",
    "2026-03-01T15:05:00+01:00[Europe/Berlin]",
    "2026-03-01 15:05:00.123456789 +0100 CET",
    "2026-03-01 11:05:00 -0300 -03",
    "2026/03/01-14:05:00Z",
    "Sun, 01 Mar 2026 14:05:00 GMT (Greenwich Mean Time)",
    "[01/Mar/2026:15:05:00 +0100]",
    "Sun, 01 Mar 2026 14:05:00 GMT",
    "Sun, 01 Mar 2026 09:05:00 -0500 (EST)",
    "Sun, 01 Mar 2026 15:05:00 GMT+0100 (CET)",
    "Sun Mar 01 2026 15:05:00 GMT+0100 (Central European Standard Time)",
    "01 Mar 2026 15:05:00 (UTC+1)",
    "Sun Mar  1 14:05:00 UTC 2026",
    "Sun Mar 1 15:05:00 2026 +0100",
    "2026-03-01 02:05:00 PM UTC",
    "March 1st, 2026 at 2:05\N{NARROW NO-BREAK SPACE}p.m. UTC",
    "2 Mar 2026 12:05 AM +10:00",
    "1772373900",
    "1772373900.5",
    "1772373900123",
]


@pytest.fixture
def _far_from_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("_far_from_utc")
@pytest.mark.parametrize("written", WITH_A_ZONE)
def test_times_as_logs_have_them(written):
    assert parse_time(written) == parse_time(written, "Asia/Tokyo") == NOW


@pytest.mark.parametrize("day", ["13/03/2026", "03/13/2026", "13.3.2026", "2026.03.13"])
def test_a_date_in_numbers_that_has_one_reading(day):
    assert parse_time(f"{day} 14:05", "UTC") == NOW + 12 * 86400


@pytest.mark.usefixtures("_far_from_utc")
@pytest.mark.parametrize(
    ("written", "fix"),
    [
        ("01/03/2026 14:05:00 UTC", "another order"),
        ("1.3.2026 14:05:00", "another order"),
        ("01-Mar-26 14:05:00", "another order"),
        ("Mar  1 14:05:00", "lacks a part"),
        ("March 2026 14:05:00", "lacks a part"),
        ("Sunday 14:05:00", "lacks a part"),
        ("Mon, 01 Mar 2026 14:05:00 GMT", "is a Sunday"),
        ("30 Feb 2026 14:05:00", "not a date"),
        ("2026-03-01 14:05:00 CST", "not a sure time zone"),
        ("Sun Mar  1 14:05:00 CST 2026", "not a sure time zone"),
        ("1 Mar 2026 09:05:00 Eastern Time", "not a sure time zone"),
        ("1 Jul 2026 09:05:00 GMT Standard Time", "not a sure time zone"),
        ("1 Jul 2026 09:05:00 (UTC+01:00) Amsterdam", "not a sure time zone"),
        ("1 Jul 2026 09:05:00 GMT (London)", "not a sure time zone"),
        ("2026-07-01 15:05:00 +01:00 Europe/Rome", "disagree"),
        ("2026-03-01 14:05:00 +0000 (UTC+1)", "disagree"),
        ("2026-03-01 14:05:00 UTC (UTC+1)", "not a sure time zone"),
        ("2026-03-01 02:05:00 +01:00 PM", "not a sure time zone"),
        ("2026-03-01 14:05-15:05", "not a sure time zone"),
        ("2026/03/01 14:05:00 0000", "not a sure time zone"),
        ("2026-03-01 14:05:00 ../../etc/passwd", "not a sure time"),
        ("2026-10-25 02:30:00 Europe/Berlin", "clocks changed"),
        ("2026-03-29 02:30:00", "clocks changed"),
        ("2026-03-01 UTC", "no time of day"),
        ("2026-03-01+01:00", "no time of day"),
        ("2026-03-01-05:00", "no time of day"),
        ("14:05:00 UTC", "no time of day after a date"),
        ("2026-03-01T14.5Z", "not a sure time"),
        ("2026-03-01T14:05.5Z", "not a sure time"),
        ("202603011405", "not a sure time"),
        ("46082.586", "not a sure time"),
        ("", "no time"),
    ],
)
def test_a_time_that_could_mean_two_moments_is_refused(written, fix):
    with pytest.raises(ValueError, match=fix):
        parse_time(written, "Europe/Berlin")


def test_a_cells_own_zone_comes_before_the_headers(site):
    site.config.write_text(NEW_KEYS_EACH_SECOND)
    rows = "".join(f'"{written}",{IP},{PORT}\n' for written in WITH_A_ZONE)
    found = answers(site, f"Time (UTC),ip,port\n{rows}")
    assert [row["keys_from"] for row in found] == [NOW_TEXT] * len(WITH_A_ZONE)


@pytest.mark.parametrize(
    ("title", "cells", "zone"),
    [
        ("Time,TZ", "2026-03-01 15:05:00,", "Europe/Rome"),
        ("Time,TZ", "2026-03-01 09:05:00,UTC-5", "Europe/Rome"),
        ("Time (UTC),TZ", "2026-03-01 09:05:00,America/New_York", ""),
        ("Time (UTC),TZ", "2026-03-01 14:05:00, ", "Z"),
        ("Time (GMT+1),TZ", "2026-03-01 15:05:00,", "+01:00"),
        ("Time (UTC\N{MINUS SIGN}1),TZ", "2026-03-01 13:05:00,", ""),
        ("Date (UTC),Time (GMT)", "1 March 2026,2:05 PM", ""),
    ],
)
def test_the_zone_nearest_to_the_time_applies(site, title, cells, zone):
    site.config.write_text(NEW_KEYS_EACH_SECOND)
    (row,) = answers(site, f"{title},ip,port\n{cells},{IP},{PORT}\n", zone)
    assert row["keys_from"] == NOW_TEXT


def test_a_header_that_contradicts_the_option_is_refused(site):
    with pytest.raises(InputError, match="the header says UTC, and --zone says Europe/Rome"):
        answers(site, CLEAN.replace("time", "Time (UTC)"), "Europe/Rome")


@pytest.mark.parametrize("command", ["map", "reveal", "explain"])
def test_an_option_is_spelled_as_a_cell_is(site, command):
    site.config.write_text(NEW_KEYS_EACH_SECOND)
    plain = site.run(command, f"{IP}:{PORT}", "--json", "--at", NOW_TEXT).stdout
    local = command, f"[::ffff:{IP}]:{PORT}", "--json", "--at", "1 Mar 2026 3:05 PM"
    assert json.loads(site.run(*local, "--zone", "Europe/Rome").stdout) == json.loads(plain)
    assert "has no time zone" in site.run(*local, status=2).stderr
    assert "not a sure time zone" in site.run(*local, "--zone", "CET", status=2).stderr


@pytest.mark.parametrize(
    "cells", [f"::ffff:{IP},{PORT}", f"[::FFFF:{IP}]:{PORT},", f"::ffff:{IP}:{PORT},"]
)
def test_an_ipv4_mapped_address_is_the_ipv4_one(site, cells):
    (row,) = answers(site, f"time,ip,port\n{NOW_TEXT},{cells}\n")
    assert (row["status"], row["subscriber"]) == ("ok", text(OLD))


def test_a_request_that_says_now_is_refused(site):
    assert answers(site, CLEAN.replace(NOW_TEXT, "now"))[0]["status"] == "refused"


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        ("", "empty"),
        ("ip,port\n", "no column is the time"),
        ("time,ip,source ip\n", "rename one"),
        (f"{IP},{PORT},{NOW_TEXT}\n", "name the columns"),
        (b"PK\3\4", "workbook"),
        pytest.param(CLEAN + "x" * 300000, "limit for a row", id="endless"),
        (CLEAN + '"' + CLEAN, "cannot be read from line"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(site, content, fix):
    with pytest.raises(InputError, match=fix):
        answers(site, content)


@pytest.mark.parametrize(
    "cell", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "a;=1", "a\n=1", "\uff1d1"]
)
def test_what_a_spreadsheet_would_run_stays_text(site, cell):
    (row,) = answers(site, f'time,ip,port,=note\n{NOW_TEXT},{IP},{PORT},"{cell}"\n')
    shown = row["'=note"]
    assert shown.replace("'", "") == cell
    for piece in shown.replace("\n", ";").replace("\t", ";").split(";"):
        assert piece[:1] not in tuple("=+-@\uff1d")


def test_a_bad_row_is_named_and_the_others_are_answered(site):
    rows = [
        f"{NOW_TEXT},{IP},{PORT},",
        f"2026-03-01 14:05:00,{IP},{PORT},",
        f"{NOW_TEXT},{IP},,",
        f"{NOW_TEXT},{IP}:1,{PORT},",
        f"{NOW_TEXT},{IP},{PORT},,extra",
        f"{format_time(END)},{IP},{PORT},2",
    ]
    (site.directory / "in.csv").write_text("\n".join(["time,ip,port,tolerance", *rows]))
    done = site.run("reveal", "--csv", "in.csv", status=2)
    found = list(csv.DictReader(done.stdout.splitlines()))
    assert [row["status"] for row in found] == ["ok", *["refused"] * 4, *["ambiguous"] * 2]
    assert [row["subscriber"] == text(OLD) for row in found] == [True, *[False] * 5, True]
    for line, fix in enumerate(
        ["'2026-03-01 14:05:00' has no time zone", "in 198", "198", "it has more"], 3
    ):
        assert f"in.csv: row {line}: {fix}" in done.stderr
    assert (site.directory / "wireveil.audit.jsonl").read_text().count(IP) == len(rows)
    site.run("reveal", "--csv", "-", input=f"time,ip,port,tolerance\n{rows[-1]}", status=3)


@pytest.mark.parametrize("options", [{}, {"remote_ports": [443]}, {"mapping": "paired"}])
@pytest.mark.parametrize("header", ["time,ip,port,proto,tolerance", "time,ip,port,proto,dst"])
def test_a_batch_gives_the_answers_that_single_requests_do(site, monkeypatch, options, header):
    wire, chance = Wire(site.configure(**options)), random.Random(3)
    ends = wire.across([(CLIENT[family], 40000 + n) for family in (4, 6) for n in range(20)])
    wire.rotate(END)
    last = ["", "0", "3", "x"] if "tolerance" in header else ["", remote(4), remote(6), "1.2.3.4"]
    rows = [header]
    for _ in range(300):
        ip, port = chance.choice([*ends, ("10.0.0.1", 5), ("198.51.100.0", 5), ("", 0)])
        port = chance.choice([port, port, port + 1, 65536, "", "+1", "0080"])
        cells = chance.choice([(ip, port), (text((ip, port)), ""), (f"{ip}\0", port)])
        when = format_time(END + chance.randrange(-9, 9))
        protocol = chance.choice(["", "", "TCP", "17", "icmp", "gre", "x"])
        rows.append(",".join(map(str, [when, *cells, protocol, chance.choice(last)])))
    together = answers(site, "\n".join(rows))
    assert len({row["status"] for row in together}) >= 1 + ("remote_ports" not in options)
    monkeypatch.setattr("wireveil.lispp.reveal.table._BATCH_BYTES", 1)
    assert answers(site, "\n".join(rows)) == together
