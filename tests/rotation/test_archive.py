"""Look-ups go by what was in force at their time, and name everyone whom they might."""

import json
import shutil

import pytest

from testbed.network import POOLS
from tests.rotation.asking import reveal, warnings
from tests.rotation.test_pins import ALWAYS, NEW, OLD, colliding_pair, today
from tests.rotation.wire import DAY, END, SMALL_POOL, Wire, remote, text
from tests.support.site import NOW, NOW_TEXT
from wireveil.common.times import format_time


def test_each_time_has_its_own_configuration(site):
    wire = Wire(site, NOW)
    wire.apply(site.configure(cipher="ff1"), NOW + 100.5)
    site.configure("10.0.0.0/24")
    first, second = today(OLD), today(OLD, cipher="ff1")
    assert reveal(site, first, NOW + 99) == reveal(site, second, NOW + 101) == [text(OLD)]
    assert reveal(site, today(OLD, 9, cipher="ff1"), NOW + 9 * DAY) == [text(OLD)]
    for outside in (first, second):
        assert text(OLD) in (both := reveal(site, outside, NOW + 100))
        assert len(both) == 2
    assert "in no pool" in reveal(site, first, NOW - 1)


def test_before_the_archive_the_present_configuration_answers_and_says_so(site):
    Wire(site, END + 5)
    done = site.run("reveal", text(today(OLD)), "--at", NOW_TEXT)
    assert done.stdout == text(OLD) + "\n"
    assert "wireveil.archive does not reach" in done.stderr


def test_near_a_rotation_every_candidate_is_listed_with_its_reason(site):
    asked = "reveal", text(today(OLD)), "--at", format_time(END + 2)
    (wrong,) = site.run(*asked).stdout.split()
    done = site.run(*asked, "--tolerance", "5s", "--json", status=3)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(r["endpoint"], r["epoch"]) for r in records] == [(wrong, 20514), (text(OLD), 20513)]
    assert ["tolerance" in record["reason"] for record in records] == [False, True]
    assert "1,000 epochs" in site.run(*asked, "--tolerance", "9999d", status=2).stderr


def test_a_pinned_flow_is_revealed_while_it_lasts(site, family):
    inside = ("198.51.100.7" if family == 4 else "2001:db8:1::7"), 40000
    wire = Wire(site)
    outside = wire.out(inside, flags="")
    wire.rotate(END)
    for moment in (400, 402, 501):
        wire.advance(END + moment)

    def ask(moment, far):
        return reveal(site, outside, END + moment, far, protocol="udp")

    (by_key,) = ask(500, remote(family))
    assert ask(100, remote(family)) == [text(inside)] != [by_key]
    assert ask(100, None) == [text(inside), by_key]
    assert (
        ask(100, remote(family, 80)) == reveal(site, outside, END + 100, remote(family)) == [by_key]
    )


def test_a_displaced_flow_is_revealed(site):
    (first, second), options = colliding_pair(), {"flags": "", "remote_port": 123}
    wire = Wire(site.configure(SMALL_POOL))
    wire.out(first, **options)
    wire.rotate(END)
    wire.advance(END + 50)
    moved = wire.out(second, **options)
    wire.advance(END + 51)
    wire.advance(END + 61)
    assert reveal(site, moved, END + 50, remote(4, 123), protocol="udp") == [text(second)]
    at = "--at", format_time(END + 60), "--proto", "udp", "--remote", remote(4, 123)
    assert site.run("map", text(second), *at).stdout == text(moved) + "\n"


@pytest.mark.parametrize("ending", ["rotation", "apply", "stop"])
def test_a_flow_displaced_as_its_period_ends_is_in_that_periods_log(site, ending):
    (first, second), options = colliding_pair(), {"remote_port": 123}
    wire, last = Wire(site.configure(SMALL_POOL, top=ALWAYS)), END + DAY - 1
    wire.out(first, **options)
    wire.rotate(END)
    wire.advance(last)
    moved = wire.out(second, **options)
    if ending == "rotation":
        wire.advance(last + 1)
    elif ending == "apply":
        wire.apply(site, last + 1)
    else:
        wire.clock.set(last + 1)
        wire.key_manager.close()
    assert reveal(site, moved, last, remote(4, 123))[0] == text(second)


def test_a_paired_address_without_a_port_lists_its_pins(site):
    wire = Wire(site.configure(mapping="paired"))
    address, _ = wire.out(OLD)
    wire.rotate(END)
    assert OLD[0] in (both := reveal(site, address, END + 10))
    assert len(both) == 2


def test_a_restart_without_the_record_ends_the_pins(site):
    wire = Wire(site)
    outside = wire.out(OLD)
    wire.rotate(END)
    wire.advance(END + 100)
    wire.kill()
    next(site.directory.glob("*.archive/*.flows")).unlink()
    assert Wire(site, END + 100).out(OLD) == today(OLD, 1)
    assert reveal(site, outside, END + 99, remote()) == [text(OLD)]
    assert text(OLD) not in reveal(site, outside, END + 101)


def test_a_clock_that_steps_back_brings_back_no_epoch_even_over_a_restart(site):
    wire = Wire(site, END + 5)
    wire.advance(NOW)
    assert wire.key_manager.status()["clock_is_behind"]
    wire.key_manager.close()
    again = Wire(site, NOW + 10)
    assert wire.out(NEW) == again.out(NEW) == today(NEW, 1)
    again.advance(NOW + 21)
    assert reveal(site, today(NEW, 1), NOW + 20) == [text(NEW)]


def test_a_late_rotation_is_archived_as_late(site):
    wire = Wire(site.configure(keys={"rotation": "hard-cut"}))
    wire.advance(END + 30)
    assert (
        reveal(site, today(OLD), END + 29) == reveal(site, today(OLD, 1), END + 30) == [text(OLD)]
    )


def test_a_card_that_nobody_keeps_stays_on_its_keys(site):
    Wire(site, NOW, "nfp:0")
    assert reveal(site, today(OLD), NOW + 30 * DAY) == [text(OLD)]


def test_two_devices_each_have_their_own_periods(site):
    first = Wire(site, NOW, "soft:0")
    second = Wire(site.configure(cipher="ff1"), NOW + 10, "soft:1")
    second.rotate(END)
    first.advance(NOW + 30)
    first.key_manager.close()
    assert len(reveal(site, today(OLD), NOW + 20)) == 2
    assert reveal(site, today(OLD, 1, cipher="ff1"), END + 20) == [text(OLD)]


def test_another_seed_is_never_used_in_place_of_the_right_one(site, caplog):
    wire = Wire(site, NOW)
    (site.directory / "wireveil.seed").rename(site.directory / "old")
    site.write_key("wireveil.seed", bytes(32))
    wire.apply(site, NOW + 10)
    assert "the seed has changed" in caplog.text
    assert "is not here" in reveal(site, today(OLD), NOW)
    (site.directory / "old").rename(site.directory / "old.seed")
    assert reveal(site, today(OLD), NOW) == [text(OLD)]


def test_nor_is_another_fixed_key(site):
    site.write_key("fixed.key", bytes(16))
    Wire(site.configure(POOLS[4], cipher="ff1", key_file="fixed.key"), NOW)
    site.write_key("fixed.key", bytes(range(16)))
    assert "key_file has changed" in reveal(site, OLD, NOW)


def test_a_device_that_moved_to_another_file_says_which(site):
    wire = Wire(site, NOW)
    first, site.config = site.config, site.directory / "other.toml"
    wire.apply(site.configure(cipher="ff1"), NOW + 10)
    assert reveal(site, today(OLD, cipher="ff1"), NOW + 20) == [text(OLD)]
    site.config = first
    assert "other.toml" in reveal(site, OLD, NOW + 20)
    shutil.rmtree(site.directory / "other.archive")
    wire.apply(site, NOW + 30)
    assert reveal(site, today(OLD), NOW + 40) == [text(OLD)]


def test_an_archive_may_be_moved_under_a_running_box(site):
    wire = Wire(site, NOW)
    wire.advance(NOW + 10)
    name = wire.key_manager.status()["box"]
    (site.directory / "wireveil.archive").rename(site.directory / "moved")
    wire.apply(site.configure(keys={"archive": "moved"}), NOW + 11)
    wire.advance(NOW + 20)
    assert wire.key_manager.status()["box"] == name
    for second in (NOW + 5, NOW + 15):
        assert reveal(site, today(OLD), second) == [text(OLD)]
        assert not warnings(site, today(OLD), second)


def test_each_request_is_logged_before_it_is_answered_and_its_answer_is_not(site):
    log, asked = site.directory / "wireveil.audit.jsonl", text(today(OLD))
    site.run("reveal", asked, "--at", NOW_TEXT, "--case", "17\n=1")
    site.run("reveal", "198.51.100.9", "--at", NOW_TEXT, status=2)
    site.run("explain", asked, "--direction", "in")
    entries = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(e["format"], e["case"], e["requests"][0][0]) for e in entries] == [
        (1, "17\n=1", asked),
        (1, None, "198.51.100.9"),
        (1, None, asked),
    ]
    assert text(OLD) not in log.read_text()
    assert log.stat().st_mode & 0o777 == 0o600
    site.configure(keys={"audit_log": "missing/audit.jsonl"})
    done = site.run("reveal", asked, "--at", NOW_TEXT, status=1)
    assert (done.stdout, "audit log" in done.stderr) == ("", True)
