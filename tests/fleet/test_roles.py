"""The manual's recipe for etcd's roles, as it is written there."""

import re
import subprocess

import pytest

from testbed.etcd import Cluster
from tests.fleet.sites import Fleet
from tests.support.certificates import make_pki
from tests.support.needs import ROOT, need_tools
from wireveil.config.load import load_own
from wireveil.etcd.client import DeniedError
from wireveil.fleet.records import CURRENT, LIVE, LOCK, SITES, VOTES
from wireveil.fleet.store import open_store


def test_a_site_writes_only_its_own_keys_and_the_fleet_still_works(tmp_path, hurried):
    need_tools("etcd", "etcdctl")
    holders = "--site west --site east --site north --operator ops --operator root --lookup desk"
    pki = make_pki(tmp_path, f"{holders} --etcd etcd1")
    manual = (ROOT / "docs/operating/fleet.md").read_text()
    (recipe,) = re.findall(r"```sh\n(export ETCDCTL.*?)```", manual, re.S)
    with Cluster(tmp_path, 1, pki) as cluster, Fleet(tmp_path, cluster, pki) as fleet:

        def store_of(name):
            own = fleet.own_file(name, fleet.endpoint).rename(tmp_path / "other.toml")
            return fleet.enter_context(open_store(load_own(own)))

        west, desk, north = map(store_of, ("west", "desk", "north"))
        fleet.push()
        first = fleet.store.get(CURRENT).value
        fleet.start("west")
        recipe = recipe.replace("192.0.2.1:2379", str(fleet.endpoint))
        recipe = recipe.replace("fleet/wireveil", f"fleet/{fleet.name}")
        subprocess.run(["sh", "-ec", recipe], cwd=tmp_path, check=True)
        fleet.start("east")
        assert "in force at 2 sites" in fleet.push('mapping = "paired"')
        fleet.run("list", "add", "out", "198.51.100.20", "--wait")
        assert fleet.survey()["agree"]
        assert desk.sites().keys() == {"east", "west"}

        (east_key,) = fleet.store.read(f"{LIVE}east/").entries.values()
        for key in (LOCK, CURRENT, f"{SITES}east", f"{SITES}west2", f"{VOTES}east/a", LIVE):
            for puts, deletes in (({key: b""}, ()), ({}, [key])):
                with pytest.raises(DeniedError):
                    west.change(puts, deletes)
        for act in (lambda: west.etcd.revoke(east_key.lease), desk.current, north.sites):
            with pytest.raises(DeniedError):
                act()

        fleet.store.change({CURRENT: first})  # as a restore would
        for name in fleet.sites:
            fleet.wait_for_problem(name, "etcd has lost version 3, and its roles")
        assert "version 4 is in force at 2 sites" in fleet.push()
