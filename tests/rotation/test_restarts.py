"""Pins come back after a restart, a crash and a change of the table's size."""

import os
import random
import shutil
from pathlib import Path

import pytest
from scapy.layers.inet import TCP
from scapy.layers.l2 import Ether

from testbed.in_memory import ManualClock
from testbed.network import CLIENT, POOLS
from tests.rotation.asking import reveal
from tests.rotation.test_pins import NEW, OLD, subscribers, today
from tests.rotation.wire import DAY, END, SMALL_POOL, Wire, remote, text
from tests.support.flows import flow
from tests.support.site import ETHER
from wireveil.config.load import load_config
from wireveil.keys.keyring import seed_of
from wireveil.lispp.archive.retention import destroy_before

SIX = CLIENT[6], 40000
# A kept port has only the pool's 14 endpoints, so these displace each other.
CROWDED = [(f"198.51.100.{host}", 123) for host in range(1, 15)]


def record_of(site):
    (path,) = (site.directory / "wireveil.archive").glob("*.flows")
    return path


def restarted(wire, site, now, how="kill"):
    wire.kill() if how == "kill" else wire.key_manager.close()
    wire.clock.set(now)
    return Wire(site, wire.clock)


def clock_on_the_wire(wire, end):
    packet = flow(4, TCP, end, flags="A", options=[("Timestamp", (1000, 0))])
    (left,) = wire.send([bytes(ETHER / packet)])
    return dict(Ether(left)[TCP].options)["Timestamp"][0]


@pytest.mark.parametrize("how", ["kill", "close"])
def test_kept_and_displaced_flows_come_back_and_look_ups_name_them(site, how):
    wire = Wire(site.configure(SMALL_POOL, POOLS[6]))
    ends = [*CROWDED[:7], SIX]
    outside = wire.across(ends)
    wire.rotate(END)
    ends, outside = ends + CROWDED[7:], outside + wire.across(CROWDED[7:])
    assert wire.pins["displacements"]
    wire.advance(END + 100)
    wire = restarted(wire, site, END + 103, how)
    assert wire.across(outside, 1) == ends
    assert wire.across(ends) == outside
    wire.advance(END + 106)
    for end, seen in zip(ends, outside, strict=True):
        for second in (END + 99, END + 104):
            assert reveal(site, seen, second, remote(6 if end == SIX else 4)) == [text(end)]


@pytest.mark.parametrize(("how", "saves_after"), [("kill", 1), ("close", 0)])
def test_flows_being_learned_outlive_a_rotation_that_fell_meanwhile(site, how, saves_after):
    wire = Wire(site.configure(unlink=["tcp-timestamps"]), END - 50)
    clock = clock_on_the_wire(wire, OLD)
    wire.advance(END - 50 + saves_after) if saves_after else None
    wire = restarted(wire, site, END - 40, how)
    assert not list(record_of(site).parent.glob("*.pins")), "no flow has moved yet"
    wire = restarted(wire, site, END + 60, how)
    assert wire.across([OLD, NEW]) == [today(OLD), today(NEW, 1)]
    assert clock_on_the_wire(wire, OLD) == clock


def test_a_change_that_was_learning_is_carried_by_the_restart(site):
    wire = Wire(site.configure(POOLS[4], POOLS[6], exempt=[]), END + 100)
    site.configure(POOLS[4], exempt=[CLIENT[4]])
    wire.submit(site, drop_pools=True)
    outside = wire.across([OLD, SIX])
    wire.advance(END + 102)
    for now in (END + 103, END + 104):  # The second start knows the lost pool from the record.
        wire = restarted(wire, site, now)
        assert wire.across([OLD, SIX, NEW]) == [*outside, NEW]
        assert wire.across(outside, 1) == [OLD, SIX]


def test_time_goes_on_for_a_pin_while_the_box_is_down(site):
    top = '[pins]\nidle = "30d"\nmax_age = "2d"\n'
    wire = Wire(site.configure(top=top))
    wire.out(OLD), wire.out(OLD, flags="")
    wire.rotate(END)
    wire = restarted(wire, site, END + 400)
    assert (wire.out(OLD), wire.out(OLD, flags="")) == (today(OLD), today(OLD, 1))
    wire = restarted(wire, site, END + DAY + 5)
    assert wire.out(OLD) == today(OLD)
    assert restarted(wire, site, END + 2 * DAY + 5).out(OLD) == today(OLD, 3)


def test_a_packet_that_was_not_yet_recorded_still_counts(site):
    wire = Wire(site)
    wire.out(OLD, flags="")
    wire.rotate(END)
    wire.advance(END + 60)
    wire.out(OLD, flags="")
    wire.advance(END + 62)
    assert restarted(wire, site, END + 355).back(today(OLD), flags="") == OLD


@pytest.mark.parametrize("restarts", [True, False])
def test_pins_move_to_a_table_of_another_size(site, restarts, caplog):
    wire, ends = Wire(site.configure(SMALL_POOL, top="[pins]\nflows = 256\n")), subscribers(100)
    outside = wire.across(ends)
    wire.rotate(END)
    for now, flows in ((END + 5, 5000), (END + 10, 64)):
        site.configure(SMALL_POOL, top=f"[pins]\nflows = {flows}\n")
        wire = restarted(wire, site, now) if restarts else wire
        wire.apply(site, now)
        after = wire.across(ends)
        kept = [n for n in range(len(ends)) if after[n] == outside[n]]
        assert (len(kept), wire.pins["capacity"]) == (min(100, flows - 1), flows)
        assert wire.across(after, 1) == ends
        wire.advance(now + 3)
        for n in (0, 99):
            assert reveal(site, after[n], now + 1, remote()) == [text(ends[n])]
    assert "37 pins exceed pins.flows" in caplog.text


def test_any_damage_gives_the_hard_cut_and_a_message(site, caplog):
    wire, chance = Wire(site), random.Random(0)
    wire.out(OLD)
    wire.rotate(END)
    path, whole = record_of(site), record_of(site).read_bytes()
    damaged = [b"", whole[:-24], whole[:-1], whole.replace(b"flows 1", b"flows 2")]
    for at in (56, *chance.sample(range(56, len(whole)), 6)):
        damaged.append(whole[:at] + bytes([whole[at] ^ 1 << chance.randrange(8)]) + whole[at + 1 :])
    for number, content in enumerate(damaged):
        caplog.clear()
        path.write_bytes(content)
        wire = restarted(wire, site, END + 2 + number)
        assert wire.out(OLD) == today(OLD, 1)
        assert f"{path} is " in caplog.text
        assert "the pins are lost" in caplog.text
    path.write_bytes(whole + b"a frame that a crash cut short")
    assert restarted(wire, site, END + 20).out(OLD) == today(OLD)


def test_a_power_cut_may_lose_the_last_frames(site, caplog):
    wire = Wire(site)
    wire.out(OLD)
    wire.rotate(END)
    wire.kill()
    os.truncate(record_of(site), record_of(site).stat().st_size - 5)
    assert Wire(site, ManualClock(END + 60)).out(OLD) == today(OLD)
    assert "lost its newest pins" in caplog.text


def test_a_record_of_format_1_opens(site):
    """It was written at END + 1, after OLD and SIX had crossed the rotation."""
    wire = Wire(site.configure(unlink=["tcp-timestamps"]))
    clock = clock_on_the_wire(wire, OLD)
    shutil.copy(Path(__file__).with_name("format-1.flows"), record_of(site))
    wire = restarted(wire, site, END + 5)
    assert wire.across([OLD, SIX]) == [today(OLD), today(SIX, family=6)]
    assert clock_on_the_wire(wire, OLD) == clock


def test_the_record_is_private_and_keeps_no_flow_for_long(site):
    wire, address = Wire(site), bytes([7, 100, 51, 198])
    wire.out(OLD, flags="")
    wire.rotate(END)
    path = record_of(site)
    assert (address in path.read_bytes(), path.stat().st_mode & 0o777) == (True, 0o600)
    for now in range(END + 2, END + 700, 2):
        wire.advance(now)
    assert address not in path.read_bytes()

    wire.apply(site.configure(keys={"rotation": "hard-cut"}), END + 700)
    assert not path.exists()
    wire.apply(site.configure(), END + 701)
    wire.key_manager.close()
    config = load_config(site.config)
    for written, stays in ((END + DAY, True), (END + DAY - 1, False)):
        os.utime(path, (written, written))
        destroy_before(config, seed_of(config), END + DAY)
        assert path.exists() == stays


def test_a_record_that_cannot_be_written_is_removed_and_tried_again(site, caplog):
    wire = Wire(site, END - 50)
    path = record_of(site)
    path.unlink()
    (draft := path.with_suffix(".flows.draft")).mkdir()
    wire.out(OLD)
    wire.advance(END - 48)
    assert "a restart would break the pinned connections" in caplog.text
    assert wire.key_manager.status()["write_failures"] == 1
    draft.rmdir()
    wire.advance(END - 30)
    assert restarted(wire, site, END + 1).out(OLD) == today(OLD)
