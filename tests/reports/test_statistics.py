import numpy as np
import pytest

from rl_runner.reports.statistics import interquartile_mean, probability_of_beating, summarise


@pytest.mark.filterwarnings("error")
def test_identical_scores_and_single_seeds():
    assert summarise([[500, 500, 500], [7]]) == [(3, 500, 500, 500), (1, 7, None, None)]


def test_many_seeds_give_the_normal_interval_in_any_order_or_company():
    sample = np.random.default_rng(1).normal(size=200).tolist()
    [summary] = summarise([sample])
    assert summary.high - summary.low == pytest.approx(2 * 1.96 * np.std(sample) / 200**0.5, rel=0.07)
    assert summarise([[1, 2], sample[::-1], [0] * 200])[1] == pytest.approx(summary)


def test_the_interquartile_mean_drops_each_outer_quarter():
    assert interquartile_mean([-1000, 0, 1, 2, 3, 4, 50, 1000]) == 2.5


def test_ties_count_half():
    assert probability_of_beating([1, 2], [1, 0]) == 3.5 / 4
