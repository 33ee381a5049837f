"""The experiment file, and the search for the highest rate without loss."""

import numpy as np
import pytest
from click.testing import CliRunner

from bench.reproduce.command import reproduce
from bench.reproduce.live.experiment import PAPERS, load_experiment
from bench.reproduce.live.rates import forwarding_rate, lossless_rate
from bench.reproduce.live.sender import Trial


def test_a_file_from_windows_changes_only_its_own_keys(tmp_path):
    (path := tmp_path / "mine.toml").write_text("repeats = 4\r\nloads_mpps = [1]\r\n", "utf-16")
    mine, usual = load_experiment(path), load_experiment()
    assert (mine.repeats, mine.loads_mpps, mine.frame_bytes) == (4, (1,), usual.frame_bytes)
    assert PAPERS in mine.designs


def test_the_options_override_the_file():
    experiment = load_experiment().with_engine("t-table").lasting(42)
    assert (experiment.trial_seconds, experiment.tcp_seconds) == (2, 4)
    cases = [*experiment.cases, *(case for sweep in experiment.sweeps for case in sweep.cases)]
    assert {str(case.design) for case in cases} == {"t-table, per-flow"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("repeat = 3", "repeat: there is no such key; did you mean repeats?"),
        ("repeats = 0", "repeats: 0 is out of range; write from 1 to 1000"),
        ('trial_seconds = "1s"', "trial_seconds: this value does not fit; write a number"),
        ("loads_mpps = 1", "write a list of numbers"),
        ("loads_mpps = [1, nan]", "loads_mpps: nan is out of range"),
        ("frame_bytes = []", "frame_bytes: it is empty"),
        ("frame_bytes = [100, 100]", "it has 100 twice"),
        ("frame_bytes = [64]", "64 is too small for 2001:db8:1:7::/64; write at least 78"),
        ('prefixes = ["10.0.0.1/8"]', "prefixes[0]: 10.0.0.1/8 has host bits set"),
        ('prefixes = ["10.0.0.0/30"]', "10.0.0.0/30 is too small"),
        ('prefixes = ["192.0.0.0/8"]', "overlaps 192.0.2.0/28"),
        ('[[design]]\nengine = "round-table"\nmapping = "paper"', "round tables hold up to 40"),
        ('[[design]]\nengine = "auto"\nmapping = "papers"', "design[0].mapping: this value"),
        ('[[sweep]]\nengine = "auto"\nmapping = "paper"\nprefixes = []', "prefixes: it is empty"),
        ("repeats: 3", "this is not TOML"),
        (None, "mine.toml"),
    ],
)
def test_a_wrong_file_names_the_cause_before_anything_runs(tmp_path, text, cause):
    path, output = tmp_path / "mine.toml", tmp_path / "report"
    if text:
        path.write_text(text)
    result = CliRunner().invoke(reproduce, ["--experiment", path, "--output", output])
    assert result.exit_code == 2
    assert str(path) in result.output
    assert cause in result.output
    assert not output.exists()


def offer_to(device_mpps, sender_mpps, overloaded_mpps=None):
    def offer(mpps):
        offered = min(mpps or sender_mpps, sender_mpps)
        arrived = offered if offered <= device_mpps else overloaded_mpps or device_mpps
        return Trial(mpps, int(offered * 1e6), int(arrived * 1e6), offered, arrived, np.zeros(0), 0)

    return offer


@pytest.mark.parametrize("overloaded", [2.15, 1.8])
def test_the_search_finds_a_devices_limit_from_below(overloaded):
    offer = offer_to(2.15, 10, overloaded)
    assert forwarding_rate(offer) == (overloaded, False)
    found = lossless_rate(offer, 6)
    assert 2.1 < found.mpps <= 2.15
    assert not found.is_senders


def test_a_slow_sender_is_named_and_a_dead_device_has_no_rate():
    assert forwarding_rate(offer_to(10, 3)) == lossless_rate(offer_to(10, 3), 6) == (3, True)
    assert lossless_rate(offer_to(0, 3), 6) == (0, False)
