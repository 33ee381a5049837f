"""Three boxes on asymmetric paths, through the trial's commands and then etcd's failures."""

import csv
import itertools
import json
import re
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from socket import inet_ntoa

from testbed.box import wait_until
from testbed.fleet import SITES, Fleet, usual_site
from testbed.fleet_demo import TOUR, open_shell
from testbed.network import CLIENT, SERVER
from tests.live.hosts import endpoint, mishaps
from tests.live.test_apply import Subscribers
from tests.support.needs import need_tools

FLOWS_EACH_TIME = 40
IPV4 = 0x0800


class Scene:
    def __init__(self, fleet):
        self.fleet, self.subscribers = fleet, Subscribers(fleet)
        self._taps = {site: fleet.server.packet_socket(site, IPV4) for site in SITES}
        self.sources = {site: set() for site in SITES}
        self.open_flows()

    def open_flows(self):
        """Also notes what the server saw of every flow, for the look-ups."""
        for _ in range(FLOWS_EACH_TIME):
            self.subscribers.connect()
        self.subscribers.sight(self.subscribers.flows)
        self._read_taps()

    def _read_taps(self):
        for site, tap in self._taps.items():
            tap.setblocking(False)
            try:
                while frame := tap.recv(64):
                    address, port = struct.unpack_from("!4s4xH", frame, 26)
                    self.sources[site].add((inet_ntoa(address), port))
            except BlockingIOError:
                pass

    def during(self, act):
        """Every flow keeps talking meanwhile, and more are opened afterwards."""
        with ThreadPoolExecutor() as threads:
            done = threads.submit(act)
            while not done.done():
                self.subscribers.converse(self.subscribers.flows)
                self._read_taps()
                time.sleep(0.1)
        result = done.result()
        self.open_flows()
        return result

    def wait_for_log(self, site, words):
        wait_until(lambda: words in self.fleet.boxes[site].log, f"{site} logged {words!r}", 90)

    def take_the_tour(self):
        """etcd's leader is killed between its push and its rollback."""
        with ThreadPoolExecutor() as threads:
            typed = "\n".join(re.findall(r"^    (.*)", TOUR, re.M))
            shell, leader = threads.submit(open_shell, self.fleet, typed), self.fleet.etcd.leader()
            self.wait_for_log("west", "version 2 of the fleet is in force")
            leader.kill()
            shell.result()

    def push_and_lose_north(self):
        """West is stopped, and so does not vote, until north has staged it and is cut off."""
        fleet, west = self.fleet, self.fleet.boxes["west"].process
        # North's flows move once it has drained, and the others need time to learn them.
        fleet.version.write_text(fleet.version.read_text().replace("= 1000", "= 3000"))
        with ThreadPoolExecutor() as threads:
            west.send_signal(signal.SIGSTOP)
            try:
                pushed = threads.submit(fleet.ask, "fleet", "push", "fleet.toml", "--no-wait")
                self.wait_for_log("north", "version 4 of the fleet is staged")
                time.sleep(0.2)  # If its vote has not left by then, the push waits for its lease.
                fleet.cut_off("north")
            finally:
                west.send_signal(signal.SIGCONT)
        for site in ("west", "east"):
            self.wait_for_log(site, "version 4 of the fleet is in force")
        assert not fleet.is_carrying("north")
        return pushed.result()


def test_flows_and_look_ups_outlive_changes_and_failures(tmp_path, capfd):
    need_tools("etcd", "curl")
    with Fleet(tmp_path) as fleet:
        scene = Scene(fleet)

        scene.during(scene.take_the_tour)
        shown, said = capfd.readouterr()
        assert re.findall(r"version (\d) is in force at 3 sites", shown) == ["2", "3"], said
        assert len(re.findall(rf"^{CLIENT[4]}:\d+$", shown, re.M)) >= 3, shown + said
        assert re.findall(r"^wireveil: without an answer from (.*?),", said, re.M) == ["north"]
        fleet.reconnect("north")
        scene.during(fleet.wait_until_settled)

        assert "north" in scene.during(scene.push_and_lose_north).stderr
        state = fleet.boxes["north"].status()["fleet"]
        assert (state["version"], state["standing"]) == (3, "in doubt")
        fleet.reconnect("north")
        scene.during(fleet.wait_until_settled)

        fleet.etcd.leader().kill()  # That was its quorum.
        scene.open_flows()
        log = scene.subscribers.log
        asked = "time,endpoint,remote,truth\n" + "".join(
            f"{second},{endpoint(flow.outside)},{SERVER[4]}:443,{endpoint(flow.inside)}\n"
            for second, flow in log
        )
        answer = scene.during(lambda: fleet.ask("reveal", "--proto=tcp", "--csv=-", text=asked))
        statuses = {site: box.status() for site, box in fleet.boxes.items()}
        assert not any(mishaps(fleet))

    rows = list(csv.DictReader(answer.stdout.splitlines()))
    right = [row for row in rows if row["subscriber"] == row["truth"]]
    assert len(right) == asked.count("\n") - 1, answer.stderr
    assert {row["status"] for row in rows} <= {"ok", "ambiguous"}
    assert "a site that joined after" in answer.stderr
    assert set(re.findall(r"WARNING: (\w+ \w+ \w+)", answer.stdout)) == {"a site that"}
    for site in SITES:
        last = (tmp_path / site / "wireveil.audit.jsonl").read_text().splitlines()[-1]
        assert (json.loads(last)["certificate"], len(json.loads(last)["requests"])) == (
            "lookup desk",
            len(right),
        )

    flows = scene.subscribers.flows
    paths = {(usual_site(flow.inside[0]), usual_site(flow.outside[0])) for flow in flows}
    assert paths == set(itertools.product(SITES, SITES))
    outside = {flow.outside for flow in flows}
    assert all(scene.sources[site] & outside for site in SITES)
    assert len(set().union(*scene.sources.values()) - outside) == 1  # The trial's one visit.
    assert len([flow for flow in flows if flow.inside == flow.outside]) <= 1
    assert [(status["exposed"], status["fleet"]["version"]) for status in statuses.values()] == [
        (0, 4)
    ] * 3
