"""The monitor on DPDK: taps, ports and several cores."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import pytest

from bench.monitor_traffic import isp_full, queue_of
from testbed.box import WIREVEIL, wait_until
from testbed.namespace import Namespace, can_make_namespaces, stop
from tests.monitor import mirrors
from tests.monitor.feeds import HIDDEN, KEY, capture_of, copies_in, feed_tables, run_feed
from tests.monitor.traffic import client, labels, quick_query
from tests.support import pcap
from tests.support.needs import need
from wireveil.config.load import load_config
from wireveil.monitor.live import PROGRAM, LiveMonitor
from wireveil.monitor.settings import key_feeds

CORES = sorted(os.sched_getaffinity(0))[:2]
ALL_PROTOCOLS = 3


@pytest.fixture
def site(site):
    need(PROGRAM.exists(), "a build with DPDK")
    site.write_key("a.key", KEY)
    return site


def tap_of(site, *queues, options=""):
    paths = [site.directory / f"queue{number}.pcap" for number in range(len(queues))]
    for path, frames in zip(paths, queues, strict=True):
        path.write_bytes(capture_of(frames))
    return "net_pcap0," + ",".join(f"rx_pcap={path}" for path in paths) + options


def watch(site, tap, feeds, until, top=""):
    site.config.write_text(top + feed_tables(*({"key_file": "a.key"} | feed for feed in feeds)))
    config = load_config(site.config)
    with ExitStack() as stack:
        monitor = LiveMonitor(stack, config, key_feeds(config), [tap], CORES)
        assert KEY.hex() not in Path(f"/proc/{monitor.process.id}/cmdline").read_text()
        wait_until(lambda: until(monitor.summary()["feeds"]), "the tap was read")
        last_report = monitor.process.finish()
    return monitor.summary(last_report)


def padded(frames):
    return sorted(frame.ljust(60, b"\0") for frame in frames)


@pytest.mark.parametrize("queues", [1, 2])
def test_two_cores_give_the_feed_that_one_reads_from_a_file(site, queues):
    """With one queue, workers hand packets off; with two that RSS filled, they need not."""
    need(len(CORES) == 2, "two cores")
    frames, sent = isp_full(1500), site.directory / "sent.pcap"
    tap = tap_of(site, *([f for f in frames if queue_of(f, queues) == q] for q in range(queues)))
    feeds = [{"output": "a.pcapng", "alpha": 1}, {"port": f"net_pcap1,tx_pcap={sent}", "alpha": 99}]
    summary = watch(site, tap, feeds, lambda feeds: feeds[1]["read"] == len(frames))
    written = copies_in((site.directory / "a.pcapng").read_bytes())
    assert sorted(copy.data for copy in written) == sorted(run_feed(frames, alpha=1).frames)
    expected = run_feed(frames, alpha=99, lengths="fitted").frames
    assert sorted(record.data for record in pcap.read(sent.read_bytes())) == padded(expected)
    assert summary["workers"] == 2
    assert summary["handed_on"] == (sum(queue_of(f, 2) for f in frames) if queues == 1 else 0)


def test_a_mirror_s_flows_are_spread_by_their_inner_addresses(site):
    need(len(CORES) == 2, "two cores")
    frames = isp_full(200)
    wrapped = [wrap(frame) for wrap, frame in zip(cycle(mirrors.WRAPS.values()), frames)]
    feeds = [{"output": "a.pcapng", "alpha": 1}]
    summary = watch(
        site,
        tap_of(site, wrapped),
        feeds,
        lambda feeds: feeds[0]["read"] == len(frames),
        mirrors.NAMED,
    )
    written = copies_in((site.directory / "a.pcapng").read_bytes())
    assert sorted(copy.data for copy in written) == sorted(run_feed(frames, alpha=1).frames)
    assert summary["feeds"][0]["mirrored"] == len(frames)
    assert summary["handed_on"] == sum(queue_of(frame, 2) for frame in frames) > 0


def test_cores_share_one_count(site):
    need(len(CORES) == 2, "two cores")
    frames = [quick_query(client(n), f"n{name}.example") for name in range(40) for n in range(16)]
    queues = [[frame for frame in frames if queue_of(frame, 2) == q] for q in range(2)]
    assert 0 < len(queues[0]) < len(frames)
    feeds = [{"output": "a.pcapng", "alpha": 16, "window": "1h"}]
    summary = watch(
        site, tap_of(site, *queues), feeds, lambda feeds: feeds[0]["read"] == len(frames)
    )
    (feed,) = summary["feeds"]
    assert (feed["names"]["total"], feed["names"]["hidden"]) == (40, 0)
    assert feed["flows"]["hidden"] == 40 * 15


def test_slow_consumers_lose_only_their_own_packets(site):
    os.mkfifo(site.directory / "slow")
    tap = tap_of(
        site, [quick_query(client(n), "a.example") for n in range(64)], options=",infinite_rx=1"
    )
    # Nobody empties a ring port.
    feeds = [{"output": "slow"}, {"port": "net_ring0"}, {"port": "net_null0,no-rx=1"}]
    summary = watch(site, tap, feeds, lambda feeds: feeds[0]["lost"] and feeds[1]["lost"])
    pipe, ring, quick = summary["feeds"]
    assert quick["written"] == quick["read"] > 0 == quick["lost"]
    for slow in (pipe, ring):
        assert slow["lost"] > 0
        assert slow["written"] + slow["lost"] == quick["read"]


def test_a_capture_can_go_to_a_port(site):
    frames, sent = isp_full(500), site.directory / "sent.pcap"
    site.config.write_text(feed_tables({"port": f"net_pcap0,tx_pcap={sent}", "key_file": "a.key"}))
    site.run("monitor", "--read", "-", input=capture_of(frames), text=False)
    expected = [frame.ljust(60, b"\0") for frame in run_feed(frames, lengths="fitted").frames]
    assert [record.data for record in pcap.read(sent.read_bytes())] == expected


def test_from_one_interface_to_another(site):
    need(can_make_namespaces(), "the right to make namespaces")
    feeds = feed_tables({"port": "feed", "alpha": 3, "key_file": "a.key"})
    site.config.write_text(f'[monitor]\ntaps = ["tap"]\n{feeds}')
    log = site.directory / "log"
    with Namespace("monitor") as namespace, log.open("w") as errors:
        namespace.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
        ends = {}
        for ours, theirs in (("tap", "wire"), ("feed", "consumer")):
            namespace.ip(f"link add {ours} type veth peer name {theirs}", f"link set {theirs} up")
            ends[theirs] = namespace.socket(socket.AF_PACKET, socket.SOCK_RAW)
        command = WIREVEIL, "monitor", "-c", site.config, "--json"
        process = namespace.start(*command, stdout=subprocess.PIPE, stderr=errors)
        wait_until(lambda: "is running" in log.read_text() or process.poll(), "the monitor ran")
        assert process.poll() is None, log.read_text()
        for name, end in ends.items():
            end.bind((name, ALL_PROTOCOLS))
        frames, received = [quick_query(client(n), "a.example") for n in range(4)], []
        for frame in frames:
            ends["wire"].send(frame)
            received.append(ends["consumer"].recv(2000))
        stop(process)
        report = json.loads(process.stdout.read())
    assert process.returncode == 0
    assert received == run_feed(frames, alpha=3).frames
    assert [labels(HIDDEN) in frame for frame in received] == [True, True, False, False]
    assert report["feeds"][0]["written"] == 4
