"""A fleet of boxes in memory on a real etcd, and its operator's commands."""

import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from itertools import count

import pytest
from click.testing import CliRunner

from testbed.box import wait_until
from testbed.etcd import Cluster
from testbed.in_memory_site import InMemorySite
from tests.support.certificates import make_pki
from tests.support.needs import need_tools
from tests.support.site import SEED
from wireveil.cli.main import wireveil
from wireveil.common.errors import WireveilError
from wireveil.config.load import load_own
from wireveil.fleet.store import open_store

POOL = "198.51.100.0/24"
SETTINGS = f"""
[keys]
offset = "{{offset}}s"
[pins]
learn_ms = 200
[[list]]
name = "out"
file = "out.txt"
[[pool]]
prefix = "{POOL}"
exempt = ["@out"]
"""
_fleets = count()


class Cable(ExitStack):
    """Relays a site's connections to etcd, until it is cut."""

    def __init__(self, far):
        super().__init__()
        self._far, self._ends, self.is_cut = (far.host, far.port), [], False
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.endpoint = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.callback(self.cut)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                far = socket.socket()
                if self.is_cut or far.connect_ex(self._far):
                    near.close()
                    far.close()
                    continue
                self._ends += [near, far]
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink):
        with suppress(OSError), source:
            while (data := source.recv(1 << 16)) and not self.is_cut:
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def cut(self):
        self.is_cut = True
        while self._ends:
            with suppress(OSError):
                self._ends.pop().shutdown(socket.SHUT_RDWR)


class Fleet(ExitStack):
    def __init__(self, folder, cluster, pki):
        super().__init__()
        self.folder, self.endpoint, self.pki = folder, cluster.endpoints[0], pki
        self.name, self.sites, self.cables = f"fleet{next(_fleets)}", {}, {}
        self.settings = SETTINGS.format(
            offset=(int(time.time()) + 43200) % 86400
        )  # No rotation is near.
        (folder / "out.txt").write_text("198.51.100.9\n")
        self.desk = self.own_file("ops", self.endpoint)
        self.store = self.enter_context(open_store(load_own(self.desk)))

    def own_file(self, name, endpoint, more=""):
        (self.folder / name).mkdir(exist_ok=True)
        more += f'\ncertificate = "{self.pki}/{name}.pem"' if self.pki else ""
        (path := self.folder / name / "wireveil.toml").write_text(
            f'# Our {name}.\n[pins]\nflows = 4096\n[fleet]\nname = "{self.name}"\n'
            f'endpoints = ["{endpoint}"]\n{more}'
        )
        return path

    def start(self, name, more="", seed=SEED, waits=True, **options):
        """Or starts it again, with the files that it had."""
        if name in self.sites:
            self.sites[name].close()
            path = self.sites[name].config
        else:
            self.cables[name] = self.enter_context(Cable(self.endpoint))
            path = self.own_file(name, self.cables[name].endpoint, f'site = "{name}"\n{more}')
            path.with_suffix(".seed").touch(0o600)
            path.with_suffix(".seed").write_text(seed.hex())
        site = self.sites[name] = InMemorySite(path, **options)
        self.callback(site.close)
        if waits and not self.cables[name].is_cut:
            wait_until(lambda: any(b.startswith(name) for b in self.store.reports()), "it was live")
        return site

    def run(self, *arguments, config=None):
        """Returns all that it printed, or raises the command's error."""
        words = ["-c", str(config or self.desk), *map(str, arguments)]
        result = CliRunner().invoke(wireveil, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stderr + result.stdout

    def file(self, more=""):
        (path := self.folder / "fleet.toml").write_text(self.settings + more)
        return path

    def push(self, more="", *options):
        return self.run("fleet", "push", self.file(more), *options)

    def survey(self):
        """What `fleet status --json` prints; its failure must match that."""
        words = ["fleet", "status", "--json", "-c", str(self.desk), "--timeout", "30"]
        result = CliRunner().invoke(wireveil, words)
        found = json.loads(result.stdout)
        assert isinstance(result.exception, WireveilError) != found["agree"]
        return found

    def state(self, name):
        with self.sites[name].paused():
            return self.sites[name].status()["fleet"]

    def wait(self, *names, **wanted):
        for name in names or self.sites:
            wait_until(lambda n=name: wanted.items() <= self.state(n).items(), f"{name}: {wanted}")

    def wait_for_problem(self, name, words):
        wait_until(lambda: words in (self.state(name)["problem"] or ""), f"{name} said {words}")


@pytest.fixture(scope="session")
def secure_etcd(tmp_path_factory):
    need_tools("etcd")
    folder = tmp_path_factory.mktemp("fleet")
    holders = "--site west --site east --site north --operator ops --operator gone --etcd etcd1"
    pki = make_pki(folder, holders)
    with Cluster(folder, 1, pki) as cluster:
        yield cluster, pki
