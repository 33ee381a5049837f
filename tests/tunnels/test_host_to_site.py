"""The agent on a real Linux kernel, with a software NIC as its gateway.

west -- (wire) -- internet -- east, a home's router -- guest
           `-- the controller's own cable --'
"""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed.box import WIREVEIL, wait_until, wireveil
from testbed.kernel import INTERFACE, Kernel, can_boot_kernel
from testbed.namespace import cable
from testbed.tunnels import ENDPOINTS, HOSTS, Controller, site, start_node, write_profile
from tests.support.needs import need, need_tools
from tests.tunnels.nodes import certs
from tests.tunnels.traffic import ECHO_SERVER, PORT, Conversation, Wiretap, talk_through_renewals

CONTROLLER = "198.18.0.1:9560"
DEAD_CONTROLLER = "198.18.0.9"
OWN, LENT = "172.16.0.2", {4: "10.9.0.2", 6: "fd00:9::2"}
MOVED, OWN_V6 = "172.16.0.3", "fd00:7::2"
LENT_V4 = {"addresses": [LENT[4]]}
ALICE = {"host": "alice", "addresses": list(LENT.values())}
KNOCK = """
import contextlib, socket, sys, time
for _ in range(9000):
    with socket.socket(type=socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
        sender.sendto(b"secret", (sys.argv[1], 9))
    time.sleep(0.01)
"""


class Home:
    def __init__(self, sites, folder, *options):
        self.folder, self.router = folder, sites.hosts["east"]
        self.router.ip("link delete uplink")
        cable(self.router, "uplink", sites.internet, "home")
        sites.internet.ip("link set home master switch")
        cable(self.router, "control", sites.wire, "control")
        self.router.sysctl({"net.ipv4.ip_forward": 1, "net.ipv6.conf.all.forwarding": 1})
        self.router.ip(
            f"address add {ENDPOINTS['east'][4]}/28 dev uplink",
            f"address add {ENDPOINTS['east'][6]}/64 dev uplink",
            "address add 198.18.0.2/30 dev control",
            f"route add blackhole {DEAD_CONTROLLER}",
            f"route add default via {ENDPOINTS['west'][4]}",
        )
        sites.wire.ip("address add 198.18.0.1/30 dev control", "route add default via 198.18.0.2")
        with ThreadPoolExecutor() as threads:
            booting = threads.submit(Kernel, self.router)
            self.node = start_node(sites.wire, folder, "west", *options)
            self.guest = booting.result()
        self.router.ip("address add 172.16.0.1/24 dev guest", "address add fd00:7::1/64 dev guest")
        self.guest.ip(
            f"address add {OWN}/24 dev {INTERFACE}",
            f"address add {OWN_V6}/64 dev {INTERFACE}",
            "route add default via 172.16.0.1",
            "route add ::/0 via fd00:7::1",
            # Somebody else's, which the agent must leave alone.
            "xfrm policy add src 172.31.0.1 dst 172.31.0.2 dir out "
            "tmpl src 172.31.0.1 dst 172.31.0.2 proto esp reqid 1 mode tunnel",
        )
        self.untouched = self.guest_state()
        self._wire, self._options = sites.wire, options

    def start_controller(self):
        nodes = {"west": "127.0.0.1"}
        return Controller(self._wire, self.folder, *self._options, nodes=nodes, listen=CONTROLLER)

    def start_agent(self, *tunnels):
        certificate = self.folder / "pki/alice.pem"
        agent = self.guest.start(
            *(WIREVEIL, "agent", "--controller", CONTROLLER, "--certificate", certificate),
            *("--controller", DEAD_CONTROLLER, *self._options),
        )
        wait_until(
            lambda: agent.returncode or all(f"tunnel {t}: up" in agent.stderr for t in tunnels),
            "the agent's tunnels were up",
            90,
        )
        assert agent.returncode is None, agent.stderr
        return agent

    def guest_state(self):
        routes = "for f in 4 6; do ip -$f route show table 30582 2>/dev/null; done; ip -6 rule"
        return self.guest.ip("xfrm state", "xfrm policy", "rule", "address show lo") + (
            self.guest.run("sh", "-c", routes)
        )

    def sas_at_node(self):
        counts = self.node.status()["esp"]
        return counts["outbound_sas"] + counts["inbound_sas"]


@pytest.fixture(autouse=True)
def _kernel():
    need(can_boot_kernel(), "user-mode-linux")


def test_tcp_loses_nothing_in_100_renewals_nor_while_the_controller_is_down(sites, folder):
    home = Home(sites, folder)
    server = home.guest.python(ECHO_SERVER)
    write_profile(folder / "tunnels/office.toml", ALICE, site("west"), soft_limit=20)
    # Two quiet ones besides: from the host's own address, and with IPv6 outside.
    others = {"own": ({"host": "alice"}, 4, "10.1.1.1"), "six": (ALICE | LENT_V4, 6, "10.1.2.1")}
    for name, (alice, family, target) in others.items():
        sites.hosts["west"].ip(f"address add {target} dev lo")
        write_profile(
            folder / f"tunnels/{name}.toml", alice, site("west", family, networks=[target])
        )
    controller = home.start_controller()
    agent = home.start_agent("office", *others)
    wait_until(lambda: server.stdout, "the guest listened")
    wiretap = Wiretap(sites.internet, "west")
    conversation = Conversation(sites.hosts["west"], home.guest, LENT[4])

    talk_through_renewals(conversation, wiretap, 100)
    controller.process.kill()
    controller.process.wait()
    for _ in range(20):
        conversation.exchange()
    controller = home.start_controller()
    talk_through_renewals(conversation, wiretap, 5)
    conversation.assert_nothing_lost()

    Conversation(sites.hosts["west"], home.guest, LENT[6]).exchange()
    for _, _, target in others.values():
        home.guest.run("ping", "-c1", "-w20", target)
    assert OWN_V6 in wiretap.read().spis
    assert not wiretap.clear
    assert not home.guest.xfrm_errors()
    assert not home.node.status()["dropped"].keys() - {"no-policy"}

    # The node sees none of these packets, so only the kernel can ask for renewal.
    home.router.ip(f"route add blackhole {ENDPOINTS['west'][4]}")
    sent_under = re.search(
        r"esp spi (0x\w+) reqid", home.guest.ip("xfrm policy list dir out dst 10.1.0.0/24")
    )[1]
    home.guest.run("ping", "-c25", "-l25", "-W0.1", HOSTS["west"][4], check=False)
    wait_until(lambda: sent_under not in home.guest.ip("xfrm policy"), "the SA was renewed")

    assert agent.stop() == 0
    assert home.guest_state() == home.untouched
    wait_until(lambda: not home.sas_at_node(), "the node forgot the host")


def test_behind_a_nat_with_every_suite_until_revoked(sites, folder):
    need_tools("nft")
    home = Home(sites, folder, "--insecure")
    home.router.run(
        "nft",
        "table ip nat { chain out { type nat hook postrouting priority 100; "
        f"ip saddr 172.16.0.0/24 snat to {ENDPOINTS['east'][4]} fully-random; }}; }}",
    )
    west = sites.hosts["west"]
    server = west.start(sys.executable, "-Sc", ECHO_SERVER, stdout=subprocess.PIPE)
    suites = {
        "gcm": {"suite": "aes-gcm", "aes_bits": 128, "esn": False},
        "sha": {"suite": "aes-ctr-hmac-sha256"},
        "md5": {"suite": "aes-ctr-hmac-md5"},
        "null": {"suite": "null"},
    }
    targets = [f"10.1.0.{10 + n}" for n in range(len(suites))]
    for target, (name, settings) in zip(targets, suites.items(), strict=True):
        west.ip(f"address add {target} dev lo")
        gateway = site("west", networks=[target], ports=[f"{PORT - 3}-{PORT + 5}"])
        alice = ALICE | LENT_V4
        write_profile(folder / f"tunnels/{name}.toml", alice, gateway, protocol="tcp", **settings)
    # It takes all else, even the ways to the gateway and to the controller.
    write_profile(folder / "tunnels/all.toml", ALICE, site("west", networks=["0.0.0.0/0", "::/0"]))
    controller = home.start_controller()

    # One that is killed leaves its entries for the next, and nothing slips out in between.
    home.start_agent("all", *suites).stop(signal.SIGKILL)
    wiretap, knocking = Wiretap(sites.internet, "west"), home.guest.python(KNOCK, targets[0])
    agent = home.start_agent("all", *suites)
    assert knocking.stop() == -signal.SIGTERM
    assert f"src {OWN}" in home.guest.ip(f"route get {DEAD_CONTROLLER}")
    assert not wiretap.read().clear
    wiretap = Wiretap(sites.internet, "west")
    assert server.stdout.readline()
    client = home.guest.python(
        "import socket, sys\n"
        "for address in sys.argv[1:]:\n"
        f"    peer = socket.create_connection((address, {PORT}), 30)\n"
        "    peer.sendall(b'x' * 9000)\n"
        "    print(peer.getsockname()[0], len(peer.makefile('rb').read(9000)))",
        *targets,
        *HOSTS["west"].values(),
    )
    assert client.wait() == 0, client.stdout + client.stderr
    assert client.stdout.splitlines() == [f"{LENT[4]} 9000"] * 5 + [f"{LENT[6]} 9000"]
    assert list(map(len, wiretap.read().spis.values())) == [5, 5]
    assert wiretap.in_udp
    assert not wiretap.clear

    # A link that goes down takes its routes along. Until they are back, nothing leaves in clear.
    home.guest.ip(
        f"link set {INTERFACE} down",
        f"address replace {MOVED}/24 dev {INTERFACE}",
        f"link set {INTERFACE} up",
        f"route add default via 172.16.0.1 src {MOVED}",
    )
    home.guest.run("ping", "-c1", "-W0.1", HOSTS["west"][4], check=False)
    wait_until(lambda: agent.stderr.count("tunnel all: up") == 2, "the agent followed the move")
    home.guest.run("ping", "-c1", "-w20", HOSTS["west"][4])
    assert not wiretap.read().clear

    wireveil("tunnel", "remove", "null", "-c", controller.config)
    wait_until(lambda: agent.stderr.count("tunnel all: up") == 3, "the agent came back")
    assert targets[-1] not in home.guest_state()

    certs(folder, "--revoke", "alice")
    assert agent.wait() == 1
    assert "the certificate of host alice is revoked" in agent.stderr
    assert "Traceback" not in agent.stderr + controller.log
    assert home.guest_state() == home.untouched
    wait_until(lambda: not home.sas_at_node(), "the node forgot the host")
