"""`make test-system`: one box's life, from the package to its purge. Each step needs the last."""

import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from testbed.box import wait_until
from testbed.network import POOLS
from testbed.system.image import SHARED
from testbed.system.machine import PATIENCE, PCI
from tests.live.hosts import connect, endpoint, exchange, mishaps, transfer, udp_pair
from tests.support.needs import ROOT
from tests.system.installation import HOME, JUMBO, commands_under

ON_PCI = f"--inside {PCI['inside']} --outside {PCI['outside']} --mtu {JUMBO}"
# One frame, at each side of a buffer's end and at the MTU; and fragments.
JUMBO_SIZES = (5, 2000, 2100, 8100, 8200, JUMBO - 48, JUMBO - 28, 20000)


def drivers(box):
    return [port["driver"] for port in box.status()["ports"]]


def uses_hugepages(box):
    return int(box.shell("awk '/HugetlbPages/ {print $2}' /proc/$(pidof wireveil-nic)/status")) > 0


def test_the_manual_leads_from_the_package_to_a_look_up(box):
    box.set_hosts_mtu(1500)
    install = commands_under("operations.md", "### From the package")[0]
    with ThreadPoolExecutor() as threads:
        installed = threads.submit(box.shell, f"cp {SHARED}/*.deb .\n{install}")

        def is_waiting():
            time.sleep(10)
            return installed.done() or box.unit("ActiveState", "wireveil-clock") == "activating"

        wait_until(is_waiting, "it waited for the clock", PATIENCE)
        assert not installed.done(), installed.result()
        assert box.unit("ActiveState") == "inactive"
        # As systemd-timesyncd does. The guest has no time server.
        box.shell("mkdir -p /run/systemd/timesync; touch /run/systemd/timesync/synchronized")
        installed.result()
    box.check_traffic()
    client, server = udp_pair(box.network, 4)
    seen = exchange(client, server)
    assert box.wireveil(f"reveal {seen} --proto udp --at now") == endpoint(client.getsockname())


def test_it_is_confined_on_libpcap_and_af_xdp(box):
    assert "eth1: its driver has no XDP" in box.news()
    assert drivers(box) == ["net_pcap", "net_af_xdp"]
    box.check_forwarder_is_confined()
    assert box.shell(f"stat -c %U /proc/{box.unit('MainPID')}/task") == "wireveil\n"
    assert box.shell(f"find {HOME} ! -user wireveil") == ""
    box.shell("systemd-analyze security --threshold=30 wireveil wireveil-clock")
    assert "\nwireveil_clock_synchronized 0" in box.shell("curl -sf 127.0.0.1:9481/metrics")


def test_the_man_page_and_completion_are_installed(box):
    assert "wireveil reveal [OPTIONS]" in box.shell("man wireveil")
    offered = box.shell("""
        set +e; . /usr/share/bash-completion/bash_completion; __load_completion wireveil
        COMP_WORDS=(wireveil run --ou); COMP_CWORD=2; _wireveil_completion wireveil
        echo "${COMPREPLY[@]}"
    """)
    assert offered.split() == ["--outside"]


def test_killed_it_takes_its_links_down_and_comes_back(box):
    # They stay down for as long as the next `run` takes to start.
    box.shell("""
        systemctl kill --signal=KILL wireveil
        timeout 120 sh -c 'while ip -brief link show up | grep eth; do sleep 0.1; done'
    """)
    box.check_traffic()
    assert box.unit("NRestarts") == "1"
    box.stop()
    assert "xdp" not in box.shell("ip link")


def test_the_manual_makes_it_one_of_a_redundant_pair(box):
    _, share, join, drill, look_up = commands_under("deployment.md", "## A redundant pair")
    # West is another folder of the same guest, which is not under the unit.
    ssh = f"""ssh() {{ shift; eval "$(echo "$*" | sed 's|{HOME}|/root/west|')"; }}\n"""
    box.shell(f"mkdir west; mv {HOME} alone; install -d -m 700 {HOME}")
    box.machine.ip(
        *(f"address add 10.0.0.{n} dev lo" for n in (1, 2)),
        *(f"link add name w{n} type veth peer name r{n}" for n in (1, 2)),
        *(f"link set r{n} up" for n in (1, 2)),
    )
    box.shell(ssh + share + join)
    swapped = "NAME=west ADDRESS=10.0.0.2 PEER=east PEER_ADDRESS=10.0.0.1\ncd west\n"
    box.shell(
        swapped + re.findall(r"cat >>.*\nEND\n", join, re.S)[0] + "systemd-run --unit=west "
        "--same-dir -p Type=notify -E WIREVEIL_RUNTIME_DIR=/run/west "
        "wireveil run --inside w1 --outside w2 --name west --metrics off"
    )
    wait_until(lambda: box.status()["failover_safe"], "a failover was safe", PATIENCE / 3)
    box.shell(f"cd {HOME}\n{drill}")
    box.wait_for_traffic()
    client, server = connect(box.network.client, box.network.server, 4)
    asked = f"reveal {endpoint(server.getpeername())} --at now"
    answer = box.shell(f"{ssh}cd {HOME}\n" + re.sub(r"reveal \S+ --at \S+", asked, look_up))
    assert endpoint(client.getsockname()) in answer.splitlines()
    box.stop()
    box.shell(f"systemctl stop west; rm -r {HOME}; mv alone {HOME}")


def bond(name, members):
    yield f"link add {name} up type bond mode 802.3ad lacp_rate fast miimon 100 xmit_hash_policy 1"
    yield from (f"link set {member} master {name}" for member in members)


def bridge(name, *ports):
    yield f"link add {name} up type bridge mcast_snooping 0"
    yield from (f"link set {port} up master {name}" for port in ports)


def cables(box, *pairs):
    box.machine.ip(*(f"link add name {near} type veth peer name {far}" for near, far in pairs))
    # As on a real cable, a frame has its checksum and its tag.
    names = " ".join(name for pair in pairs for name in pair)
    box.shell(f"for name in {names} eth1 eth2; do ethtool -K $name gro off; done")
    box.shell(f"for name in {names}; do ethtool -K $name tx off txvlan off rxvlan off; done")


def wait_for_lacp(box, *names):
    def is_whole(name):
        state = box.shell(f"cat /proc/net/bonding/{name}")
        # Each member and its partner are collecting and distributing.
        return "Number of ports: 2" in state and state.count("port state: 63") == 4

    wait_until(lambda: time.sleep(1) or all(map(is_whole, names)), "LACP agreed", PATIENCE / 3)


def test_on_an_lacp_bond_and_its_vlans(box):
    """A switch, made of the guest's own bridges, has each side on a VLAN of one bundle."""
    box.shell("sysctl -w net.ipv6.conf.{all,default}.disable_ipv6=1 || true")
    cables(box, ("s0", "m0"), ("s1", "m1"))
    box.machine.ip(
        *bond("switch", ("s0", "s1")),
        *bond("trunk", ("m0", "m1")),
        *(
            f"link add {name}.{vlan} up link {name} type vlan id {vlan}"
            for name in ("switch", "trunk")
            for vlan in (100, 200)
        ),
        *bridge("access", "eth1", "switch.100"),
        *bridge("edge", "eth2", "switch.200"),
    )
    wait_for_lacp(box, "switch", "trunk")
    box.start("--inside trunk.100 --outside trunk.200")
    box.check_traffic(flows=8)
    box.stop()

    box.machine.ip("link del trunk.100", "link del trunk.200")
    box.start("--inside trunk,vlan=100 --outside trunk,vlan=200")
    box.check_traffic(flows=8)
    box.stop()
    box.machine.ip(*(f"link del {name}" for name in ("trunk", "switch", "s0", "s1")))


def test_each_member_of_a_bundle_passes_through(box):
    cables(box, *((f"{side}{n}", f"box-{side}{n}") for side in "ae" for n in (0, 1)))
    box.machine.ip(
        *bond("near", ("a0", "a1")),
        *bond("far", ("e0", "e1")),
        "link set near master access",
        "link set far master edge",
    )
    box.start("--inside box-a0 --outside box-e0 --inside box-a1 --outside box-e1")
    wait_for_lacp(box, "near", "far")
    box.check_traffic(flows=8)
    # LACP alone sends a frame a second; each of these flows sends five.
    assert all(port["received"] for port in box.status()["ports"])
    box.machine.ip("link set a0 down")
    wait_until(lambda: "NO-CARRIER" in box.shell("ip link show e0"), "the fault was passed on", 120)
    box.check_traffic(flows=8)
    box.stop()
    box.machine.ip(*(f"link del {name}" for name in ("access", "edge", "near", "far")))


def test_jumbo_frames_on_vfio_without_hugepages(box):
    bind = commands_under("operations.md", "### PCI devices")[0]
    assert all(address in bind for address in PCI.values())
    box.shell(bind)
    box.set_hosts_mtu(JUMBO)
    box.check_traffic(JUMBO_SIZES)
    assert drivers(box) == ["net_e1000_em", "net_virtio"]
    box.check_forwarder_is_confined()
    client, server = connect(box.network.client, box.network.server, 6)
    for sender, receiver in ((client, server), (server, client)):
        receiver.settimeout(60)
        # More frames than there are buffers, so a leak of them would stop it.
        transfer(sender, receiver, 128 << 20)


def newer_package(box):
    """The same files, under a later version."""
    (package,) = box.machine.directory.glob("wireveil_*.deb")
    tree = box.machine.directory / "tree"
    subprocess.run(["dpkg-deb", "--raw-extract", package, tree], check=True)
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>.1", control.read_text()))
    subprocess.run(
        ["dpkg-deb", "-Zzstd", "-z1", "--build", tree, tree.with_name("newer.deb")], check=True
    )
    shutil.rmtree(tree)
    return SHARED / "newer.deb"


def test_a_connection_outlives_a_reload_restarts_and_an_upgrade(box):
    before = mishaps(box.network)
    client, server = connect(box.network.client, box.network.server, 4)
    real, seen = endpoint(client.getsockname()), endpoint(server.getpeername())

    def talk():
        for sender, receiver in ((client, server), (server, client)):
            receiver.settimeout(PATIENCE / 3)
            transfer(sender, receiver, 100)

    with ThreadPoolExecutor() as threads:
        change = f"""sed -i 's/^cipher = "ff3-1"/cipher = "ff1"/' {HOME}/wireveil.toml"""
        reloaded = threads.submit(box.shell, f"{change}; systemctl reload wireveil")
        while not reloaded.done():
            talk()
            time.sleep(0.5)
        reloaded.result()
    # From here on, only its pin holds the connection.
    assert box.wireveil(f"map {real}") != seen
    for command in (
        f"wireveil restart -c {HOME}/wireveil.toml",
        "sysctl -w vm.nr_hugepages=256; systemctl restart wireveil",
        # As if the NICs had been bound before the package came.
        f"chgrp root /dev/vfio/[0-9]*; apt-get install -y {newer_package(box)}",
    ):
        process = box.unit("MainPID")
        box.news()
        box.shell(command)
        assert "stopped after" in box.news()
        box.wait_for_traffic()
        talk()
        assert box.unit("MainPID") not in (process, "0")
        assert box.unit("NRestarts") == "0"
    assert uses_hugepages(box)
    assert "deleted" not in box.shell("readlink /proc/$(pidof wireveil-nic)/exe")
    box.check_forwarder_is_confined()
    assert mishaps(box.network) == before
    remote = endpoint(server.getsockname())
    assert box.wireveil(f"reveal {seen} --proto tcp --remote {remote} --at now") == real


def test_a_bad_file_fails_a_reload_and_stops_nothing(box):
    box.shell(f"cd {HOME}; cp -p wireveil.toml /root; echo nonsense >>wireveil.toml")
    box.shell("if systemctl reload wireveil; then exit 1; fi")
    box.shell(f"cp /root/wireveil.toml {HOME}")
    box.check_traffic()
    assert box.unit("NRestarts") == "0"


def test_a_purge_stops_it_and_keeps_the_seed_and_the_archive(box):
    # For the next step. A checkout has an environment of its own, as the package does.
    box.shell("""
        mkdir -p /opt/wireveil; cp -al /usr/lib/wireveil /opt/wireveil/.venv; cd /opt/wireveil/.venv
        ln -sf /usr/bin/python3 bin/python
        sed 's|/usr/lib/wireveil|/opt/wireveil/.venv|' /usr/bin/wireveil >bin/wireveil
        chmod +x bin/wireveil
    """)
    seed = box.shell(f"cat {HOME}/wireveil.seed")
    box.news()
    assert f"{HOME} is kept" in box.shell("apt-get purge -y wireveil")
    assert "stopped after" in box.news()
    assert not box.passes()
    assert box.shell(f"cat {HOME}/wireveil.seed") == seed
    box.shell(f"test -s {HOME}/wireveil.archive/periods.jsonl; test ! -e /usr/lib/wireveil")


def test_from_opt_as_root_on_uio_with_hugepages(box):
    shutil.copytree(ROOT / "deploy", box.machine.directory / "deploy")
    box.shell(f"cp -r {SHARED}/deploy /opt/wireveil; mv {HOME} /root/earlier")
    for address in PCI.values():
        box.shell(f"driverctl set-override {address} uio_pci_generic")
    install = commands_under("operations.md", "### From a checkout")[0]
    box.shell(
        install.replace("--inside eth1 --outside eth2", ON_PCI).replace(
            POOLS[4], " ".join(POOLS.values())
        )
    )
    box.check_traffic(JUMBO_SIZES)
    assert box.shell(f"stat -c %U /proc/{box.unit('MainPID')}/task") == "root\n"
    assert uses_hugepages(box)
    box.check_forwarder_is_confined()
    box.shell("systemd-analyze security --threshold=49 wireveil; systemctl reload wireveil")
    box.stop()


def test_from_opt_as_root_on_vfio_and_on_veth(box):
    for address in PCI.values():
        box.shell(f"driverctl set-override {address} vfio-pci")
    box.start(ON_PCI)
    box.check_traffic(JUMBO_SIZES)
    box.stop()

    box.shell("ip netns add far")
    box.machine.ip(*(f"link add name v{n} type veth peer name far{n} netns far" for n in (1, 2)))
    box.news()
    box.start("--inside v1 --outside v2")
    box.shell(f"/opt/wireveil/.venv/bin/wireveil restart -c {HOME}/wireveil.toml")
    box.check_forwarder_is_confined()
    box.stop()
    news = box.news()
    assert "v1's peer far1: offloads off" in news
    assert "(inside, net_af_xdp)" in news
