import gc
import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support.needs import ROOT
from tests.support.site import Site
from wireveil.card_tools.toolchain import COMPILER

pytest_plugins = ["tests.support.scheduling"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A script's background job ignores SIGINT, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Imports and scapy make many objects and little garbage.
gc.set_threshold(10_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_devices(monkeypatch):
    """No test may find a device that it did not start."""
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv("WIREVEIL_RUNTIME_DIR", directory)
        yield


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """`profile` keeps its images there. All of xdist's workers share it."""
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield


@pytest.fixture(autouse=True, scope="session")
def _compiler_cache(tmp_path_factory):
    """Many tests, in every worker, compile the same card images. meson finds ccache by itself."""
    folder = tmp_path_factory.mktemp("ccache")
    if shutil.which(COMPILER) and (ccache := shutil.which("ccache")):
        (folder / COMPILER).symlink_to(ccache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=":")
        patch.setenv("CCACHE_DIR", str(ROOT / "build/ccache"))
        patch.setenv("CCACHE_NOHASHDIR", "1")
        # Without the preprocessor, it would miss a planted header that hides the real one.
        patch.setenv("CCACHE_NODIRECT", "1")
        yield


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(params=[4, 6], ids=["ipv4", "ipv6"])
def family(request):
    return request.param
