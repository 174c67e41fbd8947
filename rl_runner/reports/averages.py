"""A task's results and curves, averaged over each setting's seeds."""

from collections.abc import Sequence

import pandas as pd

from rl_runner.reports.settings import Setting
from rl_runner.reports.statistics import Summary, summarise_by
from rl_runner.reports.stored import info

CURVES = ("return_mean", "value_predicted", "value_obtained")


def average_results(settings: Sequence[Setting]) -> None:
    """Fill in `samples` and `summaries`."""
    rows = [{"setting": at} | run.measures() for at, setting in enumerate(settings) for run in setting.seeds]
    points = _long(rows, ["setting"])
    samples = points.groupby(["setting", "measure"])["value"].agg(list)
    for (at, measure), n, mean, *ends in summarise_by(points, ["setting", "measure"]).itertuples():
        settings[at].samples[measure] = samples[at, measure]
        settings[at].summaries[measure] = Summary(int(n), mean, *(ends if n > 1 else (None, None)))


def average_curves(settings: Sequence[Setting]) -> pd.DataFrame:
    """A summary for each `measure`, `setting` (by name) and `step`."""
    rows = [
        {"setting": name, "step": step} | {key: getattr(row, key) for key in CURVES} | info(row)
        for name, runs in ((setting.name, setting.curve_runs) for setting in settings)
        for run in runs
        for step, row in {row.step: row for row in run.evaluations}.items()
    ]
    return summarise_by(_long(rows, ["setting", "step"]), ["measure", "setting", "step"])


def _long(rows: list[dict], keys: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=None if rows else keys).melt(keys, var_name="measure").dropna()
