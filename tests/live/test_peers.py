"""What two boxes that share their pins tell their operator."""

import re

from testbed.box import Box, wait_until
from testbed.namespace import cable
from tests.live.test_rotation import scrape
from tests.support.certificates import make_pki
from tests.support.needs import ROOT, need_tools
from tests.support.site import Site
from wireveil.service.control import find_device, request


def test_status_and_metrics_say_whether_a_failover_is_safe(network, tmp_path):
    need_tools("curl")
    pki, sites = make_pki(tmp_path, "--site east --site west"), {}
    for name, port, other, its_port in (("east", 9563, "west", 9564), ("west", 9564, "east", 9563)):
        (tmp_path / name).mkdir()
        top = (
            f'[peers]\ncertificate = "{pki / name}.pem"\nlisten = "127.0.0.1:{port}"\n'
            f'sites = {{ {other} = "127.0.0.1:{its_port}" }}\n'
        )
        sites[name] = Site(tmp_path / name).configure(top=top, keys={"rotate": "36500d"})
    for host, side in ((network.client, "inside2"), (network.server, "outside2")):
        cable(host, "second", network.wire, side)

    def status():
        return request(find_device(None, sites["east"].config), "status")

    def samples():
        return scrape(network, status()["metrics"])[1]

    east = Box(network.wire, sites["east"].config)
    wait_until(lambda: not status()["drained"], "it gave up waiting for its peer")
    assert "draining: it is fetching its peers' pins" in east.log
    shown = sites["east"].run("status").stdout
    assert "failover: NOT SAFE\n  west (127.0.0.1:9564): cannot reach" in shown
    (alerted,) = re.findall(r"wireveil_failover_\w+", (ROOT / "deploy/alerts.yml").read_text())
    assert samples()[alerted,] == 0

    Box(network.wire, sites["west"].config, inside="inside2", outside="outside2")
    wait_until(lambda: status()["failover_safe"], "a failover was safe")
    wait_until(lambda: samples()["wireveil_peer_in_sync", "west"] == 1, "the metrics said so")

    config = sites["east"].config
    config.write_text(config.read_text().replace("9564", "9565"))
    assert "peers: it cannot change while" in sites["east"].run("apply", status=2).stderr
    assert east.stop() == 0
    assert "Traceback" not in east.log
