"""The programs that read packets have no rights left by then."""

import pwd
import subprocess
from pathlib import Path

import pytest

from bench import testpmd
from testbed.box import Box, Service, wait_until
from testbed.confinement import CONFINED, confined_as, rights
from tests.live.hosts import exchange, udp_pair
from tests.support.needs import ROOT, need_tools

ACCOUNTS = {entry.pw_name: (entry.pw_uid, entry.pw_gid) for entry in pwd.getpwall()}
ACCOUNT = ACCOUNTS.get("wireveil", (65534, 65534))


def rights_of(process_id):
    threads = list(Path(f"/proc/{process_id}/task").glob("*/status"))
    assert len(threads) > 1
    return rights("".join(thread.read_text() for thread in threads))


def test_the_forwarder_and_the_monitor_on_af_xdp(site, network):
    box = Box(network.wire, site.config)
    exchange(*udp_pair(network, 4))
    assert [port["driver"] for port in box.status()["ports"]] == ["net_af_xdp"] * 2
    assert rights_of(box.nic_process_id()) == confined_as(*ACCOUNT)
    assert box.stop() == 0

    # A feed to an interface has a thread of its own.
    site.config.write_text('[[feed]]\nclients = ["198.51.100.0/24"]\nport = "outside"\n')
    monitor = Service(network.wire, "monitor", site.config, "--tap", "inside")
    assert rights_of(monitor.nic_process_id()) == confined_as(*ACCOUNT)
    assert monitor.stop() == 0
    assert "xdp" not in network.wire.run("ip", "link")


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    need_tools("cc", "setpriv")
    program = tmp_path_factory.mktemp("confined") / "confined"
    sources = ROOT / "tests/live/confined.c", ROOT / "firmware/dpdk/confine.c"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-o", program, *sources, "-lseccomp"], check=True)
    return program


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("setpriv --groups 4", confined_as(*ACCOUNT)),
        ("setpriv --reuid 1 --inh-caps +dac_override --ambient-caps +dac_override", CONFINED),
        ("unshare --map-root-user", CONFINED),
    ],
    ids=["root", "capabilities", "user-namespace"],
)
def test_only_memory_can_still_be_had(confined, start, expected):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*start.split(), confined], text=True, **pipes) as process:
        assert process.stdout.readline().split() == ["memory"]
        assert rights_of(process.pid).items() >= expected.items()
    assert process.returncode == 0


def test_it_does_not_go_on_as_root(confined):
    command = ["setpriv", "--bounding-set", "-setuid", confined]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot leave root" in done.stderr


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            "net_memif{n},id={n},role=server,socket={at}/s",
            "net_memif{n},id={n},role=client,socket={at}/s",
        ),
        ("net_vhost{n},iface={at}/{n}", "net_virtio_user{n},path={at}/{n}"),
    ],
    ids=["memif", "vhost-user"],
)
def test_a_peer_can_still_connect_to_a_port_that_listens(site, network, tmp_path, ours, theirs):
    need_tools("dpdk-testpmd")
    inside, outside = (ours.format(n=n, at=tmp_path) for n in range(2))
    box = Box(network.wire, site.config, inside=inside, outside=outside)
    peer = testpmd.Testpmd(
        network.wire, [theirs.format(n=n, at=tmp_path) for n in range(2)], buffers=""
    )
    # Not txonly: a memif client offers buffers for our frames only while it receives.
    print("stop\nset fwd flowgen\nstart", file=peer.process.stdin)
    wait_until(lambda: all(port["sent"] for port in box.status()["ports"]), "frames crossed")
    peer.process.kill()
    assert box.stop() == 0
