"""How a command finds its own `run` among those on a host."""

import errno
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from wireveil.common.errors import WireveilError
from wireveil.service import control
from wireveil.service.control import ControlServer, devices_running, find_device


@pytest.fixture
def listening():
    """Makes the socket of a `run` that hangs: nothing accepts or answers."""
    with ExitStack() as stack:

        def listen(name, config=None):
            server = stack.enter_context(closing(ControlServer(name)))
            if config:
                server.announce(str(config))
            server.listen()
            return server

        yield listen


def test_a_run_that_hangs_is_not_asked(listening, tmp_path, monkeypatch):
    monkeypatch.setattr(control, "request", lambda *asked: pytest.fail(f"it asked {asked}"))
    hung, ours = (listening(f"soft:{n}", tmp_path / f"{n}.toml") for n in (0, 1))
    # The later of these find its queue full.
    hung.socket.listen(0)
    for _ in range(3):
        assert find_device(None, tmp_path / "1.toml") == ours.path
        assert find_device("soft:1", tmp_path / "0.toml") == ours.path
        assert devices_running(tmp_path / "0.toml") == [hung.path]
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
        assert client.connect_ex(str(hung.path)) == errno.EAGAIN


def test_a_run_that_was_killed_is_not_found(listening, tmp_path):
    listening("soft:0", tmp_path / "0.toml").socket.close()
    with pytest.raises(WireveilError, match="start one with"):
        find_device(None, tmp_path / "0.toml")


def test_an_earlier_release_is_asked(listening, tmp_path):
    server, config = listening("soft:0"), tmp_path / "0.toml"
    server.socket.settimeout(30)
    with ThreadPoolExecutor(1) as thread:
        found = thread.submit(find_device, None, config)
        for _ in ("the probe", "the request"):
            server.answer(lambda _: {"config": str(config)})
        assert found.result() == server.path
