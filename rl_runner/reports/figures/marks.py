"""Means and their intervals on a panel."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter

from rl_runner.reports.figures.canvas import INK, MAX_PANELS, PALETTE, Legend, limited
from rl_runner.reports.ranking import Ranking, leaders
from rl_runner.reports.settings import Setting
from rl_runner.reports.statistics import Summary, summarise
from rl_runner.reports.text import natural_order

EXPLOSION = 10  # predictions this many times the real values would flatten those on a linear axis


class Series(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, points: Mapping[float, Summary]) -> "Series":
        rows = [(x, point.mean, point.low, point.high) for x, point in sorted(points.items())]
        return cls(*np.array(rows, dtype=float).reshape(-1, 4).T)  # a missing interval becomes NaN: no ink

    @classmethod
    def over_seeds(cls, seeds: Iterable[Mapping[int, float | None]]) -> "Series":
        """At each x, over the seeds that have a value there. Nothing is interpolated or smoothed."""
        samples: dict[float, list[float]] = defaultdict(list)
        for seed in seeds:
            for x, value in seed.items():
                if value is not None:
                    samples[x].append(value)
        return cls.of(dict(zip(samples, summarise(list(samples.values())), strict=True)))


class Selection(NamedTuple):
    rankings: list[Ranking]
    colours: dict[str, str]  # by setting's name, the same in every panel
    note: str

    def legend(self) -> Legend:
        return {name: {"color": colour} for name, colour in self.colours.items()}


def select(rankings: Sequence[Ranking], drawable: Callable[[Setting], bool]) -> Selection:
    """As many of the best settings as there are colours, on as many tasks as there is room for."""
    tasks = [(r, settings) for r in rankings if (settings := list(filter(drawable, r.settings)))]
    names = leaders([settings for _, settings in tasks[:MAX_PANELS]])
    colours = dict(zip(sorted(names[: len(PALETTE)], key=natural_order), PALETTE, strict=False))
    shown = [
        Ranking(ranking.task, ranking.measure, kept)
        for ranking, settings in tasks[:MAX_PANELS]
        if (kept := [setting for setting in settings if setting.name in colours])
    ]
    note = limited(len(colours), len(names), "top {} of {} settings")
    return Selection(shown, colours, (note + limited(len(shown), len(tasks), "first {} of {} tasks")).strip())


def band(axes: Axes, series: Series, color: str, **line: Any) -> None:
    if len(series.x) == 1:  # a lone point makes neither a line nor a band
        bars(axes, series, color, **line)
        return
    axes.plot(series.x, series.mean, color=color, **line)
    axes.fill_between(series.x, series.low, series.high, color=color, alpha=0.15, linewidth=0)


def bars(axes: Axes, series: Series, color: str, marker: str = "o", **line: Any) -> None:
    axes.plot(series.x, series.mean, color=color, marker=marker, **line)
    axes.vlines(series.x, series.low, series.high, color=color, linewidth=1)


def mark_dataset_return(axes: Axes, settings: Sequence[Setting]) -> Legend:
    """Fractions of one dataset differ in their mean return, so there can be several lines."""
    line: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1}
    returns = {s.summaries["dataset_return"].mean for s in settings if "dataset_return" in s.samples}
    for value in sorted(returns):
        axes.axhline(value, **line)
    return {"the dataset's mean return": line} if returns else {}


def scale_values(axes: Axes, predicted: Iterable[float], obtained: Iterable[float]) -> None:
    """Label an axis of values, and make it logarithmic beyond the real ones if predictions dwarf them."""
    real = max(map(abs, obtained), default=0) or 1
    if max(map(abs, predicted), default=0) <= EXPLOSION * real:
        axes.set_ylabel("Value")
        return
    threshold = 10 ** math.ceil(math.log10(real))
    decades = math.log10(max(*np.abs(axes.dataLim.intervaly), threshold) / threshold)
    # The linear part keeps its share of the height, however far the predictions go.
    axes.set_yscale("symlog", linthresh=threshold, linscale=max(1, decades / 2))
    axes.autoscale(axis="y")
    axes.locator_params(axis="y", numticks=7)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))  # the default is mathtext
    axes.set_ylabel(f"Value (logarithmic beyond ±{threshold:g})")
