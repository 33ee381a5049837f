"""Failures under traffic, with every module on. After each, all must work again, and a wiretap
must have seen no real address, no plaintext, and no sequence number twice."""

import os
import random
import signal
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from testbed.box import WIREVEIL, wait_until, wireveil
from testbed.soak.addresses import OTHER, POOLS, PROTECTED, SECRET, SUBSCRIBER_PORTS, server_for
from testbed.soak.lab import Lab
from testbed.soak.look_ups import revealed
from testbed.soak.traffic import Route, Traffic
from testbed.soak.witness import Witness
from testbed.tunnels import ENDPOINTS, site, write_profile
from tests.live.conftest import need_live
from tests.support.disks import filled, small_disk

ROTATE = 2
CHANCE = random.Random(10)


@pytest.fixture(scope="module")
def _own_devices(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WIREVEIL_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
        yield


@pytest.fixture(scope="module")
def lab(tmp_path_factory, _own_devices):
    need_live()
    directory = tmp_path_factory.mktemp("lab")
    with small_disk(directory / "stored", "size=8m"), Lab(directory, ROTATE, guard_ms=0) as lab:
        # So that the hosts go on sending while the other cannot be reached.
        for name, host in lab.hosts.items():
            mac = lab.hosts[OTHER[name]].run("cat", "/sys/class/net/uplink/address")
            for address in ENDPOINTS[OTHER[name]].values():
                host.ip(f"neighbour replace {address} lladdr {mac} dev uplink")
        lab.witness = Witness(lab.internet)
        yield lab


@contextmanager
def drill(lab):
    def spray():
        while not over.wait(0.005):
            for sender, target in senders:
                with suppress(OSError):
                    sender.sendto(SECRET * (target in PROTECTED["east"]), (target, 9))
            lab.witness.read()

    ends = [(pool.subscriber, server_for("west", pool.subscriber)) for pool in POOLS["west"]]
    senders, over, thread = [], threading.Event(), threading.Thread(target=spray)
    with ExitStack() as stack:
        for source, target in (*ends, *zip(*PROTECTED.values(), strict=True)):
            family = socket.AF_INET6 if ":" in source else socket.AF_INET
            sender = stack.enter_context(lab.hosts["west"].socket(family, socket.SOCK_DGRAM))
            sender.bind((source, SUBSCRIBER_PORTS[-1]))
            senders.append((sender, target))
        thread.start()
        stack.callback(thread.join)
        stack.callback(over.set)
        time.sleep(CHANCE.uniform(0.05, 0.3))
        yield
        lab.controller.wait_for("link")
    with Traffic(lab) as traffic:
        traffic.every_kind()
    lab.witness.read()
    assert not list(lab.witness.breaches())
    west = lab.boxes["west"]
    assert [port["driver"] for port in west.status()["ports"]] == ["net_af_xdp"] * 2
    assert "Traceback" not in west.log + lab.controller.log + lab.monitor.log


def last_words(service):
    assert service.process.wait(20) == 1
    return service.log.splitlines()[-1]


def wait_for_line(service, words, after=0):
    wait_until(lambda: words in service.log[after:], f"it said: {words}")


def has_ended(process_id):
    return not Path(f"/proc/{process_id}/exe").exists()


def restart_west(lab):
    lab.controller.wait_for("link", "waiting for node west")
    lab.start_box("west")


def refusal(*arguments):
    with pytest.raises(RuntimeError) as raised:
        wireveil(*arguments)
    *_, line = str(raised.value).splitlines()
    assert "Traceback" not in str(raised.value)
    return line


def sightings_at_west(lab):
    """It waits for no answer, which a hard cut may take."""
    seen = []
    for pool in POOLS["west"]:
        with Route(lab, "west", pool.subscriber, server_for("west", pool.subscriber)) as route:
            route.send_datagrams(CHANCE)
            seen.append(route.echo_datagrams())
    return seen


def test_run_is_killed_in_a_reload(lab):
    with drill(lab):
        west, seen = lab.boxes["west"], sightings_at_west(lab)
        forwarder = west.nic_process_id()
        lab.change_configuration("west")
        west.process.send_signal(signal.SIGHUP)
        time.sleep(CHANCE.uniform(0, 0.03))
        west.process.kill()
        wait_until(lambda: has_ended(forwarder), "the forwarder had ended")
        restart_west(lab)
        assert revealed(west.config, seen) == len(seen)


def test_the_forwarder_is_killed(lab):
    with drill(lab):
        os.kill(lab.boxes["west"].nic_process_id(), signal.SIGKILL)
        assert last_words(lab.boxes["west"]) == (
            "wireveil: the software NIC ended with signal 9, and no traffic passes"
        )
        restart_west(lab)


def test_apply_is_killed_once_it_has_asked(lab):
    with drill(lab):
        west, archive = lab.boxes["west"], lab.stored / "west.archive"
        config, before = lab.change_configuration("west"), west.log.count("applied")
        config.write_text(config.read_text() + "\n# never archived before")
        kept = set(archive.glob("*.toml"))
        with subprocess.Popen([WIREVEIL, "apply", "-c", config]) as apply:
            while set(archive.glob("*.toml")) == kept and apply.poll() is None:
                time.sleep(0.001)
            apply.kill()
        wait_until(lambda: west.log.count("applied") > before, "the change was made whole")


def test_the_monitor_is_killed_and_then_its_dpdk_program(lab):
    with drill(lab):
        child = lab.monitor.nic_process_id()
        lab.monitor.process.kill()
        wait_until(lambda: has_ended(child), "the DPDK program had ended")
        lab.start_monitor()
        os.kill(lab.monitor.nic_process_id(), signal.SIGKILL)
        assert "the monitor ended with signal 9" in last_words(lab.monitor)
        lab.start_monitor()
        assert_monitor_feeds(lab)
        assert "libpcap" not in lab.monitor.log


def assert_monitor_feeds(lab):
    def fed():
        return lab.watch.frame_counts()["consumer"].received

    wanted = fed() + 100
    wait_until(lambda: fed() > wanted, "the feed went on")


def stall_past_a_rotation(lab):
    """Returns what servers saw meanwhile."""
    lab.boxes["west"].process.send_signal(signal.SIGSTOP)
    time.sleep(ROTATE - time.time() % ROTATE + 1.1)
    return sightings_at_west(lab)


def test_run_stalls_past_the_end_of_its_keys(lab):
    with drill(lab):
        west = lab.boxes["west"]
        try:
            seen, rotations = stall_past_a_rotation(lab), west.log.count("new keys")
        finally:
            west.process.send_signal(signal.SIGCONT)
        wait_until(lambda: west.log.count("new keys") > rotations, "it had caught up")
        assert revealed(west.config, seen) == len(seen)


def test_run_stalls_and_is_killed_for_it(lab):
    with drill(lab):
        west = lab.boxes["west"]
        try:
            seen = stall_past_a_rotation(lab)
        finally:
            os.kill(west.nic_process_id(), signal.SIGKILL)
            west.process.kill()
        restart_west(lab)
        assert revealed(west.config, seen) == len(seen)


def test_each_link_goes_down_and_comes_back(lab):
    west = lab.boxes["west"]
    with drill(lab):
        for namespace, interface, service, port in (
            (lab.wire, "west-in", west, "west-in"),
            (lab.wire, "west-out", west, "west-out"),
            (lab.internet, "west", west, "west-out"),
            (lab.watch, "tap", lab.monitor, "tap"),
            (lab.hosts["west"], "mirror", lab.monitor, "tap"),
        ):
            for state, words in (("down", "down"), ("up", "up again")):
                logged = len(service.log)
                namespace.ip(f"link set {interface} {state}")
                wait_for_line(service, f"{port}: the link is {words}", logged)
                time.sleep(0.1)
        lab.watch.ip("link set feed down", "link set feed up")
        assert_monitor_feeds(lab)
        # Linux tells a bridge of a carrier up to a second late.
        wait_until(
            lambda: "forwarding" in lab.internet.run("bridge", "link", "show", "dev", "west"),
            "the switch forwarded again",
        )


def _has_pages(path):
    with suppress(FileNotFoundError):
        return path.stat().st_size > 0
    return False


def test_the_disk_fills(lab):
    west, tunnels = lab.boxes["west"], lab.stored / "tunnels"
    sides = (site(name, networks=[f"10.{n}.9.0/24"]) for n, name in enumerate(OTHER, 1))
    add = "tunnel", "add", write_profile(lab.directory / "more.toml", *sides)
    with drill(lab):
        seen = sightings_at_west(lab)
        # Its last page may have room.
        (lab.stored / "west.audit.jsonl").unlink(missing_ok=True)
        with filled(lab.stored) as top_up:
            # A record of pins that cannot grow is removed, which would make room at any moment.
            while records := [path for path in lab.stored.rglob("*.flows*") if _has_pages(path)]:
                for path in records:
                    path.unlink(missing_ok=True)
                top_up()
            top_up()
            wait_for_line(west, "cannot log the pins")
            config = lab.change_configuration("west")
            config.write_text(config.read_text() + "\n# with no room")
            assert "cannot write the archive" in refusal("apply", "-c", config)
            assert "cannot write the audit log" in refusal(
                "reveal", "100.64.1.1:5000", "--at", "now", "-c", config
            )
            assert f"{tunnels.name}/more.toml: No space" in refusal(
                *add, "-c", lab.controller.config
            )
            assert [path.name for path in tunnels.iterdir()] == ["link.toml"]
            renewals = lab.controller.tunnels()["link"]["renewals"]
            wait_until(lambda: lab.controller.tunnels()["link"]["renewals"] > renewals, "a renewal")
            seen += sightings_at_west(lab)
            west.process.kill()
            with pytest.raises(RuntimeError, match=r"wireveil: cannot (write|keep) .*\n$"):
                restart_west(lab)
        restart_west(lab)
        assert revealed(west.config, seen) == len(seen)
        wireveil(*add, "-c", lab.controller.config)
