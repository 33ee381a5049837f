"""The statistics of repeated measurements."""

import math

import numpy as np

from bench.reproduce.repeats import Precision, take_turns


def test_cases_take_turns_in_both_orders():
    order = []
    found = take_turns("abc", lambda case: order.append(case) or len(order), 3)
    assert "".join(order) == "abccbaabc"
    assert found["a"] == [1, 6, 7]


def test_one_wild_repeat_in_nine_moves_neither_the_median_nor_its_interval():
    assert Precision().median([10, 11, 5025, 10.5, 9.5, -542, 10, 10, 9]) == (9, 10, 11, False)


def test_the_interval_holds_the_true_median_of_skewed_noise():
    runs = np.random.default_rng(1).lognormal(size=(300, 9))
    held = [(found := Precision().median(run)).least <= 1 <= found.most for run in runs]
    assert 0.93 < np.mean(held) < 0.99


def test_noise_too_few_repeats_and_a_missing_figure_are_too_wide():
    assert Precision().median([10, 11, 5025, 3000, 9, 10, 10, 10, 9]).too_wide
    assert Precision().median([10] * 5) == (10, 10, 10, True)
    assert not Precision().median([10] * 6).too_wide
    assert Precision().median([10] * 8 + [math.nan]) == (10, 10, 10, True)
    assert Precision().median([math.nan]).too_wide


def test_a_drift_cancels_within_each_repeat():
    wire = [10, 20, 30, 40, 50, 60]
    ours = [us + added for us, added in zip(wire, [0, 0.5, -0.5, 0, 1, 0], strict=True)]
    assert Precision().difference(ours, wire) == (-0.5, 0, 1, False)
    assert Precision().ratio([2 * us for us in wire], wire) == (2, 2, 2, False)
