"""Thousands of real connections stay open while their neighbours opt out and in."""

import csv
import random
import resource
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from typing import NamedTuple

from testbed.box import WIREVEIL, Box, wait_until
from testbed.network import CLIENT, POOLS, SERVER
from tests.live.hosts import endpoint, exchange, mishaps, udp_pair
from wireveil.common.times import format_time
from wireveil.service.control import find_device, request

FLOWS, CHANGES, LEARN_MS = 3000, 50, 250
HOSTS = [str(host) for host in ip_network(POOLS[4]).hosts()]
QUARTERS = [str(quarter) for quarter in ip_network(POOLS[4]).subnets(2)]


class Flow(NamedTuple):
    client: socket.socket
    server: socket.socket
    inside: tuple[str, int]
    outside: tuple[str, int]


class Subscribers:
    """Every flow goes to one server and port, where a wrong delivery is likeliest."""

    def __init__(self, network):
        self._network, self._chance = network, random.Random(19)
        network.client.ip(*(f"address replace {host} dev lo" for host in HOSTS))
        self._listener = network.server.socket(socket.AF_INET, socket.SOCK_STREAM)
        self._listener.bind((SERVER[4], 443))
        self._listener.listen()
        self.flows, self.log = [], []

    def connect(self):
        client = self._network.client.socket(socket.AF_INET, socket.SOCK_STREAM)
        client.bind((self._chance.choice(HOSTS), 0))
        client.connect(self._listener.getsockname())
        server, outside = self._listener.accept()
        self._network.server.enter_context(server).settimeout(20)
        client.settimeout(20)
        self.flows.append(flow := Flow(client, server, client.getsockname(), outside))
        return flow

    def converse(self, flows):
        """Each says who it is, and must hear that back."""
        for at in range(0, len(flows), 100):
            batch = [(flow, endpoint(flow.inside).encode()) for flow in flows[at : at + 100]]
            for flow, name in batch:
                flow.client.send(name)
            for flow, _ in batch:
                flow.server.send(flow.server.recv(64))
            for flow, name in batch:
                assert flow.client.recv(64) == name

    def sight(self, flows):
        self.converse(flows)
        self.log += [(format_time(int(time.time())), flow) for flow in flows]

    def replace_oldest(self, count):
        for flow in self.flows[:count]:
            flow.client.close()
            assert not flow.server.recv(1)
            flow.server.close()
        del self.flows[:count]
        return [self.connect() for _ in range(count)]


def while_talking(subscribers, flows, act):
    with ThreadPoolExecutor() as threads:
        done = threads.submit(act)
        while not done.done():
            subscribers.converse(flows)
            time.sleep(0.01)
    return done.result()


def configure(site, exempt, learn_ms=LEARN_MS):
    return site.configure(POOLS[4], top=f"[pins]\nlearn_ms = {learn_ms}\n", exempt=sorted(exempt))


def test_no_connection_notices_fifty_opt_outs_and_opt_ins(site, network):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    box, subscribers = Box(network.wire, configure(site, []).config), Subscribers(network)
    device, chance, exempt = find_device(None, site.config), random.Random(50), {QUARTERS[1]}
    flows = [subscribers.connect() for _ in range(FLOWS)]
    configure(site, exempt, learn_ms=3000)
    while_talking(subscribers, flows, lambda: site.run("apply"))
    subscribers.sight(flows)
    for turn in range(1, CHANGES):
        # These have no pins yet, so each change has flows to learn.
        flows = subscribers.replace_oldest(FLOWS // CHANGES)
        exempt ^= {QUARTERS[1] if turn % 5 == 0 else chance.choice(HOSTS[:8])}
        configure(site, exempt)
        while_talking(subscribers, flows, lambda: request(device, "apply"))
        subscribers.sight(flows + chance.sample(subscribers.flows[: -len(flows)], 100))
    time.sleep(1)
    subscribers.sight(subscribers.flows)
    assert not any(mishaps(network))
    status = box.status()
    assert (status["generation"], status["dropped"]) == (1 + CHANGES, {})
    assert {"exempt", "pinned-exposed"} <= set(status["passed"])

    lines = (
        f"{second},{endpoint(flow.outside)},{SERVER[4]}:443,{endpoint(flow.inside)}\n"
        for second, flow in subscribers.log
    )
    asked = "time,endpoint,remote,truth\n" + "".join(lines)
    done = site.run("reveal", "--proto", "tcp", "--csv", "-", input=asked, status=None)
    rows = csv.DictReader(done.stdout.splitlines())
    right = [row for row in rows if row["subscriber"] == row["truth"]]
    assert len(right) == len(subscribers.log)
    # Only a second in which the mapping changed can have a second candidate.
    assert {row["status"] for row in right[-FLOWS:]} == {"ok"}
    assert "WARNING" not in done.stdout


def test_the_commands_around_a_change(site, network):
    box = Box(network.wire, configure(site, []).config)
    client, server = udp_pair(network, 4)
    hidden, later = exchange(client, server), format_time(int(time.time()) + 3600)
    configure(site, [CLIENT[4]], learn_ms=60_000)
    said = site.run("apply", "--dry-run").stdout
    assert f'exempt: adds "{CLIENT[4]}"' in said
    assert f"% of the flows in {POOLS[4]} would move" in said
    assert "has passed" in site.run("apply", "--at", "2020-01-01T00:00:00Z", status=2).stderr
    assert box.status()["scheduled"] is None

    assert f"to switch at {later}" in site.run("apply", "--at", later).stdout
    assert later in site.run("status").stdout
    assert "replaces the change" in site.run("apply", "--no-wait").stderr

    # Schedule a change again: once it is replaced, the waiting `apply` has read the file.
    site.run("apply", "--at", later)
    waiting = network.wire.start(WIREVEIL, "apply", "-c", site.config, stdout=subprocess.PIPE)
    wait_until(lambda: not box.status()["scheduled"]["is_agreed"], "it was accepted")
    wait_until(lambda: box.status()["pins"]["learning"], "it learns, and still answers")
    assert (exchange(client, server), waiting.poll()) == (hidden, None)

    configure(site, [CLIENT[4]], learn_ms=100)
    box.process.send_signal(signal.SIGHUP)
    assert "now runs" in waiting.communicate(timeout=30)[0]
    assert exchange(client, server) == hidden
    client, server = udp_pair(network, 4)
    assert exchange(client, server) == endpoint(client.getsockname())
