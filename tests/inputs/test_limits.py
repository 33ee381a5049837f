"""Each input, just past its limit. The gRPC message's is in tunnels/test_p4runtime.py."""

import json
import os
import re
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from testbed.tunnels import site as tunnel_end
from tests.support.needs import ROOT
from tests.support.site import NOW_TEXT
from wireveil.common import limits
from wireveil.common.endpoint import Endpoint
from wireveil.common.errors import InputError
from wireveil.common.limits import Limit
from wireveil.esp.control import admin
from wireveil.esp.control.profile_text import ProfileText
from wireveil.ibf import limits as ibf_limits
from wireveil.ibf.commands.send import PAYLOAD
from wireveil.lispp.archive.pin_log import PinLog
from wireveil.pki.credentials import read_pem, read_revocations
from wireveil.service.control import ControlServer
from wireveil.service.metrics import serve_metrics

POOL = '[[pool]]\nprefix = "198.51.100.0/24"\n'
FEED = '[[feed]]\noutput = "{}.pcap"\n'
ENDPOINT = "198.51.100.7:40000"


def file_past(limit, name):
    """Sparse, so the largest cost nothing."""
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.touch(0o600)
    os.truncate(path, limit.most + 1)
    return path


def assert_refused(done, limit):
    assert done.status == 2
    assert str(limit) in " ".join(done.errors.split())


def test_the_manual_has_every_limit():
    page = (ROOT / "docs/operating/limits.md").read_text().partition("## Other limits")[0]
    rows = re.findall(r"^\| (.*?) \| ([0-9].*?) \|$", page, re.M)
    values = (vars(limits) | vars(ibf_limits)).values()
    every = [PAYLOAD, *(value for value in values if isinstance(value, Limit))]
    listed = [(what.replace("`", "").lower(), amount) for what, amount in rows]
    assert sorted(listed) == sorted((x.what.replace("`", "").lower(), x.amount) for x in every)


@pytest.mark.parametrize(
    ("limit", "name", "command"),
    [
        (limits.DOCUMENT, "wireveil.toml", "check"),
        (limits.DOCUMENT, "topology.toml", "ibf path --from a --to b"),
        (limits.KEY_FILE, "wireveil.seed", f"map {ENDPOINT}"),
        (limits.KEY_FILE, "key", "fpe encrypt --cipher ff1 --key-file key"),
        (
            limits.ALPHABET,
            "digits",
            "fpe encrypt --cipher ff1 --key-file wireveil.seed --alphabet-file digits",
        ),
        (limits.JOURNAL, "wireveil.archive/periods.jsonl", f"reveal {ENDPOINT} --at now"),
        (ibf_limits.CREDENTIALS, "alice.json", "ibf send --credentials alice.json -w out.pcap"),
        (PAYLOAD, "payload", "ibf send --payload payload -w out.pcap"),
        (limits.PROFILE, "t.toml", "tunnel add t.toml"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_too_large(run, limit, name, command):
    file_past(limit, name)
    done = run(command)
    assert_refused(done, limit)
    assert name in done.errors


@pytest.mark.parametrize(
    ("limit", "read"),
    [
        (limits.PIN_LOG, lambda path: PinLog(path, by_outside=True, check=None)),
        (limits.CERTIFICATE, read_pem),
        (limits.REVOCATIONS, lambda path: read_revocations(path, None)),
    ],
    ids=["pin-log", "certificate", "revocations"],
)
def test_a_stored_file_that_is_too_large(tmp_path, limit, read):
    with pytest.raises(InputError, match=re.escape(str(limit))):
        read(file_past(limit, tmp_path / "file"))


def test_a_file_with_no_end(run):
    assert_refused(run("check -c /dev/zero"), limits.DOCUMENT)


def test_a_file_at_its_limit_is_read(run, site):
    site.config.write_text(f"{POOL}#".ljust(limits.DOCUMENT.most))
    assert run("check").status == 0


DOCUMENTS = {
    "arrays": (limits.NESTING, lambda n: f"a = {'[' * n}{']' * n}"),
    "dotted-key": (limits.NESTING, lambda n: f"{'a.' * n}a = 1"),
    "list": (limits.LIST, lambda n: f"{POOL}remote_ports = {[80] * n}"),
    "labels": (limits.MPLS_LABELS, lambda n: f"{POOL}[link]\nmpls_labels = {list(range(n))}"),
    "types": (limits.LINK_LIST, lambda n: f"{POOL}[link]\npass_types = {[0x88B5] * n}"),
    "feeds": (limits.FEEDS, lambda n: POOL + "".join(map(FEED.format, range(n)))),
    "duration": (limits.DURATION, lambda n: f'{POOL}[pins]\nmax_age = "{n}d"'),
    "epoch": (limits.EPOCH, lambda n: f'{POOL}[keys]\nrotate = "{n}d"'),
}


@pytest.mark.parametrize(("limit", "document"), DOCUMENTS.values(), ids=DOCUMENTS)
def test_a_configuration_with_too_much(run, site, limit, document):
    site.config.write_text(document(limit.most + 1))
    assert_refused(run("check"), limit)
    site.config.write_text(document(limit.most - 1))
    assert limit.what not in run("check").errors.partition("the limit for")[2]


STREAMS = {
    "endpoints": (limits.ENDPOINT_LINE, "map -", lambda n: ENDPOINT.ljust(n)),
    "fpe": (
        limits.FPE_LINE,
        "fpe encrypt --cipher ff1 --key-file wireveil.seed",
        lambda n: "1" * n,
    ),
    "row": (limits.CSV_ROW, "reveal --csv given", lambda n: "time,ip,port\n" + "1" * n),
    "quotes": (limits.CSV_ROW, "reveal --csv given", lambda n: 'time,ip,port\n"' + "1\n" * n),
    "columns": (limits.CSV_COLUMNS, "reveal --csv given", lambda n: "time,ip" + ",x" * (n - 2)),
}


@pytest.mark.parametrize(("limit", "command", "text"), STREAMS.values(), ids=STREAMS)
def test_a_line_that_is_too_long(run, limit, command, text):
    assert_refused(run(command, text(limit.most + 1).encode()), limit)


def test_options_that_ask_too_much(run):
    tolerance = f"{limits.TOLERANCE.most // 2 + 1}d"
    assert_refused(
        run(f"reveal {ENDPOINT} --at {NOW_TEXT} --tolerance {tolerance}"), limits.TOLERANCE
    )
    assert_refused(run(f"monitor --cores 0-{limits.CORES.most}"), limits.CORES)
    done = run(f"ibf grant a.json --from a --to b --epochs {ibf_limits.GRANT.most + 1}")
    assert (done.status, f"<={ibf_limits.GRANT.most}" in done.errors) == (2, True)


def test_a_profile_with_too_many_policies():
    networks = [f"10.{n}.0.0/24" for n in range(17)]
    left = tunnel_end("west") | {"networks": networks}
    right = tunnel_end("east") | {"networks": [net.replace(".0.0", ".1.0") for net in networks]}
    with pytest.raises(InputError, match=re.escape(str(limits.PROFILE_POLICIES))):
        ProfileText("t.json", json.dumps({"left": left, "right": right})).parse()


def test_too_many_profiles_at_once(site):
    with pytest.raises(InputError, match=re.escape(str(limits.ADMIN_REQUEST))):
        admin.request(site.config, "add", profiles="x" * limits.ADMIN_REQUEST.most)


def test_a_long_request_to_run_is_answered_and_not_obeyed():
    server = ControlServer("soft:0")
    server.listen()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(server.path))
        client.sendall(b'{"command": "status"}'.ljust(limits.CONTROL_REQUEST.most + 1))
        server.answer(pytest.fail)
        assert json.loads(client.recv(4096))["error"] == str(limits.CONTROL_REQUEST)
    server.close()


@pytest.mark.parametrize(
    ("line", "says"),
    [(b"{}", "KeyError"), (b"[]", "one JSON object"), (b"\xff", "one JSON object")],
)
def test_a_request_that_fails_is_answered_and_a_fault_is_logged(line, says, caplog):
    server = ControlServer("soft:0")
    server.listen()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(server.path))
        client.sendall(line + b"\n")
        server.answer(lambda message: message["command"])
        assert says in json.loads(client.recv(4096))["error"]
    assert ("Traceback" in caplog.text) == (says == "KeyError")
    server.close()


def test_a_named_pipe_that_nobody_writes(run, monkeypatch):
    monkeypatch.setattr(limits, "PIPE_WAIT", limits.PIPE_WAIT._replace(most=0))
    os.mkfifo("pipe")
    assert_refused(run("check -c pipe"), limits.PIPE_WAIT)


def test_a_metrics_client_that_says_nothing_is_let_go(monkeypatch):
    monkeypatch.setattr(limits, "METRICS_WAIT", limits.METRICS_WAIT._replace(most=0.1))
    with ExitStack() as stack:
        url = urlsplit(serve_metrics(stack, "soft:0", Endpoint.parse("127.0.0.1:0"), time.time))
        with socket.create_connection((url.hostname, url.port), timeout=60) as client:
            assert client.recv(1) == b""
