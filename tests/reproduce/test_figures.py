"""The report's statistics, and the items that need no wire."""

import subprocess

import numpy as np
import pytest

from bench.monitor_visits import HOUR, Visits
from bench.reproduce.alpha_mon import names
from bench.reproduce.fpe_evaluation import cost, entropy
from bench.reproduce.lispp import series, spread
from bench.reproduce.lispp.statistics import runs_test, spectral_test
from bench.reproduce.parts import Comparison, Data, Gap, Rig
from bench.reproduce.run import run_item
from tests.support.needs import need_tools
from tests.support.oracle import encryptor
from wireveil.card_tools.toolchain import COMPILER


def rows_of(item):
    parts = run_item(item, Rig()).parts
    assert not [part for part in parts if isinstance(part, Gap)]
    rows = {row.quantity: row for p in parts if isinstance(p, Comparison) for row in p.rows}
    return rows, [part for part in parts if isinstance(part, Data)]


def test_the_runs_test_gives_nists_example():
    assert runs_test(np.array([1, 0, 0, 1, 1, 0, 1, 0, 1, 1])) == pytest.approx(0.147232, abs=1e-6)


@pytest.mark.parametrize("test", [runs_test, spectral_test])
def test_p_values_are_uniform_for_noise_and_tiny_for_a_pattern(test):
    chance = np.random.default_rng(1)
    values = np.array([test(chance.integers(2, size=20_000)) for _ in range(400)])
    for level in (0.1, 0.5, 0.9):
        assert (values < level).mean() == pytest.approx(level, abs=0.07)
    assert test(np.repeat(chance.integers(2, size=10_000), 2)) < 1e-6


def test_the_series_is_ff3_1_of_host_and_port():
    encrypt, found = encryptor("ff3-1", *series.KEY, 25), series.address_series(392)
    for port in (0, 1, 40000, 65535):
        assert found[port] == encrypt(392 << 16 | port) >> 16
    assert (series.address_series(392, aes_rounds=3) == found).mean() < 0.01


def test_figure_6_shows_what_the_cipher_gives():
    rows, (requests,) = rows_of(spread.FIGURE_6)
    value = encryptor("ff3-1", *series.KEY, 25)(392 << 16 | spread.FIRST_PORT)
    assert requests.rows[0][1] == f"{spread.POOL[value >> 16]}:{value & 0xFFFF}"
    assert rows["Replies that reach the asker"].ours == 8


def test_table_1_agrees_with_the_paper_and_with_ent(monkeypatch):
    need_tools("ent")
    monkeypatch.setattr(entropy, "TRIALS", 2)
    rows, _ = rows_of(entropy.TABLE_1)
    for scenario in entropy.PAPER:
        allowed = 0.012 if scenario == "12 Front" else 0.001
        for column in ("plaintext", "FF1", "FF2", "FF3"):
            row = rows[f"{scenario}, {column}"]
            assert row.ours == pytest.approx(row.paper, abs=0.2 if column[0] == "p" else allowed)
    assert rows["Different messages in a file"].ours == 256
    assert rows["A perfect cipher, by calculation"].ours == pytest.approx(7.94, abs=0.002)
    assert rows["FF1, with a counter as the tweak"].ours > 7.995
    assert rows["Greatest difference over 72 files"].ours < 1e-6


def test_tshark_finds_each_visits_name_and_size(tmp_path):
    need_tools("tshark")
    visits = Visits.draw(1, 200)
    (tmp_path / "visits.pcap").write_bytes(visits.capture())
    fields = [
        "-etcp.stream",
        "-etcp.srcport",
        "-etcp.len",
        "-etls.handshake.extensions_server_name",
    ]
    command = ["tshark", "-r", tmp_path / "visits.pcap", "-Tfields", *fields]
    sizes, seen = np.zeros_like(visits.size), []
    for line in subprocess.check_output(command, text=True).splitlines():
        stream, port, size, *name = line.split()
        sizes[int(stream)] += int(size) * (port == "443")
        seen += name
    assert sizes == pytest.approx(visits.size, abs=100)  # No segment is shorter than the hello.
    drawn = list(zip(visits.label, visits.site, strict=True))
    assert len(set(seen)) == len(set(drawn)) == len(set(zip(seen, drawn, strict=True)))


def test_alpha_mons_figures_count_what_was_drawn(monkeypatch):
    monkeypatch.setattr(names, "AT_PEAK_HOURLY", 300)
    _, (known, _) = rows_of(names.FIGURE_3)
    visits = Visits.draw(48, 300)
    for hour, *counts in known.rows:
        for hours, count in zip((0.5, 1, 2), counts, strict=True):
            inside = (visits.seconds < hour * HOUR) & (visits.seconds >= (hour - hours) * HOUR)
            assert count == len(set(zip(visits.label[inside], visits.site[inside], strict=True)))
    rows, _ = rows_of(names.FIGURE_2)
    assert rows["Bytes, alpha 2, 60 min"].ours > rows["Flows, alpha 2, 60 min"].ours + 1


def test_table_2_has_the_papers_order(tmp_path):
    need_tools(COMPILER)
    found = cost.costs(tmp_path)
    assert [each.aes_calls for each in found.values()] == [20, 11, 8]
    assert found["FF1"].cycles > found["FF2"].cycles > found["FF3"].cycles > 8 * 160
