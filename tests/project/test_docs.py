"""The manual says what the program does."""

import os
import re
import subprocess

import click

from bench.reproduce.live.experiment import load_experiment
from testbed.box import WIREVEIL
from tests.support import pcap
from tests.support.needs import ROOT
from wireveil.cli.main import wireveil
from wireveil.config.load import parse_config
from wireveil_tables.reasons import REASONS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_every_reason_is_listed():
    pages = "".join(page.read_text() for page in PAGES)
    rows = re.findall(r"^\| `([^`]+)` \| (translated|passed|dropped)(, exposed)? \|", pages, re.M)
    listed = [(name, action, bool(mark)) for name, action, mark in rows]
    assert sorted(listed) == sorted((r.name, r.action.value, r.exposes) for r in REASONS)


def test_every_example_configuration_is_valid(tmp_path):
    examples = [
        (text, page)
        for page in PAGES
        for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
    ]
    assert examples
    for text, page in examples:
        if text.startswith("# experiment.toml"):
            (path := tmp_path / "experiment.toml").write_text(text)
            assert load_experiment(path).cases != load_experiment().cases
        else:
            assert parse_config(text, page)._replace(text="") != parse_config("", page)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            assert not anchor or anchor in anchors(path), f"{page.name}: {target}#{anchor}"


def test_the_readme_lists_every_page():
    rows = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(), re.M)
    assert set(rows) == {str(page.relative_to(ROOT / "docs")) for page in PAGES[1:]}


def test_the_readmes_first_commands_work(tmp_path):
    (script,) = re.findall(r"```sh\n\. \.venv/bin/activate\n(.*?)```", PAGES[0].read_text(), re.S)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{WIREVEIL.parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1] == "198.51.100.7:40000"
    assert "16 translated, 0 left with a real pool address" in done.stderr
    assert len(pcap.read((tmp_path / "outside.pcap").read_bytes())) == 16


def options_of(command):
    context = click.Context(command)
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield command.name, *parameter.opts
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from options_of(command.get_command(context, name))


def test_every_option_is_in_the_manual():
    words = set(re.findall(r"[\w-]+", "".join(page.read_text() for page in PAGES)))
    assert [option for option in options_of(wireveil) if words.isdisjoint(option[1:])] == []
