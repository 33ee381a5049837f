"""Keeps two cores busy: one worker's waits on a network overlap the others' compiling."""

import os
from collections import defaultdict
from contextlib import suppress

import pytest

# Their tests run real processes against the clock, and mostly wait.
_TIMED_FOLDERS = ("fleet", "live", "tunnels")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Spreads each folder's files over the whole run, so that the workers seldom all wait."""
    if not hasattr(config, "workerinput"):
        return
    folders = defaultdict(list)
    for path in dict.fromkeys(item.path for item in items):
        folders[path.parent].append(path)
    place = {path: n / len(paths) for paths in folders.values() for n, path in enumerate(paths)}
    items.sort(key=lambda item: place[item.path])


@pytest.fixture(autouse=True, scope="module")
def _priority(request):
    """A timed test, with all that it starts, gets a core ahead of the other workers."""
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    if request.path.parent.name in _TIMED_FOLDERS:
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, usual - 5)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, usual)
