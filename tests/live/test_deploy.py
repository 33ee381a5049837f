"""What deploy/ holds, as far as it can be tried without booting: tests/system has the rest."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from socketserver import BaseServer
from threading import Thread
from urllib.request import ProxyHandler, build_opener

import click
from prometheus_client.parser import text_string_to_metric_families

from testbed.box import WIREVEIL, Box
from tests.live.hosts import exchange, udp_pair
from tests.project.test_docs import options_of
from tests.support.needs import ROOT, need_tools
from wireveil.cli.main import wireveil
from wireveil.common.endpoint import Endpoint
from wireveil.service.metrics import serve_metrics

DEPLOY = ROOT / "deploy"


def test_systemd_accepts_the_units_and_finds_them_confined(tmp_path):
    need_tools("systemd-analyze")
    shutil.copytree(DEPLOY, tmp_path, dirs_exist_ok=True)
    units = list(tmp_path.glob("*.service"))
    for path in (*units, *tmp_path.glob("*.service.d/*")):
        path.write_text(path.read_text().replace("/opt/wireveil/.venv/bin/wireveil", str(WIREVEIL)))
    # As a checkout installs it, without its folder of drop-ins.
    as_root = shutil.copy(tmp_path / "wireveil.service", tmp_path / "as-root.service")
    for arguments in (
        ["security", "--offline=true", "--threshold=49", as_root],
        ["verify", "--man=no", *units],
        ["security", "--offline=true", "--threshold=30", *units],
    ):
        done = subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_a_stop_does_not_wait_for_the_metrics_server_s_next_poll(monkeypatch):
    monkeypatch.setattr(BaseServer.serve_forever, "__defaults__", (60,))
    stack = ExitStack()
    url = serve_metrics(stack, "soft:0", Endpoint.parse("127.0.0.1:0"), dict)
    assert b"wireveil_up 0" in build_opener(ProxyHandler({})).open(url).read()
    (stopping := Thread(target=stack.close, daemon=True)).start()
    stopping.join(30)
    assert not stopping.is_alive()


def test_the_man_page_has_every_command_and_option():
    need_tools("groff")
    source = subprocess.check_output([sys.executable, DEPLOY / "man_page.py"])
    done = subprocess.run(
        ["groff", "-man", "-ww", "-Tascii", "-P-cbou"], input=source, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    page = done.stdout.decode()
    words = set(page.replace(",", " ").split())
    assert [option for option in options_of(wireveil) if not words.issuperset(option)] == []
    for name in wireveil.list_commands(click.Context(wireveil)):
        assert f"\n   {name}\n" in page


def test_the_manual_lists_every_metric_and_alert():
    page = (ROOT / "docs/operating/operations.md").read_text()

    def listed_under(heading):
        table = page.partition(f"\n| {heading} |")[2].partition("\n\n")[0]
        return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", table, re.M))))

    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "alerts.yml").read_text())
    assert listed_under("Alert") == set(alerts)
    # From the source, since no one box has them all.
    source = (ROOT / "host-tools/wireveil/service/metrics.py").read_text()
    made = re.findall(r'(gauge|counter)\w*\(\s*f?"(?:wireveil_)?([\w{}]+)"', source, re.I)
    assert listed_under("`wireveil_...`") == {
        name.format(unit=unit) + "_total" * (kind.lower() == "counter")
        for kind, name in made
        for unit in ("packets", "bytes")
        if name != "{name}"
    }


def series_of(metrics):
    """As Prometheus would have them after ten minutes, with every value rising."""
    for family in text_string_to_metric_families(metrics):
        for sample in family.samples:
            labels = sample.labels | {"instance": "box"}
            selector = ",".join(f'{name}="{value}"' for name, value in labels.items())
            yield {"series": f"{sample.name}{{{selector}}}", "values": "1+1x10"}


def test_every_panel_of_the_dashboard_finds_its_metrics(site, network, tmp_path):
    need_tools("curl", "promtool")
    box = Box(network.wire, site.config)
    exchange(*udp_pair(network, 4))
    metrics = network.wire.run("curl", "-sf", "--noproxy", "*", box.status()["metrics"])
    dashboard = (DEPLOY / "dashboard.json").read_text()
    for variable, value in {"$instance": "box", "$__rate_interval": "5m", "$__range": "5m"}.items():
        dashboard = dashboard.replace(variable, value)
    queries = []
    for panel in json.loads(dashboard)["panels"]:
        for target in panel["targets"]:
            legend = re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
            queries.append(target["expr"])
            # A label that the result lacks would be copied as nothing, and so not match.
            queries += [
                f'label_replace({target["expr"]}, "has", "yes", "{label}", ".+")'
                ' and on (has) label_replace(vector(1), "has", "yes", "", "")'
                for label in legend
            ]
    assert queries
    found = {"eval_time": "10m", "exp_samples": [{"labels": "{}", "value": 1}]}
    checks = [{"expr": f"count({query}) > bool 0", **found} for query in queries]
    test = {"interval": "1m", "input_series": list(series_of(metrics)), "promql_expr_test": checks}
    (tmp_path / "panels.yml").write_text(json.dumps({"tests": [test]}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "panels.yml"], check=True)
