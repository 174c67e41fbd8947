import numpy as np
import pandas as pd
import pytest

from rl_runner.reports.statistics import interquartile_mean, probability_of_beating, summarise, summarise_by


@pytest.mark.filterwarnings("error")
def test_identical_scores_and_single_seeds():
    assert [summarise([500, 500, 500]), summarise([7])] == [(3, 500, 500, 500), (1, 7, None, None)]


def test_many_seeds_give_the_normal_interval_in_any_order_or_company():
    sample = np.random.default_rng(1).normal(size=200).tolist()
    summary = summarise(sample)
    assert summary.high - summary.low == pytest.approx(2 * 1.96 * np.std(sample) / 200**0.5, rel=0.07)
    points = pd.DataFrame({"key": [0, 0, *[1] * 200, *[2] * 200], "value": [1, 2, *sample[::-1], *[0] * 200]})
    assert summarise_by(points, ["key"]).loc[1].tolist() == pytest.approx(summary)


def test_the_interquartile_mean_drops_each_outer_quarter():
    assert interquartile_mean([-1000, 0, 1, 2, 3, 4, 50, 1000]) == 2.5


def test_ties_count_half():
    assert probability_of_beating([1, 2], [1, 0]) == 3.5 / 4
