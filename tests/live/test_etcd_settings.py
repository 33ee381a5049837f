"""Three members of etcd with the manual's certificates and settings, each on a host of its own."""

import os
import re
import subprocess
from contextlib import ExitStack

from testbed.box import WIREVEIL, wait_until
from testbed.namespace import Namespace, cable
from tests.support.certificates import make_pki
from tests.support.needs import ROOT, need_tools

MANUAL = (ROOT / "docs/operating/fleet.md").read_text()


def settings_of(number, folder):
    text = re.search(r"```ini\n(.*?)```", MANUAL, re.S)[1]
    text = text.replace("/etc/etcd", f"{folder}/pki").replace("/var/lib/etcd", f"{folder}/{number}")
    first = dict(re.findall(r"^(\w+)=(.*)", text, re.M))
    own = {
        key: value.replace("etcd1", f"etcd{number}").replace(".2.1:", f".2.{number}:")
        for key, value in first.items()
    }
    return own | {"ETCD_INITIAL_CLUSTER": first["ETCD_INITIAL_CLUSTER"]}


def test_the_manuals_etcd_takes_a_push_and_no_site_for_a_member(tmp_path):
    need_tools("etcd", "curl")
    holders = re.search(r"\$ wireveil certs (.*?)```", MANUAL, re.S)[1]
    pki = make_pki(tmp_path, holders.replace("\\", ""))
    (desk := tmp_path / "wireveil.toml").write_text(
        re.search(r"```toml\n(.*?)```", MANUAL, re.S)[1]
    )
    (pools := tmp_path / "pools.toml").write_text('[[pool]]\nprefix = "198.51.100.0/24"\n')
    with ExitStack() as stack:
        office = stack.enter_context(Namespace("office"))
        office.ip("link add name lan up type bridge", "address add 192.0.2.11/24 dev lan")
        for number in (1, 2, 3):
            host = stack.enter_context(Namespace(f"etcd{number}"))
            cable(office, f"etcd{number}", host, "lan")
            office.ip(f"link set dev etcd{number} master lan")
            host.ip(f"address add 192.0.2.{number}/24 dev lan")
            env = os.environ | settings_of(number, tmp_path)
            stack.callback(host.start("etcd", env=env, stderr=subprocess.STDOUT).kill)

        def page(client, holder, url):
            tls = "--cacert", pki / "ca.pem", "--cert", pki / f"{holder}.pem", "--noproxy", "*"
            return client.run(
                "curl", "-sm10", "--http1.1", *tls, f"https://192.0.2.{url}", check=False
            )

        for number in (1, 2, 3):
            url = f"{number}:2379/health"
            wait_until(lambda url=url: "true" in page(office, "west", url), "it was healthy", 60)
        assert "version 1 is published" in office.run(WIREVEIL, "fleet", "push", pools, "-c", desk)
        assert "etcd2" in page(host, "etcd3", "1:2380/members")
        assert not page(office, "west", "1:2380/members")
