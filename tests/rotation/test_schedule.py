"""When a change switches, what joins it, and what `apply` says beforehand."""

import re

import pytest

from testbed.network import CLIENT, POOLS
from tests.rotation.wire import END, Wire, by_key
from tests.support.site import DAY_START, NOW
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.times import format_time
from wireveil.service import reloads
from wireveil.service.key_manager import NO_OPTIONS

OWN, NEW = (CLIENT[4], 40000), (CLIENT[4], 40001)
HIDDEN = by_key(POOLS[4], DAY_START, OWN)
QUARTER = "198.51.100.64/26"


def opt_out(site, *hosts, **options):
    return site.configure(POOLS[4], exempt=[f"198.51.100.{host}" for host in hosts], **options)


@pytest.fixture
def wire(site):
    return Wire(site.configure(POOLS[4]), NOW)


@pytest.mark.parametrize(("top", "seconds"), [("", 10), ("[pins]\nlearn_ms = 2500\n", 2.5)])
def test_a_change_learns_and_then_switches(site, wire, top, seconds):
    before = wire.key_manager.status()["fingerprint"]
    accepted = wire.submit(opt_out(site, 7, top=top))
    assert wire.scheduler.status()["at"] == format_time(round(NOW + seconds))
    wire.advance(NOW + seconds - 0.01)
    assert (wire.out(OWN, flags="S"), accepted.in_force.done()) == (HIDDEN, False)
    assert wire.key_manager.status()["fingerprint"] == before
    wire.advance(NOW + seconds)
    assert (wire.out(OWN), wire.out(NEW, flags="S")) == (HIDDEN, NEW)
    assert (accepted.in_force.result(0), accepted.warnings) == (None, [])
    assert (wire.scheduler.status(), wire.pins["learning"]) == (None, False)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"engine": "t-table"},
        {"error_senders": "owner"},
        {"top": "[link]\npass_labels = [16]\n"},
    ],
)
def test_a_change_that_moves_nobody_is_made_at_once(site, wire, settings):
    assert wire.submit(site.configure(POOLS[4], **settings)).in_force.done()
    assert wire.key_manager.generation == 2


def test_the_learning_time_is_no_part_of_the_fingerprint(site, wire):
    before = wire.key_manager.status()["fingerprint"]
    wire.submit(site.configure(POOLS[4], top="[pins]\nlearn_ms = 0\n"))
    assert wire.key_manager.status()["fingerprint"] == before


def test_later_changes_join_and_do_not_put_the_switch_off(site, wire):
    first = wire.submit(opt_out(site, 8))
    wire.out(OWN)
    for moment in range(1, 10):
        wire.advance(NOW + moment)
        wire.submit(opt_out(site, 16 - moment))
    wire.advance(NOW + 10)
    assert (first.in_force.done(), wire.key_manager.generation) == (True, 2)
    assert (wire.out(OWN), wire.out(NEW)) == (HIDDEN, NEW)


def test_pools_that_join_late_get_more_time_but_not_for_ever(site, wire):
    first = wire.submit(opt_out(site, 8))
    for moment in range(1, 20):
        wire.advance(NOW + moment)
        assert not first.in_force.done()
        wire.submit(site.configure(POOLS[4], f"10.0.{moment}.0/24"))
    wire.advance(NOW + 20)
    assert first.in_force.done()


def test_a_bad_file_leaves_the_scheduled_change_and_the_old_file_cancels_it(site, wire):
    wire.submit(opt_out(site, 7, top="keep_pools = true"), at=NOW + 60)
    with pytest.raises(InputError, match="keep_pools"):
        wire.submit(site.configure(POOLS[6], top="keep_pools = true"))
    assert wire.scheduler.status()["at"] == format_time(NOW + 60)
    (warning,) = wire.submit(site.configure(POOLS[4])).warnings
    assert f"replaces the change that was scheduled for {format_time(NOW + 60)}" in warning
    wire.advance(NOW + 61)
    assert wire.out(OWN) == HIDDEN


def test_a_confirmed_loss_of_a_pool_covers_no_other(site):
    def configure(*pools, **options):
        return site.configure(*pools, top="keep_pools = true", **options)

    wire = Wire(configure(*POOLS.values(), "10.0.0.0/24"), NOW)
    wire.submit(configure(*POOLS.values()), drop_pools=True)
    wire.submit(configure(*POOLS.values(), cipher="ff1"))
    with pytest.raises(InputError, match="keep_pools"):
        wire.submit(configure(POOLS[4]))


@pytest.mark.parametrize("at", [NOW + 3600, END], ids=["by-itself", "with-a-rotation"])
def test_two_sites_switch_in_the_agreed_second_and_keep_even_quiet_flows(site, at):
    there, here = (Wire(site.configure(POOLS[4]), NOW, f"soft:{n}") for n in (0, 1))
    for wire in (there, here):
        wire.submit(opt_out(site, 7), at=at)
        wire.advance(at - 3000)
    assert here.back(there.out(OWN)) == OWN
    for wire in (there, here):
        wire.advance(at - 0.2)
    for wire in (there, here):
        assert there.out(NEW, flags="S") is None
        wire.advance(at)
        assert here.back(there.out(OWN)) == OWN
    there.advance(at + 0.4)
    assert there.across([OWN]) == [HIDDEN, NEW, NEW]


def test_a_step_of_the_clock_does_not_shorten_or_lengthen_the_learning(site, wire):
    accepted = wire.submit(opt_out(site, 7))
    for step, uptime, is_done in ((3600, 5, False), (-7200, 10.001, True)):
        wire.clock.offset += step
        wire.wake()
        wire.clock.uptime = uptime
        wire.wake()
        assert accepted.in_force.done() == is_done


def test_a_switch_that_fails_is_reported_and_changes_nothing(site, wire):
    (site.directory / "file").touch()
    accepted = wire.submit(opt_out(site, 7, keys={"archive": "file/archive"}))
    wire.advance(NOW + 10)
    assert isinstance(accepted.in_force.exception(0), WireveilError | OSError)
    assert (wire.out(OWN), wire.scheduler.status(), wire.pins["learning"]) == (HIDDEN, None, False)


def test_a_burst_of_requests_is_read_as_it_begins_and_just_before_the_switch(
    site, wire, monkeypatch
):
    monkeypatch.setattr(reloads.time, "monotonic", lambda: wire.clock.uptime)
    readings = []
    requests = reloads.Reloads(wire.scheduler, readings.append)
    for tenth in range(100):
        wire.advance(NOW + tenth / 10)
        opt_out(site, 106 - tenth)
        requests.reload_soon({})
        requests.tick()
    wire.clock.uptime += requests.tick() + 1e-6
    requests.tick()
    wire.advance(NOW + 10)
    assert (len(readings), wire.key_manager.generation, wire.out(NEW)) == (2, 2, NEW)


def share(report):
    (move,) = report["moves"]
    return float(re.match(r"about ([\d.]+)% ", move)[1])


# In place, the exempt quarter moves, and so do the flows that were mapped into it.
@pytest.mark.parametrize(
    ("before", "after", "percent"),
    [
        ({}, {"exempt": [QUARTER]}, 100 * (1 - (190 / 254) ** 2)),
        ({"mapping": "per-site"}, {"mapping": "per-site", "exempt": [QUARTER]}, 44),
        ({"outside": "192.0.2.0/24"}, {"outside": "192.0.2.0/24", "exempt": [QUARTER]}, 25),
        ({}, {"cipher": "ff1"}, 100),
    ],
)
def test_a_dry_run_gives_the_share_that_would_move(site, before, after, percent):
    wire = Wire(site.configure({"prefix": POOLS[4], **before}, POOLS[6]), NOW)
    keyring = site.configure({"prefix": POOLS[4], **after}, POOLS[6]).keyring()
    report = wire.scheduler.dry_run(keyring, NO_OPTIONS, None)
    assert share(report) == pytest.approx(percent, abs=1.5)
    assert (report["keeps_pins"], report["warnings"]) == (True, [])
    assert (wire.key_manager.generation, wire.scheduler.status()) == (1, None)


def test_a_dry_run_shows_what_differs(site):
    wire = Wire(site.configure({"prefix": POOLS[4], "exempt": [CLIENT[4]]}, POOLS[6]), NOW)
    site.write_key("new.seed", bytes(range(1, 33)))
    pools = "10.0.0.0/24", {"prefix": POOLS[4], "exempt": [QUARTER], "cipher": "ff1"}
    keyring = site.configure(*pools, keys={"seed_file": "new.seed"}).keyring()
    *settings, seed = wire.scheduler.dry_run(keyring, NO_OPTIONS, None)["differences"]
    assert settings == [
        'keys.seed_file: unset -> "new.seed"',
        f'pool[{POOLS[4]}].exempt: adds "{QUARTER}"',
        f'pool[{POOLS[4]}].exempt: removes "{CLIENT[4]}"',
        f'pool[{POOLS[4]}].cipher: unset -> "ff1"',
        f"pool[{POOLS[6]}]: removed",
        "pool[10.0.0.0/24]: added",
    ]
    assert seed.endswith(f"-> {keyring.seed.identity}")


def test_a_change_to_a_lists_file_is_shown_and_carried(site):
    (file := site.directory / "out.txt").write_text(QUARTER)
    top = '[[list]]\nname = "out"\nfile = "out.txt"\n'
    wire = Wire(site.configure(POOLS[4], top=top, exempt=["@out"]), NOW)
    file.write_text(f"{QUARTER}\n{CLIENT[4]}")
    report = wire.scheduler.dry_run(site.keyring(), NO_OPTIONS, None)
    assert report["differences"] == [f"list[out]: adds {CLIENT[4]}/32"]
    wire.submit(site)
    hidden = wire.out(OWN)
    wire.advance(NOW + 10)
    assert wire.across([OWN, NEW]) == [hidden, NEW]
    assert hidden != OWN


def test_without_pins_it_switches_at_once_and_warns_with_the_share(site, wire, caplog):
    accepted = wire.submit(
        site.configure(POOLS[4], exempt=[QUARTER], keys={"rotation": "hard-cut"})
    )
    (warning,) = accepted.warnings
    assert accepted.in_force.done()
    assert f"about 44% of the flows in {POOLS[4]}" in warning
    assert warning in caplog.text
