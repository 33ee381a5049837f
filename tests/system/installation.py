"""wireveil in the guest, as its operator and the hosts on either side meet it."""

import json
import re
import time

from testbed.box import wait_until
from testbed.confinement import confined_as, rights
from testbed.network import CLIENT
from testbed.system.machine import PATIENCE
from tests.live.hosts import endpoint, exchange, udp_pair
from tests.support.needs import ROOT

JUMBO = 9100
HOME = "/var/lib/wireveil"


def commands_under(page, heading):
    """The manual's shell blocks, from that heading to the next of its level."""
    text = (ROOT / "docs/operating" / page).read_text().partition(f"\n{heading}\n")[2]
    text = text.partition(f"\n{heading.split()[0]} ")[0]
    blocks = re.findall(r"```sh\n(.*?)```", text, re.S)
    assert blocks
    return blocks


def _exchange_or_repeat(client, server, content):
    """qemu's 82574L drops a frame whose buffer is not all in one piece of the guest's memory."""
    try:
        return exchange(client, server, content)
    except TimeoutError:
        return exchange(client, server, content)


class Installation:
    def __init__(self, machine, network):
        self.machine, self.network, self.shell = machine, network, machine.shell

    def wireveil(self, arguments):
        return self.machine.run(
            "sh", "-c", f"cd {HOME} && wireveil {arguments}", timeout=PATIENCE
        ).strip()

    def status(self):
        return json.loads(self.wireveil("status --json"))

    def unit(self, name, unit="wireveil"):
        return self.shell(f"systemctl show --value -p {name} {unit}").strip()

    def news(self):
        """The unit's log since the last call."""
        return self.shell("journalctl --sync; journalctl -u wireveil --cursor-file=cursor")

    def start(self, options):
        self.shell(
            f"""echo 'OPTIONS="{options}"' >/etc/default/wireveil; systemctl start wireveil"""
        )

    def stop(self):
        self.shell("systemctl stop wireveil")
        assert self.unit("Result") == "success"

    def set_hosts_mtu(self, mtu):
        for host in (self.network.client, self.network.server):
            host.ip(f"link set uplink mtu {mtu}")

    def passes(self):
        client, server = udp_pair(self.network, 4)
        with client, server:
            try:
                return exchange(client, server)
            except OSError:
                time.sleep(0.5)
                return None

    def wait_for_traffic(self):
        wait_until(self.passes, "traffic crossed the box", PATIENCE / 3)

    def check_traffic(self, sizes=(5, 1400, 4000), flows=1):
        """Datagrams of each size in both families cross both ways, and leave from elsewhere."""
        self.wait_for_traffic()
        for family in (4, 6) * flows:
            client, server = udp_pair(self.network, family)
            client.settimeout(30)
            server.settimeout(30)
            (seen,) = {_exchange_or_repeat(client, server, b"x" * size) for size in sizes}
            assert seen != endpoint(client.getsockname())
        assert CLIENT[6] not in seen

    def check_forwarder_is_confined(self):
        account = self.shell("id -u wireveil; id -g wireveil").split()
        found = rights(self.shell("cat /proc/$(pidof wireveil-nic)/task/*/status"))
        # systemd lists a user's own group among the others.
        found["Groups"] -= found["Gid"]
        assert found == confined_as(*account)
