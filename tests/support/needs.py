"""What a test needs of the machine. Without it the test skips, but in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Third-party vectors and captures, which the project may not hold.
DATA = Path(os.environ.get("WIREVEIL_TEST_DATA", ROOT.parent / "shared"))


def need(condition, what):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need_tools(*names):
    for name in names:
        need(shutil.which(name), name)


def data_file(*parts):
    path = DATA.joinpath(*parts)
    need(path.exists(), f"{'/'.join(parts)} under WIREVEIL_TEST_DATA")
    return path
