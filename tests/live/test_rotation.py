"""Real connections through ten rotations, and what `run` tells its operator."""

import csv
import json
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest
from prometheus_client.parser import text_string_to_metric_families

from testbed.box import WIREVEIL, Box, wait_until
from testbed.namespace import Namespace, cable
from testbed.network import CLIENT, POOLS, SERVER
from tests.live.hosts import endpoint, exchange, mishaps, udp_pair
from tests.support.needs import ROOT, need_tools
from tests.support.site import Site
from wireveil.common.times import format_time, parse_time

CLIENTS = [f"198.51.100.{host}" for host in range(7, 15)]
AT_ONCE = "[pins]\nlearn_ms = 0\n"


def add_return_path(network):
    """A second wire, by which the server now answers."""
    wire = network.enter_context(Namespace("return"))
    wire.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
    for host, side, address in ((network.client, "inside", 17), (network.server, "outside", 18)):
        cable(host, "return", wire, side)
        host.ip(f"address add 192.0.2.{address}/28 dev return")
        host.sysctl({f"net.ipv4.conf.{name}.rp_filter": 0 for name in ("all", "uplink", "return")})
    network.server.ip(f"route add {POOLS[4]} via 192.0.2.17 src {SERVER[4]}")
    return wire


def converse(network, listener, turn):
    """One short connection. Returns who made it, and the server's log of it."""
    with ExitStack() as stack:
        with network.client.entered():
            client = stack.enter_context(socket.socket())
        client.settimeout(20)
        client.bind((CLIENTS[turn % len(CLIENTS)], 0))
        client.connect(listener.getsockname())
        server, peer = listener.accept()
        stack.enter_context(server).settimeout(20)
        line = [format_time(int(time.time())), endpoint(peer), endpoint(listener.getsockname())]
        client.sendall(b"?")
        server.sendall(server.recv(1))
        assert client.recv(1) == b"?"
        time.sleep(0.005)
        return endpoint(client.getsockname()), line


@pytest.mark.parametrize("asymmetric", [False, True], ids=["one-box", "two-boxes"])
def test_connections_live_through_ten_rotations(site, network, tmp_path, asymmetric):
    need_tools("iperf3")
    (tmp_path / "second").mkdir()
    wires = {site: network.wire}
    if asymmetric:
        wires[Site(tmp_path / "second")] = add_return_path(network)
    rotate = 2 if asymmetric else 1
    for each in wires:
        each.configure(POOLS[4], top="[pins]\nguard_ms = 500\n", keys={"rotate": f"{rotate}s"})
    boxes = [Box(wire, each.config) for each, wire in wires.items()]
    network.client.ip(*(f"address replace {address} dev lo" for address in CLIENTS))
    pipes = {"stdout": subprocess.PIPE}
    server = network.server.start("iperf3", "-s1", "-B", SERVER[4], "--forceflush", **pipes)
    assert any("listening" in line for line in server.stdout)
    options = "--bidir", "-b", "10M", "-t", 10 * rotate + 4, "-J"
    iperf = network.client.start("iperf3", "-c", SERVER[4], *options, **pipes)
    assert any("connected" in line for line in server.stdout)

    def keep_conversing(port):
        listener = network.server.socket(socket.AF_INET, socket.SOCK_STREAM)
        listener.bind((SERVER[4], port))
        listener.listen()
        turns = count()
        return list(
            iter(lambda: time.time() < end and converse(network, listener, next(turns)), False)
        )

    first, end = boxes[0].log.count("new keys"), time.time() + 10 * rotate + 0.5
    with ThreadPoolExecutor() as threads:
        log = [entry for part in threads.map(keep_conversing, (80, 81)) for entry in part]
    assert not any(mishaps(network))
    assert boxes[0].log.count("new keys") - first >= 10
    report = json.loads(iperf.communicate(timeout=30)[0])
    assert "error" not in report
    assert all(stream["bytes"] for stream in report["intervals"][-2]["streams"])
    for status in (box.status() for box in boxes):
        assert (status["dropped"], status["exposed"]) == ({}, 0)
        assert any(row["reason"] == "pinned" for row in status["counters"])

    rows = "".join(f"{','.join(line)},{inside}\n" for inside, line in log)
    for each in wires:
        command = [WIREVEIL, "reveal", "-c", each.config, "--proto", "tcp", "--csv", "-"]
        done = subprocess.run(
            command, input=f"time,endpoint,remote,truth\n{rows}", text=True, **pipes
        )
        right = [
            row
            for row in csv.DictReader(done.stdout.splitlines())
            if row["subscriber"] == row["truth"]
        ]
        assert len(right) == len(log) > 100
        # Only a second in which the keys changed has two candidates.
        steady = [row["status"] for row in right if parse_time(row["time"]) % rotate]
        assert steady.count("ok") >= len(steady) / 2
        assert "WARNING" not in done.stdout


def scrape(network, url):
    text = network.wire.run("curl", "-sf", "--noproxy", "*", url)
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    return text, {(s.name, *s.labels.values()): s.value for s in samples}


def test_sighup_reloads_and_a_bad_file_changes_nothing(site, network):
    need_tools("curl")
    box = Box(network.wire, site.config)
    client, server = udp_pair(network, 4)
    before, url = exchange(client, server), box.status()["metrics"]
    site.config.write_text("[[pool]]\nprefix = 7\n")
    box.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "pool[0].prefix" in box.log, "it was refused")
    assert exchange(client, server) == before
    assert scrape(network, url)[1]["wireveil_reload_ok",] == 0
    site.configure(POOLS[4], exempt=[CLIENT[4]], top=AT_ONCE)
    box.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "applied" in box.log, "it was taken")
    assert exchange(client, server) == endpoint(client.getsockname())
    assert scrape(network, url)[1]["wireveil_reload_ok",] == 1


def test_a_file_that_is_cut_short_exposes_nobody_unnoticed(site, network):
    need_tools("curl")
    box = Box(
        network.wire, site.configure(POOLS[6], POOLS[4], top=f"keep_pools = true\n{AT_ONCE}").config
    )
    client, server = udp_pair(network, 4)
    hidden, url, whole = exchange(client, server), box.status()["metrics"], site.config.read_text()
    cut = whole.rpartition("[[pool]]")[0]
    for content, complaint in (("", "has no [[pool]]"), (cut, "keep_pools is set")):
        site.config.write_text(content)
        box.process.send_signal(signal.SIGHUP)
        wait_until(lambda words=complaint: words in box.log, "it was refused")
        assert complaint in site.run("apply", status=2).stderr
        assert exchange(client, server) == hidden
    for content in (whole, cut):
        site.config.write_text(content.replace("keep_pools = true", ""))
        said = site.run("apply").stderr
    assert exchange(client, server) == endpoint(client.getsockname())
    for report in (said, box.log, site.run("status").stdout):
        assert f"real addresses of {POOLS[4]} now leave unprotected" in report
    assert scrape(network, url)[1]["wireveil_lost_pools",] == 1
    site.run("apply", "--drop-pools")
    assert scrape(network, url)[1]["wireveil_lost_pools",] == 0


def test_metrics_are_on_loopback_and_feed_every_alert(site, network, tmp_path):
    need_tools("curl", "promtool")
    site.run("keys", "export", "part.seed", "--until", "30d")
    box = Box(network.wire, site.configure(keys={"seed_file": "part.seed", "rotate": "7d"}).config)
    exchange(*udp_pair(network, 4))
    status = box.status()
    assert re.findall(r"\S+:\d+", network.wire.run("ss", "-Hltn")) == ["127.0.0.1:9481"]
    text, samples = scrape(network, status["metrics"])
    assert samples["wireveil_packets_total", "translated", "out", "per-flow"] == 1
    assert samples["wireveil_fingerprint",] == int(status["fingerprint"], 16)
    assert samples["wireveil_pool_active_subscribers", POOLS[4]] == 1
    assert set(re.findall(r"(?:198\.51\.100|2001:db8)[\w.:/]*", text)) == set(POOLS.values())
    alerts = ROOT / "deploy/alerts.yml"
    # tests/fleet and test_peers.py have the rest.
    used = re.findall(r"wireveil_(?!fleet_|failover_)\w+", alerts.read_text())
    assert set(used) <= {key[0] for key in samples}
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    subprocess.run(["promtool", "check", "rules", alerts], check=True)
    subprocess.run(["promtool", "test", "rules", ROOT / "tests/live/alerts.yml"], check=True)


def test_it_tells_systemd_and_can_be_watched(site, network, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(10)
        monkeypatch.setenv("NOTIFY_SOCKET", manager.getsockname())
        box = Box(network.wire, site.config, "--metrics", "off")
        assert [manager.recv(64), manager.recv(64)] == [b"READY=1", b"WATCHDOG=1"]
    assert not network.wire.run("ss", "-Hltn")
    options = "--watch", "--json", "--interval", 0.1, "-c", box.config
    watch = network.wire.start(WIREVEIL, "status", *options, stdout=subprocess.PIPE)
    assert json.loads(watch.stdout.readline())["translated"] == 0
    exchange(*udp_pair(network, 4))
    status = next(s for s in map(json.loads, watch.stdout) if s["translated"])
    assert any(row["packets_per_second"] for row in status["counters"])
    watch.send_signal(signal.SIGINT)
    assert watch.wait(10) == 0
