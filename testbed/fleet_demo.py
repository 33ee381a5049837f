"""`make demo-fleet`: starts a small fleet, and opens a shell in its office."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from shutil import which

from testbed.box import WIREVEIL
from testbed.demo import serve_web
from testbed.fleet import POOL, Fleet
from testbed.namespace import can_make_namespaces
from testbed.network import CLIENT, SERVER
from wireveil.device.nic.process import PROGRAM

TOUR = f"""\
Three boxes (west, east and north) now protect {POOL}, and agree through three members of
etcd. This shell is the operator's, in a folder and a network of its own. Type:

    wireveil fleet status
    seen=$(visit); at=$(date +%s); echo $seen      # {CLIENT[4]} visits a server, which sees this
    wireveil reveal $seen --at $at                 # asks every site
    sed -i s/ff3-1/ff1/ fleet.toml
    wireveil fleet push fleet.toml                 # all switch in one second
    wireveil fleet rollback
    wireveil fleet collect archives
    ip link set north down                         # cuts a site off; `up` brings it back
    wireveil reveal $seen --at $at                 # names the site that did not answer
    wireveil reveal $seen --at $at --archive archives
    exit                                           # stops and removes it all
"""


def _obstacle() -> str | None:
    if not can_make_namespaces():
        return "this user may not make network namespaces; run it as root"
    if not PROGRAM.exists():
        return "this wireveil was built without DPDK"
    missing = [tool for tool in ("etcd", "curl") if not which(tool)]
    return f"it needs {' and '.join(missing)}" if missing else None


def open_shell(fleet: Fleet, typed: str | None = None) -> None:
    serve_web(fleet.server)
    (tools := fleet.folder / "bin").mkdir()
    curl = f"curl -sSfm5 --noproxy '*' --interface {CLIENT[4]} -w '\\n' http://{SERVER[4]}/"
    (tools / "visit").write_text(f"#!/bin/sh\nexec ip netns exec {fleet.client.name} {curl}\n")
    (tools / "visit").chmod(0o755)
    path = os.pathsep.join([str(tools), str(WIREVEIL.parent), os.environ["PATH"]])
    print(TOUR, flush=True)
    subprocess.run(
        ["ip", "netns", "exec", fleet.office.name, "bash", "--norc"],
        cwd=fleet.folder,
        env=os.environ | {"PATH": path, "PS1": "fleet# "},
        input=typed,
        text=True,
    )


def main() -> None:
    if obstacle := _obstacle():
        raise SystemExit(f"The fleet cannot start: {obstacle}.")
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(1))  # So that the namespaces are removed.
    print("Starting etcd and three boxes...", flush=True)
    with tempfile.TemporaryDirectory() as directory, Fleet(Path(directory)) as fleet:
        open_shell(fleet)


if __name__ == "__main__":
    main()
