"""What happens to a pair. Each event returns the box that then carries the traffic."""

from testbed.box import wait_until, wireveil
from testbed.pair.boxes import Pair


def rotation(pair: Pair) -> str:
    pair.wait_for_rotation("east")
    return "east"


def restart(pair: Pair) -> str:
    pair.boxes["east"].restart()
    return "east"


def crash(pair: Pair) -> str:
    """SIGKILL, and then a new start, as systemd would make."""
    pair.boxes["east"].crash()
    edge = pair.network.hosts["edge"]
    wait_until(lambda: "NO-CARRIER" in edge.run("ip", "link", "show", "to-east"), "its link fell")
    pair.start("east")
    return "east"


def failover(pair: Pair) -> str:
    """The inside cable is pulled."""
    pair.wait_until_redundant()
    pair.network.hosts["access"].ip("link set to-east down")
    return "west"


def failback(pair: Pair) -> str:
    pair.network.hosts["access"].ip("link set to-east up")
    return "east"


def drain(pair: Pair) -> str:
    pair.wait_until_redundant()
    wireveil("drain", "-c", pair.boxes["east"].config)
    return "west"


def undrain(pair: Pair) -> str:
    wireveil("undrain", "-c", pair.boxes["east"].config)
    return "east"


EVENTS = (rotation, restart, crash, failover, failback, drain, undrain)
