"""Statistics over seeds. A job gives one number, however many episodes it was evaluated on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RESAMPLES = 2000


class Summary(NamedTuple):
    """A mean and its 95% interval. One seed has no interval."""

    n: int
    mean: float
    low: float | None
    high: float | None


def summarise(samples: Sequence[Sequence[float]]) -> list[Summary]:
    """A summary of each sample. Those of one size share a bootstrap, which makes a long curve cheap."""
    by_size = defaultdict(list)
    for index, sample in enumerate(samples):
        by_size[len(sample)].append(index)
    summaries = {}
    for size, indices in by_size.items():
        # Sorted, so that the order in which jobs were found changes nothing.
        rows = np.sort([samples[index] for index in indices])
        intervals = _intervals(rows) if size > 1 else [(None, None)] * len(rows)
        for index, mean, (low, high) in zip(indices, rows.mean(axis=1).tolist(), intervals, strict=True):
            summaries[index] = Summary(size, mean, low, high)
    return [summaries[index] for index in range(len(samples))]


def _intervals(rows: np.ndarray) -> Sequence[tuple[float | None, float | None]]:
    from scipy.stats import bootstrap  # half a second that single-seed reports don't need

    # Percentiles, because SciPy's default (BCa) is undefined when all seeds score the same.
    low, high = bootstrap(
        (rows,),
        np.mean,
        axis=1,
        method="percentile",
        n_resamples=RESAMPLES,
        batch=max(1, 4_000_000 // rows.size),
        rng=np.random.default_rng(0),
    ).confidence_interval
    return list(zip(low.tolist(), high.tolist(), strict=True))


def interquartile_mean(sample: Sequence[float]) -> float:
    if len(sample) < 4:  # nothing to trim, so SciPy need not load
        return float(np.mean(sample))
    from scipy.stats import trim_mean

    return float(trim_mean(sample, 0.25))


def probability_of_beating(first: Sequence[float], second: Sequence[float]) -> float:
    """That a random seed of `first` scores above a random seed of `second`; a tie counts half."""
    return float(np.sign(np.subtract.outer(first, second)).mean() + 1) / 2
