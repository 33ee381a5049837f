"""Pushes, rollbacks and lists, as the operator and the subscribers meet them."""

import json
import re
import subprocess
import sys
import time
from functools import partial
from ipaddress import IPv4Address

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

from testbed.box import wait_until
from tests.fleet.sites import POOL
from tests.support.needs import ROOT
from tests.support.site import ETHER, SEED
from wireveil.common.errors import InputError, WireveilError
from wireveil.common.times import format_time, parse_time
from wireveil.config.load import load_config
from wireveil.fleet import votes
from wireveil.fleet.records import BLOBS
from wireveil.keys.keyring import Keyring
from wireveil.service.handover import Succession
from wireveil.service.metrics import _fleet as fleet_metrics

CLIENT, SERVER = "198.51.100.7", "203.0.113.5"


def send(site, source, target, inbound=0):
    frame = ETHER / IP(src=source[0], dst=target[0]) / UDP(sport=source[1], dport=target[1])
    with site.paused():
        return [Ether(left) for left in site.send([bytes(frame)], inbound)]


def seen_as(site, port, client=CLIENT):
    (left,) = send(site, (client, port), (SERVER, 443))
    return left[IP].src, left.sport


def delivered_to(site, outside):
    (left,) = send(site, (SERVER, 443), outside, inbound=1)
    return left[IP].dst, left.dport


def test_all_sites_switch_at_one_second_and_open_flows_survive(fleet, monkeypatch):
    west, east = fleet.start("west"), fleet.start("east")
    before = seen_as(west, 40000)

    def gather_and_stop_clocks(*arguments, gather=votes.gather):
        """So the switch cannot come before the flow has been learned, however slow this test is."""
        staged = gather(*arguments)
        for site in (west, east):
            with site.paused():
                site.clock._uptime = partial(float, time.monotonic())
        return staged

    monkeypatch.setattr(votes, "gather", gather_and_stop_clocks)
    said = fleet.push('cipher = "ff1"', "--no-wait")
    assert f'pool[{POOL}].cipher: unset -> "ff1"' in said
    assert f"of the flows in {POOL} would move" in said
    second = parse_time(said.rpartition("version 2 is staged at 2 sites, to switch at ")[2])

    def is_learning():
        with west.paused(), east.paused():
            return all(site.status()["pins"]["learning"] for site in (west, east))

    wait_until(is_learning, "both learned flows")
    # The flow leaves by one site, and returns by the other.
    assert seen_as(west, 40000) == before
    assert delivered_to(east, before) == (CLIENT, 40000)
    for site in (west, east):
        with site.paused():
            assert site.scheduler.scheduled[2:] == (second, True)
            del site.clock._uptime
    fleet.wait(version=2)
    assert second <= time.time()
    guarded_until = time.time() + 0.5
    wait_until(lambda: time.time() > guarded_until and not is_learning(), "the guard had ended")
    assert seen_as(west, 40000) == before
    assert delivered_to(east, before) == (CLIENT, 40000)
    after = seen_as(east, 40001)
    assert delivered_to(west, after) == (CLIENT, 40001)

    found = fleet.survey()
    assert found["problems"] == []
    assert [(s["site"], s["state"], s["version"]) for s in found["sites"]] == [
        ("east", "current", 2),
        ("west", "current", 2),
    ]
    assert all(abs(s["clock_offset"]) <= s["clock_error"] + 0.01 for s in found["sites"])
    assert found["sites"][0]["fingerprint"] in fleet.run("fleet", "status")
    with west.paused():
        metrics = {m.name: m.samples[0].value for m in fleet_metrics(west.status())}
    assert (metrics["wireveil_fleet_version"], metrics["wireveil_fleet_behind"]) == (2, 0)
    alerts = (ROOT / "deploy/alerts.yml").read_text()
    assert set(re.findall(r"wireveil_fleet_\w+", alerts)) == metrics.keys()

    # The commands of one box work on its file, and the archive has the whole configuration.
    assert "ff1" in fleet.run("check", config=west.config)
    assert "seed" in fleet.run("keys", "show", config=west.config)
    remote = "--remote", f"{SERVER}:443", "--proto", "udp"
    mapped = fleet.run("map", f"{CLIENT}:40001", *remote, config=west.config)
    assert "{}:{}".format(*after) in mapped
    texts = [path.read_text() for path in west.config.with_suffix(".archive").glob("*.toml")]
    assert len(texts) == 2
    assert all(POOL in text and "flows = 4096" in text for text in texts)
    everything = b"".join(entry.value for entry in fleet.store.read("").entries.values())
    assert SEED not in everything
    assert SEED.hex().encode() not in everything


def test_a_rollback_keeps_the_edits_of_lists(fleet, hurried):
    west = fleet.start("west")
    with pytest.raises(InputError, match="no earlier push"):
        fleet.run("fleet", "rollback")
    assert "version 2 is in force at 1 site" in fleet.push('mapping = "paired"')
    assert "nothing is published" in fleet.push('mapping = "paired"')
    fleet.run("list", "add", "out", "198.51.100.20")
    fleet.run("list", "remove", "out", "198.51.100.9")
    fleet.run("list", "remove", "out", "198.51.100.9")
    with pytest.raises(InputError, match="there is no list oat; did you mean out"):
        fleet.run("list", "add", "oat", "198.51.100.20")
    with pytest.raises(InputError, match="only an operator may change the fleet"):
        fleet.run("list", "add", "out", "198.51.100.21", config=west.config)
    assert "keeps the 1 added and 1 removed" in fleet.run("fleet", "rollback")
    assert "paired" not in fleet.run("fleet", "show")
    assert "paired" in fleet.run("fleet", "show", 2)
    assert fleet.run("list", "show", "out") == "198.51.100.20\n"
    flow = ("198.51.100.20", 40002), (SERVER, 443)  # The guard of the switch may hold it at first.
    wait_until(lambda: flow[0][0] in [each[IP].src for each in send(west, *flow)], "it was exempt")
    assert "list[out]: adds 198.51.100.9/32" in fleet.push("", "--reset-lists", "--dry-run")
    rows = json.loads(fleet.run("fleet", "history", "--json"))
    assert [(row["version"], row["by"], row["what"]) for row in rows] == [
        (5, "ops", "rollback to 1"),
        (4, "ops", "list remove out (1)"),
        (3, "ops", "list add out (1)"),
        (2, "ops", "push fleet.toml"),
        (1, "ops", "push fleet.toml"),
    ]
    assert (rows[0]["state"], rows[-1]["state"]) == ("in force", "past")


def test_a_list_may_be_larger_than_a_value_and_old_versions_go(fleet, hurried, monkeypatch):
    monkeypatch.setattr("wireveil.fleet.history.KEPT_VERSIONS", 2)
    lines = "".join(f"2001:db8:{n >> 15:x}:{n * 2 & 0xFFFF:x}::/64\n" for n in range(90_000))
    assert len(lines) > 1.5 * 2**20
    (fleet.folder / "big.txt").write_text(lines)
    fleet.push('bypass_remotes = ["@big"]\n[[list]]\nname = "big"\nfile = "big.txt"')
    west = fleet.start("west")
    many = [IPv4Address("192.0.2.0") + 2 * n for n in range(40)]
    fleet.run("list", "add", "big", *many)
    fleet.run("list", "remove", "big", many[0], "2001:db8::/64", "--wait")
    assert fleet.state("west")["version"] == 4
    assert len(load_config(west.config).lists["big"]) == 90_000 + 38
    west.close()
    for more in ("", 'cipher = "ff1"'):
        fleet.push(more)
    fleet.push()
    for n in range(3):
        fleet.run("list", "add", "out", f"198.51.100.{30 + 2 * n}")
    rows = json.loads(fleet.run("fleet", "history", "--json"))
    assert [row["version"] for row in rows] == [10, 9, 8, 7, 6]
    assert sum(len(entry.value) for entry in fleet.store.read(BLOBS).entries.values()) < 2000


def test_a_box_keeps_its_own_change_and_its_second_beside_the_fleets(fleet, hurried):
    west, later = fleet.start("west"), int(time.time()) + 3600
    succession = Succession(["eth0"], west.key_manager, west.scheduler)
    with west.paused():
        seed = west.status()["seed"]
        west.config.with_suffix(".seed").write_text(bytes(32).hex())
        west.scheduler.submit(Keyring(load_config(west.config)), at=later)
    fleet.push('mapping = "paired"')
    with west.paused():
        assert west.status()["seed"] == seed
        keyring, _, when, _ = west.scheduler.scheduled
        assert (when, keyring.config.pools[0].mapping) == (later, "paired")
        assert keyring.seed.identity != seed
        with pytest.raises(WireveilError, match="a change is scheduled"):
            succession.admit({"command": "may-take-over", "ports": "eth0"})

    # An `apply` does not lose what the fleet has scheduled, and nor does a restart.
    west.config.with_suffix(".seed").write_text(SEED.hex())
    with west.paused():
        assert west.scheduler.submit(Keyring(load_config(west.config))).warnings
    fleet.push('cipher = "ff1"', "--at", format_time(later - 60))
    with west.paused():
        accepted = west.scheduler.submit(Keyring(load_config(west.config)))
    assert (accepted.warnings, accepted.in_force.done()) == ([], True)
    fleet.wait(version=2, scheduled=3)
    with west.paused():
        assert succession.admit({"command": "may-take-over", "ports": "eth0"})["agreed"]
        # The new `run` would bring back the configuration that it had read by then.
        west.scheduler.submit(Keyring(load_config(west.config)))
        with pytest.raises(WireveilError, match="the configuration changed"):
            succession.take_over({"command": "take-over", "ports": "eth0"})
    fleet.wait(version=2, scheduled=3)
    fleet.cables["west"].cut()
    west = fleet.start("west")
    with west.paused():
        assert west.scheduler.scheduled.when == later - 60
    assert fleet.state("west")["version"] == 2

    fleet.cables["west"].is_cut = False
    fleet.wait(etcd_problem=None)
    assert "this replaces version 3" in fleet.run("fleet", "rollback", "--no-wait")
    fleet.wait(version=4, scheduled=None)
    assert load_config(west.config).pools[0].mapping == "paired"


def test_a_box_leaves_with_the_same_mapping(fleet, hurried):
    west, east = fleet.start("west"), fleet.start("east", seed=bytes(32))
    assert any("the fingerprints differ" in line for line in fleet.survey()["problems"])
    with pytest.raises(InputError, match="east is live"):
        fleet.run("fleet", "forget", "east")
    east.close()
    assert fleet.survey()["problems"] == ["east: it is down, or cut off from etcd"]
    fleet.run("fleet", "forget", "east")
    assert fleet.survey()["agree"]

    with west.paused():
        fingerprint = west.status()["fingerprint"]
        fleet.run("fleet", "leave", config=west.config)
        assert west.config.read_text().startswith("# Our west.")
        west.scheduler.submit(Keyring(config := load_config(west.config)))
    assert (config.fleet, config.pins.flows, config.pins.learn_ms) == (None, 4096, 200)
    with west.paused():
        assert (west.status()["fingerprint"], west.status()["fleet"]) == (fingerprint, None)
    wait_until(lambda: not fleet.store.reports(), "no site was live")
    assert all(site.left for site in fleet.store.sites().values())


def test_one_box_imports_none_of_it(site):
    script = (
        "import sys, wireveil.service.software_nic, wireveil.cli.run, wireveil.cli.list;"
        "from wireveil.cli.options import *; open_live_keyring(Path('wireveil.toml'), 10, False);"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=site.directory, text=True)
    unwanted = {"grpc", "aetcd", "tomli_w", "wireveil.fleet", "wireveil.config.versions"}
    assert "wireveil.service.loop" in loaded.split()
    assert unwanted.isdisjoint(loaded.split())


def test_a_key_file_is_the_same_at_every_site_and_an_edited_one_waits_for_apply(fleet, hurried):
    west, east = fleet.start("west"), fleet.start("east")
    keyed = 'key_file = "k.key"\ncipher = "ff1"'

    def write_key(site, byte):
        site.config.with_name("k.key").touch(0o600)
        site.config.with_name("k.key").write_text(byte * 16)

    write_key(west, "01")
    write_key(east, "02")
    with pytest.raises(InputError, match=r"key files differ.*\n  (east|west): .*\n  (east|west): "):
        fleet.push(keyed)
    write_key(east, "01")
    fleet.push(keyed)
    write_key(west, "03")
    fleet.run("list", "add", "out", "198.51.100.20", "--wait")
    assert fleet.survey()["problems"] == []


def test_one_push_does_not_confirm_the_loss_of_a_pool_for_the_next(fleet, hurried):
    fleet.settings = f"keep_pools = true\n{fleet.settings}"
    first, second = (f'[[pool]]\nprefix = "198.18.{n}.0/24"\n' for n in (1, 2))
    fleet.push(first + second)
    fleet.start("west")
    fleet.push(first, "--drop-pools", "--at", format_time(int(time.time()) + 3600))
    with pytest.raises(InputError, match=r"addresses of 198\.18\.1\.0/24 out.*add --drop-pools"):
        fleet.push()
    assert "is in force" in fleet.push(first)


def test_a_site_that_only_pulls_is_listed_so_that_look_ups_do_not_pass_it_over(fleet):
    fleet.run("fleet", "pull")
    fleet.run("fleet", "pull", config=fleet.own_file("west", fleet.endpoint, 'site = "west"'))
    assert fleet.store.sites().keys() == {"west"}


def test_a_site_leaves_changes_that_join_a_switch_unread_until_it_is_asked(fleet, monkeypatch):
    monkeypatch.setattr("wireveil.fleet.follower.REST_SECONDS", 3600)
    fleet.start("west")
    fleet.push('mapping = "paired"', "--at", format_time(int(time.time()) + 3600))
    fleet.run("list", "add", "out", "198.51.100.20")
    fleet.wait(scheduled=3)
    for host in (22, 24):
        fleet.run("list", "add", "out", f"198.51.100.{host}")
    assert fleet.state("west")["newest"] == 3
    assert [row["scheduled"] for row in fleet.survey()["sites"]] == [5]
