"""The live tests, with the software NIC in a card's place."""

import csv
import io
import subprocess
from contextlib import ExitStack, suppress
from ipaddress import ip_address, ip_network

import numpy as np
import pytest
from msgspec import structs
from scapy.layers.inet import UDP
from scapy.layers.l2 import Ether

from bench.reproduce.lispp import aes_rounds, goodput, load, packet_sizes, prefixes
from bench.reproduce.live.experiment import PAPERS, Case, Sweep, load_experiment
from bench.reproduce.live.link import POOLS, interface_problem
from bench.reproduce.live.sender import Sender
from bench.reproduce.live.stand_in import INTERFACES, start_stand_in
from bench.reproduce.live.tcp import TcpTest
from bench.reproduce.live.udp import UdpTest
from bench.reproduce.parts import Comparison, Context, Gap, Plot, Raw, Rig, Source
from bench.reproduce.run import run_item
from testbed.namespace import Namespace, cable, can_make_namespaces
from tests.support.needs import need, need_tools
from wireveil.config.values import Prefix
from wireveil.device.nic.process import PROGRAM
from wireveil.service.control import find_device, request

BRIEF = structs.replace(
    load_experiment(),
    repeats=1,
    trial_seconds=0.01,
    prefixes=(Prefix.parse(POOLS[6]),),
    frame_bytes=(100, 1400),
    loads_mpps=(0.1,),
    percentiles=(99,),
    search_steps=2,
    aes_rounds=(3, 10),
    designs=(PAPERS,),
    sweeps=(Sweep("baseline", "paper", tuple(map(Prefix.parse, ["10.0.0.0/24", "10.0.0.0/8"]))),),
)


@pytest.fixture(autouse=True)
def _tools():
    need(can_make_namespaces(), "the right to make network namespaces")
    need(PROGRAM.exists(), "the software NIC")
    need_tools("iperf3", "dpdk-testpmd")


@pytest.fixture
def lab():
    """A cable, with nothing in it."""
    with Namespace("lab") as lab, lab.entered():
        lab.ip("link add one mtu 9000 type veth peer name two", "link set one up")
        yield lab


def test_the_senders_frames_are_udp_that_scapy_would_write_and_a_cut_cable_loses_them():
    with Namespace("near") as near, Namespace("far") as far, ExitStack() as stack:
        for namespace in (near, far):
            namespace.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
        cable(near, "out", far, "tap")
        cable(near, "in", far, "silent")
        sender, tap = Sender(stack, near, ("out", "in")), far.packet_socket("tap")
        tap.settimeout(0.05)
        for pool, size in (POOLS[4], 60), (POOLS[6], 1514), (POOLS[6], 78), (POOLS[4], 101):
            trial, frames = sender.run(ip_network(pool), 7, size, 0.0005, 0.05, 100), []
            with suppress(TimeoutError):
                while True:
                    frames.append(tap.recv(2048))
            assert len(frames) == trial.offered <= 1 + 500 * 0.052
            assert not trial.arrived
            assert not trial.is_lossless
            for frame in frames:
                packet = Ether(frame)
                assert len(frame) == size
                assert ip_address(packet[1].src) in ip_network(pool)
                for layer in packet[1], packet[UDP]:
                    for derived in {"len", "plen", "chksum"} & set(layer.fields):
                        delattr(layer, derived)
                assert bytes(packet) == frame


def test_a_device_between_two_given_interfaces(site, tmp_path):
    site.configure("10.0.0.0/24")
    with ExitStack() as stack:
        device = start_stand_in(stack, site.config).status()["device"]

        def status():
            return request(find_device(device, site.config), "status")

        def measure(offer, size):
            before, trial = status(), offer(size, 0.01, timed=True)
            return trial, status()["translated"] - before["translated"], before

        context = Context(tmp_path, Rig(INTERFACES, device, BRIEF, site.directory / "device"))
        weak = Case(PAPERS, ip_network("10.1.0.0/16"), aes_rounds=3)
        refused = Case(structs.replace(PAPERS, engine="round-table"), ip_network(POOLS[6]))
        with UdpTest(context) as test:
            assert test.device.source is Source.MEASURED
            found = test.compare([weak, refused], [1400], measure)
        ((passed, translated, _),) = found.pop((weak.reference, 1400))
        assert passed.translated == translated == 0
        ((trial, translated, weakened),) = found.pop((weak, 1400))
        assert trial.arrived <= translated
        assert [pool["engine"] for pool in weakened["pools"]] == ["baseline"]
        assert not found
        (gap,) = test.device.gaps
        assert "round tables hold up to" in gap.reason
        assert status()["generation"] > weakened["generation"]
        assert [pool["pool"] for pool in status()["pools"]] == list(POOLS.values())

        rows = [p.rows for p in goodput._live(context) if isinstance(p, Comparison)]
        assert [row.ours > 0 for row in rows[0]] == [True] * 3
        site.run("apply", "--device", device)
        for name in INTERFACES:
            assert ",UP" in subprocess.check_output(["ip", "link", "show", name], text=True)


@pytest.mark.parametrize("live", [load._load, packet_sizes._live, aes_rounds._live, prefixes._live])
def test_an_item_draws_its_figures_and_keeps_its_samples(live):
    parts = run_item(load.LOAD._replace(run=live), Rig(experiment=BRIEF)).parts
    assert not [part for part in parts if isinstance(part, Gap)]
    assert [part for part in parts if isinstance(part, Plot)]
    # One repeat has no interval.
    rows = [row for part in parts if isinstance(part, Comparison) for row in part.rows]
    assert all(row.too_wide or row.ours == "no figure" for row in rows)
    files = {part.name: part.content for part in parts if isinstance(part, Raw)}
    trials = list(csv.DictReader(io.StringIO(files["trials.csv"].decode())))
    samples = np.load(io.BytesIO(files["latencies-ns.npz"]))
    assert {trial["series"] for trial in trials} == {"plain wire", "the paper's design"}
    assert all(len(samples[trial["trial"]]) <= int(trial["arrived"]) for trial in trials)
    assert 100 < np.concatenate(list(samples.values())).min() < 1e9


@pytest.mark.parametrize("kind", [UdpTest, TcpTest])
def test_a_plain_cable_is_refused_and_given_back(lab, tmp_path, kind):
    with (
        kind(Context(tmp_path, Rig(("one", "two"), experiment=BRIEF))) as test,
        pytest.raises(RuntimeError, match="between one and two does not translate"),
    ):
        test.gigabits() if kind is TcpTest else test.compare(BRIEF.cases, [], print)
    assert ",UP" in (restored := lab.run("ip", "link", "show", "one"))
    assert "mtu 9000" in restored
    assert ",UP" not in lab.run("ip", "link", "show", "two")
    assert not interface_problem("one")


@pytest.mark.parametrize(
    ("commands", "use"),
    [
        (["address add 192.0.2.7/24 dev one"], "192.0.2.7"),
        (["route add 192.0.2.0/24 dev one"], "a route to 192.0.2.0/24"),
        (["link add shared type bridge", "link set one master shared"], "shared"),
    ],
)
def test_an_interface_in_use_is_refused(lab, commands, use):
    assert not interface_problem("one")
    lab.ip(*commands)
    assert f"one is in use ({use})" in interface_problem("one")
    assert "no Ethernet interface" in interface_problem("lo")
