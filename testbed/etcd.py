"""A real etcd of one member or several, on loopback or in namespaces."""

import json
import socket
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from http.client import HTTPConnection
from pathlib import Path

from testbed.box import wait_until
from testbed.namespace import Argument, Namespace
from wireveil.etcd.address import EtcdAddress

Host = tuple[Namespace | None, str]  # where a member runs, and its address there

_LOOPBACK = "127.0.0.1"


class Member:
    def __init__(self, name: str, folder: Path, host: Host, reserved: ExitStack) -> None:
        self.name, self.data, self._log = name, folder / f"{name}.etcd", folder / f"{name}.log"
        self.namespace, address = host
        self.endpoint, self.peer, self._metrics = (
            EtcdAddress(each, self._free_port(each, reserved))
            for each in (address, address, _LOOPBACK)
        )
        self.options: list[Argument] = [f"--listen-metrics-urls=http://{self._metrics}"]
        self.process: subprocess.Popen[bytes] | None = None

    def _free_port(self, address: str, reserved: ExitStack) -> int:
        """It stays bound, so that no other program gets it while the member is down."""
        with self.namespace.entered() if self.namespace else nullcontext():
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            holder = reserved.enter_context(socket.socket(family))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((address, 0))
        return int(holder.getsockname()[1])

    def start(self) -> None:
        inside = ["ip", "netns", "exec", self.namespace.name] if self.namespace else []
        own = ["etcd", f"--name={self.name}", f"--data-dir={self.data}"]
        with self._log.open("a") as log:
            command = [*inside, *own, *map(str, self.options)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def _page(self, path: str) -> str:
        if not self.process:
            return ""
        if self.process.poll() is not None:
            raise RuntimeError(f"etcd has ended:\n{self._log.read_text()[-2000:]}")
        connection = HTTPConnection(_LOOPBACK, self._metrics.port, timeout=5)
        with suppress(OSError), ExitStack() as stack:
            stack.callback(connection.close)
            with self.namespace.entered() if self.namespace else nullcontext():
                connection.connect()
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        return ""

    def is_healthy(self) -> bool:
        return bool(json.loads(self._page("/health") or "{}").get("health") == "true")

    def is_leader(self) -> bool:
        return "\netcd_server_is_leader 1\n" in self._page("/metrics")


class Cluster(ExitStack):
    """It is ready when made, and closing it kills its members.

    With `pki`, the folder of `wireveil certs --etcd etcd1 --etcd etcd2 ...`, it uses mutual TLS.
    """

    def __init__(
        self,
        folder: Path,
        members: int = 1,
        pki: Path | None = None,
        hosts: Sequence[Host] | None = None,
        election_ms: int = 1000,
    ) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        places = enumerate(hosts or [(None, _LOOPBACK)] * members, 1)
        self.members = [Member(f"etcd{n}", folder, host, self) for n, host in places]
        self.endpoints = [member.endpoint for member in self.members]
        scheme = "https" if pki else "http"
        peers = ",".join(f"{member.name}={scheme}://{member.peer}" for member in self.members)
        for member in self.members:
            member.options += [
                f"--initial-cluster={peers}",
                f"--listen-client-urls={scheme}://{member.endpoint}",
                f"--advertise-client-urls={scheme}://{member.endpoint}",
                f"--listen-peer-urls={scheme}://{member.peer}",
                f"--initial-advertise-peer-urls={scheme}://{member.peer}",
                "--enable-grpc-gateway=false",
                "--auto-compaction-retention=10m",
                # A lone member would wait for a whole election, at each start.
                f"--election-timeout={election_ms if self.members[1:] else 100}",
                f"--heartbeat-interval={election_ms // 10 if self.members[1:] else 10}",
            ]
            for side in ("--", "--peer-") if pki else ():
                member.options += [
                    f"{side}cert-file={pki}/{member.name}.pem",
                    f"{side}key-file={pki}/{member.name}.pem",
                    f"{side}trusted-ca-file={pki}/ca.pem",
                    f"{side}client-cert-auth",
                ]
            self.callback(member.kill)
        try:
            self.start()
        except BaseException:
            self.close()
            raise

    def start(self) -> None:
        """Starts the members that are not running, and waits until all answer."""
        for member in self.members:
            if not member.process:
                member.start()
        for member in self.members:
            wait_until(member.is_healthy, f"{member.name} was healthy", 60)

    def leader(self) -> Member:
        leaders: list[Member] = []

        def is_elected() -> bool:
            leaders[:] = filter(Member.is_leader, self.members)
            return len(leaders) == 1

        wait_until(is_elected, "etcd had a leader")
        return leaders[0]
