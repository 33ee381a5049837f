"""The software NIC and a real Linux kernel, with a tunnel of each kind between them.

host -- inside (wire) outside -- Linux
"""

import os
import random
import select
import socket
from contextlib import ExitStack, closing
from typing import NamedTuple

from testbed.box import Box, wait_until, wireveil
from testbed.kernel import INTERFACE, Kernel, can_boot_kernel
from testbed.namespace import Namespace, can_make_namespaces
from tests.esp.support import FAR, NEAR, NEAR_HOST, SUITES, protect, sa_pair
from tests.support.needs import need
from tests.support.site import Site
from wireveil.device.nic.process import PROGRAM

FAMILY = {4: socket.AF_INET, 6: socket.AF_INET6}
_IP_MTU = {4: (socket.IPPROTO_IP, 14), 6: (socket.IPPROTO_IPV6, 24)}
_NEVER_SET_DF = socket.IPPROTO_IP, 10, 5  # IP_MTU_DISCOVER, IP_PMTUDISC_OMIT

_ECHO = """
import socket, threading
UDP_ENCAP, ESP_IN_UDP = 100, 2
kept = []
for family in socket.AF_INET, socket.AF_INET6:
    kept.append(socket.socket(family, socket.SOCK_DGRAM))
    if family == socket.AF_INET6:
        kept[-1].setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    kept[-1].setsockopt(socket.IPPROTO_UDP, UDP_ENCAP, ESP_IN_UDP)
    kept[-1].bind(("", 4500))
def echo(client):
    with client:
        while data := client.recv(65536):
            client.sendall(data)
server = socket.create_server(("", 7), family=socket.AF_INET6, dualstack_ipv6=True)
# With IP_PMTUDISC_OMIT it ignores the tunnel's MTU, so that Linux must fragment the ESP.
datagrams = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
datagrams.setsockopt(socket.IPPROTO_IP, 10, 5)
datagrams.setsockopt(socket.IPPROTO_IP, 8, 1)  # IP_PKTINFO, to answer from the same address
datagrams.bind(("", 7))
def echo_datagrams():
    while True:
        data, ((level, kind, info),), _, client = datagrams.recvmsg(65536, 64)
        datagrams.sendmsg([data], [(level, kind, bytes(4) + info[4:])], 0, client)
threading.Thread(target=echo_datagrams).start()
print("listening")
while True:
    threading.Thread(target=echo, args=[server.accept()[0]]).start()
"""


class Kind(NamedTuple):
    suite: str
    inner: int = 4
    outer: int = 4
    esn: bool = False
    udp: bool = False

    @property
    def number(self):
        return KINDS.index(self) + 1

    @property
    def spis(self):
        return 0x100 * self.number + 1, 0x100 * self.number + 2

    @property
    def far_host(self):
        return f"10.2.0.{self.number}" if self.inner == 4 else f"fd00:2::{self.number}"


KINDS = [
    *map(Kind, SUITES),
    Kind("gcm-256", esn=True),
    Kind("ctr-256-sha256", esn=True),
    Kind("gcm-256", udp=True),
    Kind("gcm-256", 6, 6),
    Kind("gcm-256", 4, 6),
    Kind("gcm-256", 6, 4),
    Kind("ctr-128-sha256", 6, 6, udp=True),
]


def _algorithms(suite, spi):
    cipher, mac = (f"0x{key.hex()}" for key in suite.split_key(spi))
    return {
        "aes-gcm": f"aead rfc4106(gcm(aes)) {cipher} 128",
        "aes-ctr-hmac-sha256": f"enc rfc3686(ctr(aes)) {cipher} auth-trunc hmac(sha256) {mac} 128",
        "aes-ctr-hmac-md5": f"enc rfc3686(ctr(aes)) {cipher} auth-trunc hmac(md5) {mac} 96",
        "null": 'enc ecb(cipher_null) "" auth digest_null ""',
    }[suite.name]


def _xfrm(kind):
    gateways, hosts = (NEAR[kind.outer], FAR[kind.outer]), (NEAR_HOST[kind.inner], kind.far_host)
    yield f"address add {kind.far_host} dev lo"
    for spi, way, step in zip(kind.spis, ("in", "out"), (1, -1), strict=True):
        tunnel = "src {} dst {} proto esp".format(*gateways[::step])
        common = f"reqid {kind.number} mode tunnel"
        options = "replay-window 32 flag af-unspec" + " esn" * kind.esn
        options += f" encap espinudp 4500 4500 {gateways[0]}" * kind.udp
        algorithms = _algorithms(SUITES[kind.suite], spi)
        yield f"xfrm state add {tunnel} spi {spi} {common} {algorithms} {options}"
        yield (
            "xfrm policy add src {} dst {}".format(*hosts[::step])
            + f" dir {way} tmpl {tunnel} {common}"
        )


def configure(site, engine):
    tables = f'[esp]\nengine = "{engine}"\n'
    for kind in KINDS:
        tables += protect(kind.inner, dst=kind.far_host, out_spi=kind.spis[0], in_spi=kind.spis[1])
        ports = [4500, 4500] if kind.udp else None
        options = {"spis": kind.spis, "esn": kind.esn, "udp_ports": ports}
        tables += sa_pair(site, SUITES[kind.suite], kind.outer, **options)
    return site.configure(top=tables, keys={"rotate": "36500d"}).config


def _lay_out(stack):
    host, wire, far = (stack.enter_context(Namespace(role)) for role in ("host", "wire", "far"))
    host.sysctl({"net.ipv6.conf.default.accept_dad": 0})
    for namespace in wire, far:
        namespace.sysctl({"net.ipv6.conf.default.disable_ipv6": 1})
    for end, side in ((host, "inside"), (far, "outside")):
        end.ip(f"link add uplink up type veth peer name {side} netns {wire.name}")
    kernel = Kernel(far, bridge="uplink")
    for family, length, everywhere in ((4, 24, "0.0.0.0/0"), (6, 64, "::/0")):
        # The host answers ARP for the tunnels' endpoint, which the wire takes the ESP of.
        host.ip(
            f"address add {NEAR[family]}/{length} dev uplink",
            f"address add {NEAR_HOST[family]} dev lo",
            f"route add {everywhere} via {FAR[family]} src {NEAR_HOST[family]}",
        )
        kernel.ip(
            f"address add {FAR[family]}/{length} dev {INTERFACE}",
            f"route add {everywhere} via {NEAR[family]}",
        )
    return host, wire, kernel


def echo(host, kind):
    message = random.Random(kind.number).randbytes(20_000 + kind.number)
    with closing(host.socket(FAMILY[kind.inner], socket.SOCK_STREAM)) as connection:
        connection.settimeout(30)
        connection.connect((kind.far_host, 7))
        connection.sendall(message)
        connection.shutdown(socket.SHUT_WR)
        assert connection.makefile("rb").read() == message, kind


def echo_without_df(host, kind):
    with closing(host.socket(socket.AF_INET, socket.SOCK_DGRAM)) as client:
        client.setsockopt(*_NEVER_SET_DF)
        client.settimeout(30)
        client.connect((kind.far_host, 7))
        for size in 1472, 4000:
            message = random.Random(size).randbytes(size)
            client.send(message)
            assert client.recv(65536) == message, kind


def learn_path_mtu(host, kind):
    sender = host.socket(FAMILY[kind.inner], socket.SOCK_DGRAM)
    sender.connect((kind.far_host, 9))
    sender.send(bytes(1452 if kind.inner == 6 else 1472))
    wait_until(lambda: sender.getsockopt(*_IP_MTU[kind.inner]) < 1500, "the host was told")
    return sender.getsockopt(*_IP_MTU[kind.inner])


def test_every_suite_carries_tcp_both_ways_through_apply_and_a_crash(tmp_path):
    need(can_make_namespaces(), "the right to make namespaces")
    need(PROGRAM.exists(), "a build with DPDK")
    need(can_boot_kernel(), "user-mode-linux")
    site = Site(tmp_path)
    with ExitStack() as stack:
        host, wire, kernel = _lay_out(stack)
        server = kernel.python(_ECHO)
        kernel.ip(*(command for kind in KINDS for command in _xfrm(kind)))
        box = Box(wire, configure(site, "auto"), "--insecure")
        wait_until(lambda: server.stdout or server.stderr, "the guest listened")
        assert [learn_path_mtu(host, k) for k in (KINDS[0], Kind("gcm-256", 6, 6))] == [1446, 1426]
        for kind in KINDS:
            echo(host, kind)
        wireveil("apply", "--insecure", "-c", configure(site, "micro-c"))
        for kind in KINDS:
            echo(host, kind)
        for kind in (over_ipv4 := [kind for kind in KINDS if kind.inner == 4]):
            echo_without_df(host, kind)
        status = box.status()
        # Linux sent each kind's answers in two fragments and in three.
        (merged,) = (row for row in status["counters"] if row["reason"] == "esp-reassembled")
        assert merged["packets"] == 3 * len(over_ipv4)
        assert status["esp"]["engine"] == "micro-c"
        assert set(status["dropped"]) == {"too-big"}
        assert [sa["packets"] >= 28 for sa in status["esp"]["sas"]] == [True] * 2 * len(KINDS)
        assert "0x101" in wireveil("status", "-c", site.config)

        # The kernel's replay window takes only numbers that are new.
        nic = os.pidfd_open(box.nic_process_id())
        box.process.kill()
        select.select([nic], [], [], 30)
        os.close(nic)
        Box(wire, site.config, "--insecure")
        for kind in KINDS[0], Kind("gcm-256", esn=True):
            echo(host, kind)
        assert kernel.xfrm_errors() == {}
