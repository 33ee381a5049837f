"""A redundant pair between routers that run bird, with BFD."""

import re
import shlex
import time

import pytest

from testbed.box import WIREVEIL, wait_until
from testbed.pair import events
from testbed.pair.boxes import Pair
from testbed.pair.connections import Connections
from testbed.pair.network import BOXES, PairNetwork, page_blocks
from tests.support.needs import need_tools
from wireveil.common.times import format_time


@pytest.fixture
def network(tmp_path):
    need_tools("bird", "birdc")
    with PairNetwork(tmp_path) as network:
        yield network


def test_a_thousand_connections_outlive_every_event_and_are_revealed(network):
    pair, sightings = Pair(network, rotate=3), []
    pair.start("east")
    network.wait_for_route("east")
    with Connections(network, 1000) as connections:

        def live_through(event):
            network.wait_for_route(box := event(pair))
            enough = pair.status(box)["translated"] + 2000
            sightings.extend(connections.sightings())
            wait_until(lambda: pair.status(box)["translated"] >= enough, f"{box} carried them")

        # While east is alone, only its own record can give it its pins.
        for event in (events.rotation, events.restart, events.crash):
            live_through(event)
        # A box starts without its peer's pins, so a look-up in that second has two candidates.
        time.sleep(max(0, sightings[-1].second + 1 - time.time()))
        pair.start("west")
        for event in (events.failover, events.failback):
            live_through(event)
    assert pair.wrong_answers(sightings) == []
    assert sum(each.seen != each.truth for each in sightings) > 4990


def shell(network, box, script):
    """The command line of root's shell on a box, in a mount namespace with the box's own files."""
    root = network.directory / box
    for folder in ("lib/wireveil", "default"):
        (root / folder).mkdir(0o700, parents=True, exist_ok=True)
    opening = f"""
        mount --bind {root}/lib /var/lib; mount --bind {root}/default /etc/default
        export PATH={WIREVEIL.parent}:$PATH WIREVEIL_RUNTIME_DIR=$WIREVEIL_RUNTIME_DIR/{box}
        cd /var/lib/wireveil
    """
    return "bash", "-e", "-c", opening + script


def test_the_manual_leads_from_the_first_files_to_a_look_up(network):
    """ssh and systemd have stand-ins. `make test-system` has the package and the unit."""
    _install, share, start, fail_over, look_up = page_blocks("sh")
    on_west = shlex.join(shell(network, "west", '"$@"'))
    stand_ins = f"""
        ssh() {{ [ "$1" = {BOXES["west"]} ] && {on_west} "$@"; }}
        systemctl() {{ [ "$*" = "enable --now wireveil" ]; }}
    """

    def type_on(box, script):
        return network.hosts[box].run(*shell(network, box, stand_ins + script))

    type_on("east", share)
    swapped = "NAME=west ADDRESS=10.0.0.2 PEER=east PEER_ADDRESS=10.0.0.1"
    for box, script in (("east", start), ("west", re.sub("^NAME=.*", swapped, start))):
        type_on(box, script)
        service = ". /etc/default/wireveil; exec wireveil run $OPTIONS"
        network.hosts[box].start(*shell(network, box, service))
    network.wait_for_both_routes()
    network.wait_for_route("east")
    with Connections(network, 1) as connection:
        status, drain, undrain = fail_over.splitlines()
        wait_until(lambda: "failover: safe" in type_on("east", status), "a failover was safe")
        type_on("east", drain)
        network.wait_for_route("west")
        ((second, seen, _, truth),) = connection.sightings()
        type_on("east", undrain)
        network.wait_for_route("east")
        connection.sightings()
    asked = "reveal {}:{} --at {}".format(*seen, format_time(second))
    answer = type_on("east", re.sub(r"reveal \S+ --at \S+", asked, look_up))
    assert answer == "{}:{}\n".format(*truth)
    assert seen != truth
