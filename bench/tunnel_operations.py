"""The steps of a tunnel's setup, each timed alone in the controller's own code."""

import asyncio
import json
import sys
import time
from pathlib import Path

from bench.measure import CORE
from bench.tunnel_lanes import check_available
from testbed.tunnels import NODES, Sites, make_certificates, site, start_node, write_profile
from wireveil.common.socket_address import SocketAddress
from wireveil.esp.control.controller import plan
from wireveil.esp.control.controller.node_link import NodeLink
from wireveil.esp.control.controller.term import Term
from wireveil.esp.control.profile_text import ProfileText
from wireveil.esp.records import Update
from wireveil.pki.credentials import Credentials
from wireveil.pki.identity import Role

_NODE, _PROFILE = "west", "timed.toml"
_WARM_UP = 20


async def _sample(link: NodeLink, wanted: tuple[plan.Wanted, plan.Wanted]) -> dict[str, float]:
    start = time.perf_counter()
    first, _ = plan.generate_sa(*wanted)
    seconds = {"generate": time.perf_counter() - start}
    second, _ = plan.generate_sa(*wanted)
    for update in (Update("insert", first), Update("modify", second), Update("delete", second)):
        start = time.perf_counter()
        await link.write([update])
        seconds[update.kind] = time.perf_counter() - start
    return {operation: 1e3 * each for operation, each in seconds.items()}


async def _samples(directory: Path, count: int) -> list[dict[str, float]]:
    profile = ProfileText.read(directory / _PROFILE).parse()
    wanted = plan.wanted_by(profile, plan.tunnel_number(profile.name), None)
    host, port = NODES[_NODE].split(":")
    address, changed = SocketAddress(host, int(port)), asyncio.Event()
    credentials = Credentials(directory / "pki/main.pem", Role.CONTROLLER)
    link = NodeLink(_NODE, address, credentials, lambda _: changed.set(), lambda *_: None, Term())
    async with asyncio.TaskGroup() as tasks:
        connection = tasks.create_task(link.run())
        await changed.wait()
        samples = [await _sample(link, wanted) for _ in range(_WARM_UP + count)]
        connection.cancel()
    return samples[_WARM_UP:]


def operation_times_ms(directory: Path, count: int) -> list[dict[str, float]]:
    """By turns: generating an SA in the paper's suite, and each kind of write of one entry."""
    check_available()
    make_certificates(directory)
    write_profile(directory / _PROFILE, site("west"), site("east"), suite="aes-ctr-hmac-md5")
    with Sites() as sites:
        start_node(sites.wire, directory, _NODE, "--insecure", "--cores", CORE)
        # A process of its own, since gRPC's threads would not follow this one into the namespace.
        program = ("env", "-C", Path(__file__).parents[1], sys.executable, "-m", __name__)
        return list(json.loads(sites.wire.run(*program, directory, count, timeout=300)))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(_samples(Path(sys.argv[1]), int(sys.argv[2])))))
