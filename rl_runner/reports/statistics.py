"""Statistics over seeds. A job gives one number, however many episodes it was evaluated on."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

RESAMPLES = 2000


class Summary(NamedTuple):
    """A mean, or another statistic, and its 95% interval. One seed has no interval."""

    n: int
    mean: float
    low: float | None
    high: float | None


def summarise(sample: Sequence[float]) -> Summary:
    return stratified([np.sort(sample)], mean_of_means)[0]


def summarise_by(points: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A summary of `value` for each group. Those of one size share a bootstrap, which makes a long curve cheap."""
    # Sorted, so that the order in which jobs were found changes nothing.
    values = points.dropna().sort_values([*keys, "value"]).set_index(keys)["value"].astype(float)
    parts = [
        frame(same.index[::size], stratified([same.to_numpy().reshape(-1, size)], mean_of_means))
        for size, same in values.groupby(values.groupby(keys).transform("size").to_numpy())
    ]
    return pd.concat(parts or [frame(values.index, [])]).sort_index()


def frame(xs: ArrayLike, summaries: Sequence[Summary]) -> pd.DataFrame:
    """A missing interval becomes NaN, which takes no ink in a plot."""
    return pd.DataFrame(summaries, index=xs, columns=Summary._fields, dtype=float).sort_index()


def stratified(strata: Sequence[np.ndarray], statistic: Callable[..., np.ndarray]) -> list[Summary]:
    """Each value of `statistic(*strata)`, with the interval from resampling each stratum's last axis on its own."""
    sizes = [stratum.shape[-1] for stratum in strata]
    values = np.atleast_1d(statistic(*strata)).tolist()
    if min(sizes) < 2:
        return [Summary(sum(sizes), value, None, None) for value in values]
    from scipy.stats import bootstrap  # half a second that single-seed reports don't need

    # Percentiles, because SciPy's default (BCa) is undefined when all seeds score the same.
    interval = bootstrap(
        strata,
        lambda *resampled, axis: statistic(*resampled),
        axis=-1,
        method="percentile",
        n_resamples=RESAMPLES,
        batch=max(1, 4_000_000 // sum(stratum.size for stratum in strata)),
        rng=np.random.default_rng(0),
    ).confidence_interval
    lows, highs = (np.atleast_1d(end).tolist() for end in interval)
    return [Summary(sum(sizes), *found) for found in zip(values, lows, highs, strict=True)]


# These take an array for each task, with seeds on the last axis. Every task weighs the same, however many it has.


def mean_of_means(*tasks: np.ndarray) -> np.ndarray:
    return np.mean([task.mean(axis=-1) for task in tasks], axis=0)


def pooled_iqm(*tasks: np.ndarray) -> np.ndarray:
    """With as many seeds on each task, this is `scipy.stats.trim_mean(scores, 0.25)`, which takes no weights."""
    scores = np.concatenate(tasks, axis=-1)
    count, order = scores.shape[-1], scores.argsort(axis=-1)
    weights = np.concatenate([np.full(task.shape[-1], count / len(tasks) / task.shape[-1]) for task in tasks])
    kept = np.diff(weights[order].cumsum(axis=-1).clip(count // 4, count - count // 4), prepend=count // 4)
    return np.average(np.take_along_axis(scores, order, axis=-1), axis=-1, weights=kept)


def iqm_and_gap(*tasks: np.ndarray) -> np.ndarray:
    """The optimality gap is the mean shortfall from a score of 1."""
    return np.stack([pooled_iqm(*tasks), 1 - mean_of_means(*(task.clip(max=1) for task in tasks))])


def probability_of_improvement(*tasks: np.ndarray) -> np.ndarray:
    """Takes one setting's tasks, and then the other's."""
    half = len(tasks) // 2
    return np.mean([probability_of_beating(*pair) for pair in zip(tasks[:half], tasks[half:], strict=True)], axis=0)


def interquartile_mean(sample: Sequence[float]) -> float:
    return float(pooled_iqm(np.array(sample)))


def probability_of_beating(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """That a random seed of `first` scores above a random seed of `second`; a tie counts half."""
    ours, theirs = np.asarray(first)[..., :, None], np.asarray(second)[..., None, :]
    return ((ours > theirs).mean(axis=(-2, -1)) + (ours >= theirs).mean(axis=(-2, -1))) / 2
