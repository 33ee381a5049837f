"""The two boxes of a pair, with keys that rotate within seconds."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from testbed.box import Box, wait_until, wireveil
from testbed.pair.network import BOXES, PATIENCE_SECONDS, POOL, PairNetwork
from testbed.soak.look_ups import wrong_answers
from testbed.soak.traffic import Sighting
from wireveil.service.control import find_device, request

_CONFIG = """
[keys]
rotate = "{rotate}s"
archive = "{name}.archive"
[link]
propagate = true
[pins]
flows = {flows}
guard_ms = 50
[peers]
certificate = "pki/{name}.pem"
listen = "{address}"
sites = {{ {peer} = "{peer_address}" }}
[[pool]]
prefix = "{pool}"
unlink = ["ip-id", "tcp-timestamps"]
"""


class Pair:
    """No box runs until `start`."""

    def __init__(self, network: PairNetwork, rotate: int, flows: int = 4096) -> None:
        self.network, self._directory = network, network.directory
        self.boxes: dict[str, Box] = {}
        (self._directory / "wireveil.seed").touch(0o600)
        (self._directory / "wireveil.seed").write_text(os.urandom(32).hex())
        wireveil("certs", "--site", "east", "--site", "west", "-c", self._config("east"))
        for name, peer in (("east", "west"), ("west", "east")):
            ends = {"name": name, "address": BOXES[name], "peer": peer, "peer_address": BOXES[peer]}
            text = _CONFIG.format(rotate=rotate, flows=flows, pool=POOL, **ends)
            self._config(name).write_text(text)

    def _config(self, name: str) -> Path:
        return self._directory / f"{name}.toml"

    def start(self, name: str) -> None:
        host, config = self.network.hosts[name], self._config(name)
        self.boxes[name] = Box(host, config, "--name", name, inside="eth1", outside="eth2")

    def status(self, name: str) -> dict[str, Any]:
        """From its socket, since the command is too slow to poll with."""
        return dict(request(find_device(None, self._config(name)), "status"))

    def _is_safe(self, name: str) -> bool:
        return bool(self.status(name)["failover_safe"])

    def wait_until_redundant(self) -> None:
        self.network.wait_for_both_routes()
        for name in BOXES:
            is_safe = partial(self._is_safe, name)
            wait_until(is_safe, f"{name} said that a failover was safe", PATIENCE_SECONDS)

    def wait_for_rotation(self, name: str) -> None:
        box = self.boxes[name]
        before = box.log.count("new keys")
        wait_until(
            lambda: box.log.count("new keys") > before, f"{name} had rotated", PATIENCE_SECONDS
        )

    def wrong_answers(self, sightings: Sequence[Sighting]) -> list[str]:
        """With both archives, since either box may have carried a flow."""
        options = "--proto", "tcp", "--archive", self._directory / "west.archive"
        return wrong_answers(self._config("east"), sightings, *options)
