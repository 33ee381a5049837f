"""Conversations between the test network's hosts, through Linux's own stack."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from scapy.arch.linux import L2ListenSocket
from scapy.layers.l2 import Ether

from testbed.network import CLIENT, SERVER
from tests.support.site import ETHER
from wireveil.common.endpoint import Endpoint

FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_SOL_PACKET, _PACKET_IGNORE_OUTGOING = 263, 23


def endpoint(socket_address):
    return str(Endpoint.parse(socket_address[0])._replace(port=socket_address[1]))


def connect(client_host, server_host, family, address=None, port=0):
    listener = server_host.socket(FAMILIES[family], socket.SOCK_STREAM)
    listener.bind((address or SERVER[family], port))
    listener.listen()
    client = client_host.socket(FAMILIES[family], socket.SOCK_STREAM)
    client.connect(listener.getsockname())
    server = server_host.enter_context(listener.accept()[0])
    server.settimeout(5)
    return client, server


def transfer(sender, receiver, size):
    content = random.Random(size).randbytes(size)
    sender.settimeout(60)
    with ThreadPoolExecutor() as threads, receiver.makefile("rb") as stream:
        threads.submit(sender.sendall, content)
        assert stream.read(size) == content


def udp_pair(network, family):
    client = network.client.socket(FAMILIES[family], socket.SOCK_DGRAM)
    server = network.server.socket(FAMILIES[family], socket.SOCK_DGRAM)
    client.bind((CLIENT[family], 0))
    server.bind((SERVER[family], 0))
    client.connect(server.getsockname())
    return client, server


def exchange(client, server, content=b"hello"):
    """One datagram each way. Returns the endpoint that the server saw."""
    client.send(content)
    received, seen = server.recvfrom(65536)
    server.sendto(received, seen)
    assert client.recv(65536) == content
    return endpoint(seen)


def frames_at(host, interface):
    """Returns a function that waits for some frames to or from ETHER, with their tags."""
    with host.entered():
        listener = host.enter_context(L2ListenSocket(interface))
    listener.ins.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
    listener.ins.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    listener.ins.settimeout(10)

    def receive(count):
        frames = iter(lambda: listener.recv_raw()[1], None)
        return list(islice((f for f in frames if ETHER.src in (Ether(f).src, Ether(f).dst)), count))

    return receive


def mishaps(network):
    """Resets sent or received, and packets for an address that the host has not got."""
    counts = []
    for host in (network.client, network.server):
        lines = [line.split() for line in host.run("cat", "/proc/net/snmp").splitlines()]
        stats = {
            n: int(v)
            for names, values in zip(lines[::2], lines[1::2], strict=True)
            for n, v in zip(names[1:], values[1:], strict=True)
        }
        counts += [stats[name] for name in ("OutRsts", "EstabResets", "InAddrErrors")]
    return counts
