"""The manual says what the program does."""

import re

from tests.support.needs import ROOT
from wireveil.config.load import parse_config
from wireveil_tables.reasons import REASONS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_reason_is_listed():
    rows = re.findall(
        r"^\| `(.+)` \| (\w+)(, exposed)? \|", (ROOT / "docs/mappings.md").read_text(), re.M
    )
    listed = [(name, action, bool(mark)) for name, action, mark in rows]
    assert [(r.name, r.action.value, r.exposes) for r in REASONS] == listed[-len(REASONS) :]


def test_every_example_configuration_is_valid():
    examples = [
        (text, page)
        for page in PAGES
        for text in re.findall(r"```toml\n(.*?)```", page.read_text(), re.S)
    ]
    assert examples
    for text, page in examples:
        assert parse_config(text, page).pools


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
