"""Each way of installing gives a working `wireveil`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import ROOT, need, need_tools
from tests.support.site import NOW_TEXT, oracle


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=400, **options)


def checkout(directory):
    """The work tree as a fresh clone would have it."""
    need_tools("git")
    shutil.copytree(
        ROOT, directory, ignore=shutil.ignore_patterns(".git", ".venv", "build", ".*_cache")
    )
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *command, cwd=directory, check=True)
    return directory


# `make` itself installs from the checkout.
@pytest.mark.parametrize("way", ["git-url", "wheel-without-dpdk"])
def test_pip_install(site, way, monkeypatch):
    # Every other test has the optimized build, which takes several times as long to make.
    monkeypatch.setenv("CFLAGS", "-O0 -Dalways_inline=unused -Dflatten=unused")
    source, home = checkout(site.directory / "source"), site.directory / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", home, check=True)
    pip = sys.executable, "-m", "pip"
    if way == "git-url":
        source = f"git+file://{source}"
    elif way == "wheel-without-dpdk":
        monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(site.directory))  # It has no libraries.
        run(*pip, "wheel", "--no-deps", "-w", home, source, check=True)
        (source,) = home.glob("*.whl")
    installed = run(*pip, "--python", home / "bin/python", "install", "--no-compile", source)
    assert installed.returncode == 0, installed.stdout + installed.stderr
    shutil.rmtree(site.directory / "source")

    wireveil = [home / "bin/wireveil", "-c", site.config]
    mapped = run(*wireveil, "map", "--at", NOW_TEXT, "198.51.100.7:40000")
    assert mapped.stdout == "{}:{}\n".format(*oracle(4).map("198.51.100.7", 40000))
    if way == "wheel-without-dpdk":
        refused = run(*wireveil, "run", "--inside", "net_null0", "--outside", "net_null1")
        assert refused.returncode == 1
        assert "libdpdk-dev" in refused.stderr


def test_an_option_leaves_its_part_out(tmp_path, monkeypatch):
    need_tools("cc")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")

    def installed(*options):
        build = tmp_path / "-".join(["build", *options])
        run("meson", "setup", *options, build, ROOT, check=True)
        targets = json.loads(run("meson", "introspect", "--targets", build, check=True).stdout)
        return {Path(target["filename"][0]).name for target in targets if target["installed"]}

    with_ports = {"wireveil-nic", "wireveil-monitor"}
    whole = installed()
    need(whole >= with_ports, "DPDK and the monitor's libraries")
    assert whole - installed("-Ddpdk=disabled") == with_ports
    assert whole - installed("-Dmonitor=disabled") == {"wireveil-monitor", "libwireveil-monitor.so"}
