"""Both DPDK programs on virtual ports that tests/support/mock_nic.c makes behave as real ones."""

import os
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from scapy.layers.inet import UDP
from scapy.layers.l2 import Dot1Q

from testbed.box import Box, wait_until
from testbed.in_memory import InMemoryBox
from testbed.network import Network
from tests.esp.support import table
from tests.live.hosts import exchange, udp_pair
from tests.support import pcap
from tests.support.needs import ROOT, need
from tests.support.site import ETHER, NOW, ip
from wireveil.config.load import load_config
from wireveil.device.nic.ports import Choice, Port
from wireveil.device.nic.process import StartError, start_nic
from wireveil.monitor.live import LiveMonitor
from wireveil.monitor.settings import key_feeds

CORES = sorted(os.sched_getaffinity(0))[:2]
NULL_PORTS = ("net_null0,no-rx=1", "net_null1,no-rx=1")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    need(len(CORES) == 2, "two cores")
    path = tmp_path_factory.mktemp("mock") / "mock_nic.so"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libdpdk"], text=True)
    source = ROOT / "tests/support/mock_nic.c"
    command = ["gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", source, *flags.split(), "-o", path]
    subprocess.run(command, check=True)
    return path


@pytest.fixture
def behave_as(library, site, monkeypatch):
    """Takes the traits, and returns a function that reads what was asked of DPDK."""

    def behave_as(*traits):
        log = site.directory / "asked"
        monkeypatch.setenv("LD_PRELOAD", str(library))
        monkeypatch.setenv("MOCK_NIC", " ".join(traits))
        monkeypatch.setenv("MOCK_NIC_LOG", str(log))
        return lambda: set(log.read_text().splitlines())

    return behave_as


def start(site, devices, cores=CORES, mtu=1500):
    box = InMemoryBox(site.keyring(), NOW)
    ports = [Port(device, [Choice(device, None)], mtu) for device in devices]
    nic = start_nic(box.memory.descriptor, ports, cores)
    nic.box = box
    return closing(nic)


def monitor(site, stack):
    site.config.write_text(table("feed", clients=["198.51.100.0/24"], output="feed.pcapng"))
    config = load_config(site.config)
    return LiveMonitor(stack, config, key_feeds(config), NULL_PORTS[:1], CORES)


@pytest.mark.parametrize(("nic", "hashed"), [("i40e", "all-of-ip"), ("ixgbe", "addresses")])
def test_rss_hashes_ports_only_where_addresses_alone_would_fill_one_queue(
    site, behave_as, nic, hashed
):
    asked = behave_as("pci", nic)
    with start(site, NULL_PORTS), ExitStack() as stack:
        monitor(site, stack)
    assert {line for line in asked() if "rss" in line} == {f"rss {hashed}", f"rss-update {hashed}"}


def test_jumbo_frames_leave_whole_and_tagged_from_a_nic_that_chains_and_strips(site, behave_as):
    foreign = ip(4, "192.0.2.99", "192.0.2.98") / UDP(sport=1, dport=2)
    frames = [
        bytes(link / foreign / os.urandom(size - 28))
        for size in (100, 8178, 8179, 9100, 12000)
        for link in (ETHER, ETHER / Dot1Q(vlan=7, prio=5))
    ]
    source, target = site.directory / "in.pcap", site.directory / "out.pcap"
    source.write_bytes(pcap.write([pcap.Record(frame, NOW) for frame in frames]))
    asked = behave_as("pci")
    devices = f"net_pcap0,rx_pcap={source}", f"net_pcap1,tx_pcap={target}"
    with start(site, devices, CORES[:1], 9100) as nic:
        wait_until(lambda: nic.report()["ports"][1]["sent"] >= 8, "the frames had left")
        assert nic.report()["ports"][0]["missed"] == 2
    assert [record.data for record in pcap.read(target.read_bytes())] == frames[:8]
    # ixgbe needs whole KiB for 9,126 bytes. All the buffers lie in one mapping for DMA.
    assert asked() == {"whole-kib 10", "unmapped 0", "pool ring_mp_mc"}


def test_an_agilios_two_ports_are_the_two_sides(site, behave_as, monkeypatch):
    behave_as()
    monkeypatch.setattr("wireveil.device.nic.eal._device_options", lambda _: ["--no-pci"])
    with start(site, ["0000:03:00.0_port0", "0000:03:00.0_port1"], CORES[:1]) as nic:
        assert len(nic.report()["ports"]) == 2


def test_a_nic_without_promiscuous_mode_is_named(site, behave_as, caplog):
    behave_as("no-promiscuous")
    with start(site, NULL_PORTS):
        assert not caplog.text
    behave_as("pci", "no-promiscuous")
    with start(site, NULL_PORTS):
        assert "net_null1,no-rx=1 has no promiscuous mode" in caplog.text


def test_a_worker_that_does_not_start_stops_the_program(site, behave_as):
    behave_as("busy-core")
    with pytest.raises(StartError, match="cannot start a worker"):
        start(site, NULL_PORTS)
    with pytest.raises(StartError, match="cannot start a worker"), ExitStack() as stack:
        monitor(site, stack)


@pytest.mark.parametrize("mtu", [1500, 9100], ids=["af_xdp", "libpcap"])
def test_a_sleeping_worker_waits_on_its_own_queues_socket(site, behave_as, monkeypatch, mtu):
    with Network(mtu=mtu, queues=2) as network:
        behave_as("shuffled-sockets", "sound-sleep")
        box = Box(network.wire, site.config, "--cores", ",".join(map(str, CORES)))
        monkeypatch.delenv("LD_PRELOAD")
        for _ in range(12):
            wait_until(lambda: all_in_poll(box, 2 if mtu == 1500 else 1), "the workers slept")
            exchange(*udp_pair(network, 4))


def all_in_poll(box, workers):
    threads = Path(f"/proc/{box.nic_process_id()}/task").iterdir()
    waits = [(t / "wchan").read_text() for t in threads if "worker" in (t / "comm").read_text()]
    return sum("poll" in wait for wait in waits) == workers
