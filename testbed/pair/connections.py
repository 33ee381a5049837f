"""TCP connections through a pair, between Linux's own stacks, that talk until they are closed."""

import resource
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from ipaddress import ip_network
from itertools import cycle, islice
from pathlib import Path

from testbed.box import wait_until
from testbed.pair.network import PATIENCE_SECONDS, POOL, SERVER, PairNetwork
from testbed.soak.traffic import Sighting

_PAUSE_SECONDS = 0.2
_TCP_THIN_LINEAR_TIMEOUTS = 16


class Connections(ExitStack):
    def __init__(self, network: PairNetwork, count: int) -> None:
        super().__init__()
        self._hosts, self._rounds = network.hosts, 0
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        self._ends = self._connect(count)
        self._stopping = threading.Event()
        self._talking = self.enter_context(ThreadPoolExecutor(1)).submit(self._talk)
        self.callback(self._stop)

    def _open(self, role: str, address: str) -> socket.socket:
        made = self._hosts[role].socket(socket.AF_INET, socket.SOCK_STREAM)
        made.settimeout(PATIENCE_SECONDS)
        # TCP then backs off less while a box is away, and so resumes sooner.
        made.setsockopt(socket.IPPROTO_TCP, _TCP_THIN_LINEAR_TIMEOUTS, 1)
        made.bind((address, 0))
        return made

    def _connect(self, count: int) -> list[tuple[socket.socket, socket.socket]]:
        """All at once, since a round trip can be slow on a busy machine."""
        listener = self._open("server", SERVER)
        listener.listen(count)
        addresses = islice(cycle(ip_network(POOL).hosts()), count)
        clients = [self._open("subscribers", str(address)) for address in addresses]
        for client in clients:
            client.setblocking(False)
            client.connect_ex(listener.getsockname())
            client.settimeout(PATIENCE_SECONDS)
        for number, client in enumerate(clients):
            client.sendall(b"%d" % number)
        servers = {}
        for _ in clients:
            server = self._hosts["server"].enter_context(listener.accept()[0])
            server.settimeout(PATIENCE_SECONDS)
            servers[int(server.recv(64))] = server
        return [(client, servers[number]) for number, client in enumerate(clients)]

    def _talk(self) -> None:
        while not self._stopping.wait(_PAUSE_SECONDS):
            words = [b"%d of round %d" % (n, self._rounds) for n in range(len(self._ends))]
            for way in (0, 1):
                for ends, word in zip(self._ends, words, strict=True):
                    ends[way].sendall(word)
                for ends, word in zip(self._ends, words, strict=True):
                    if (got := ends[1 - way].recv(64)) != word:
                        raise ConnectionError(f"{word!r} was sent, and {got!r} came")
            self._rounds += 1

    def _stop(self) -> None:
        self._stopping.set()
        for ends in self._ends:
            for end in ends:
                with suppress(OSError):
                    end.shutdown(socket.SHUT_RD)  # It ends a wait, and sends nothing.

    def sightings(self) -> list[Sighting]:
        """What the server would log, once every connection has talked both ways from now on.

        Raises if any has been reset, or got another's words.
        """
        wanted = self._rounds + 2
        wait_until(
            lambda: self._rounds >= wanted or self._talking.done() or self._resets(),
            "every connection had talked",
            2 * PATIENCE_SECONDS,
        )
        if resets := self._resets():
            raise ConnectionResetError(f"the hosts count {resets:,} resets")
        if self._talking.done():
            self._talking.result()
        second = int(time.time())
        return [
            Sighting(second, server.getpeername(), server.getsockname(), client.getsockname())
            for client, server in self._ends
        ]

    def _resets(self) -> int:
        """Those sent by either host, and the connections that one has ended."""
        total = 0
        for role in ("subscribers", "server"):
            with self._hosts[role].entered():
                lines = Path("/proc/thread-self/net/snmp").read_text().splitlines()
            names, values = (line.split() for line in lines if line.startswith("Tcp:"))
            counts = dict(zip(names, values, strict=True))
            total += int(counts["OutRsts"]) + int(counts["EstabResets"])
        return total
