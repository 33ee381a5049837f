"""The page, its data, and the command."""

import csv
import re
import signal
import subprocess
from base64 import b64encode

import pytest
from click.testing import CliRunner

from bench.measure import UnavailableError
from bench.reproduce import command
from bench.reproduce.items import ITEMS
from bench.reproduce.papers import LISPP
from bench.reproduce.parts import Comparison, Data, Gap, Item, Outcome, Raw, Row, Source
from bench.reproduce.run import describe_commit
from bench.reproduce.verdicts import between, incomparable, near
from tests.support.needs import ROOT, need_tools

ODD_TEXT = "=1+1 <b>&"


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def run(*arguments, status=0):
        result = CliRunner().invoke(command.reproduce, ["--output", str(tmp_path), *arguments])
        assert result.exit_code == status, result.output
        return result.stderr if status == 2 else (tmp_path / "report.html").read_text()

    return run


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def item(name, error=None):
    def run(_context):
        yield Comparison(ODD_TEXT, [Row("rate", "Mpps", 2.15, -1.5, Source.CARD)], "because")
        yield incomparable(ODD_TEXT, ODD_TEXT)
        yield Data("raw", ["text"], [[ODD_TEXT]], shown=True)
        if error:
            raise error

    return Item(name, LISPP, name, "method", run)


def test_a_report_stands_alone(reproduce, tmp_path):
    page = reproduce("lispp-figure-5")
    assert re.findall(r'src="(\w+):', page) == ["data"]
    assert not re.search(r"<script|<link|url\(", page)
    assert page.count("not among the items chosen") == len(ITEMS) - 1
    assert (tmp_path / "lispp-figure-5.1.pdf").read_bytes().startswith(b"%PDF")
    assert b64encode((tmp_path / "lispp-figure-5.1.svg").read_bytes()).decode() in page
    shares = read_csv(tmp_path / "lispp-figure-5.shares.csv")
    assert sum(float(row["share"]) for row in shares) == 1
    first = read_csv(tmp_path / "comparisons.csv")[0]
    assert (first["paper"], first["ours"], first["source"]) == ("512", "512", "measured")


def test_what_cannot_run_is_shown_and_what_breaks_fails(reproduce, monkeypatch):
    items = [item("a", UnavailableError("it needs root")), item("b", OSError("lost")), item("c-d")]
    monkeypatch.setattr(command, "ITEMS", items)
    assert "<b>Not run.</b> It needs root" in reproduce("a", "c")
    page = reproduce(status=1)
    assert "<b>Failed.</b> OSError: lost" in page
    assert page.count("because") == 3


def test_text_stays_text(reproduce, monkeypatch, tmp_path):
    monkeypatch.setattr(command, "ITEMS", [item("a")])
    assert ODD_TEXT not in reproduce("a")
    assert read_csv(tmp_path / "a.raw.csv") == [{"text": f"'{ODD_TEXT}"}]
    assert read_csv(tmp_path / "comparisons.csv")[0]["ours"] == "-1.5"


def test_running_one_item_keeps_the_others(reproduce, monkeypatch, tmp_path):
    def run_at(commit, items, *names):
        monkeypatch.setattr(command, "describe_commit", lambda: commit)
        monkeypatch.setattr(command, "ITEMS", items)
        return reproduce(*names)

    (tmp_path / "a.mine.csv").touch()
    run_at("0ld", [item("a"), item("b")])
    changed = item("a")._replace(run=lambda _: iter([near("rate", 3, 2, 0.1), Raw("x.bin", b"1")]))
    page = run_at("n3w", [changed, item("b")], "a")
    assert re.findall(r'badge (\w+)">[^<]+</span> <small>.*?<code>(\w+)', page) == [
        ("differs", "n3w"),
        ("incomparable", "0ld"),
    ]
    assert [row["commit"] for row in read_csv(tmp_path / "comparisons.csv")] == ["0ld"]
    assert read_csv(tmp_path / "verdicts.csv")[0]["verdict"] == "differs"
    assert {p.name for p in tmp_path.glob("[ab].*")} == {"a.mine.csv", "a.x.bin", "b.raw.csv"}

    (tmp_path / "results/b.json").write_text("{")
    assert "not among the items chosen" in reproduce("a")


@pytest.mark.parametrize(
    ("ours", "verdict"),
    [
        (105, "agrees"),
        (111, "differs"),
        ((91, 100, 109), "agrees"),
        ((95, 100, 115), "cannot be compared"),
        ((50, 120, 150), "cannot be compared"),
        ((70, 80, 89), "differs"),
        (float("nan"), "cannot be compared"),
    ],
)
def test_a_verdict_needs_the_whole_interval(ours, verdict):
    assert near("rate", ours, 100, 0.1).verdict == verdict


def test_an_items_verdict():
    def verdict(*parts):
        return Outcome(item("a"), parts).verdict

    yes, no, neither = between("", 1, most=2), between("", 1, least=2), incomparable("", "")
    assert (verdict(yes, neither), verdict(yes, no)) == ("agrees", "differs")
    assert verdict() == verdict(neither) == verdict(yes, Gap("", True)) == "cannot be compared"


def test_the_commit_is_the_trees_own(tmp_path):
    need_tools("git")
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    (tmp_path / "copy").mkdir()
    (tmp_path / "file").touch()
    for step in (["init"], ["add", "file"], ["commit", "-m", "a"], ["rev-parse", "HEAD"]):
        commit = subprocess.check_output([*git, *step], text=True)[:7]
    assert describe_commit(tmp_path) == commit
    (tmp_path / "file").write_text("edited")
    assert describe_commit(tmp_path) == f"{commit}-dirty"
    assert describe_commit(tmp_path / "copy") == "unknown"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lispp-figure-1"], "there is no item"),
        (["--inside", "one"], "two different interfaces"),
        (["--device", "nfp:0"], "needs --inside and --outside"),
    ],
)
def test_bad_usage(reproduce, arguments, message):
    assert message in reproduce(*arguments, status=2)


def test_the_manual_lists_every_item():
    listed = re.findall(
        r"^\| `([a-z][\w-]+)` \|", (ROOT / "docs/research/reproduce.md").read_text(), re.M
    )
    assert listed == [each.name for each in ITEMS]
