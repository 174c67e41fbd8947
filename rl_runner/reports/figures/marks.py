"""Means and their intervals on a panel."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from rl_runner.core.text import counted
from rl_runner.reports.figures.canvas import INK, MAX_PANELS, PALETTE, Legend, limited
from rl_runner.reports.ranking import Ranking, leaders
from rl_runner.reports.settings import Setting
from rl_runner.reports.text import natural_order

EXPLOSION = 10  # predictions this many times the real values would flatten those on a linear axis


class Selection(NamedTuple):
    rankings: list[Ranking]
    colours: dict[str, str]  # by setting's title, the same in every panel
    note: str

    def legend(self) -> Legend:
        return {name: {"color": colour} for name, colour in self.colours.items()}


def select(rankings: Sequence[Ranking], drawable: Callable[[Setting], bool]) -> Selection:
    """As many of the best settings as there are colours, on as many tasks as there is room for."""
    tasks = [(r, settings) for r in rankings if (settings := list(filter(drawable, r.settings)))]
    names = leaders([settings for _, settings in tasks[:MAX_PANELS]])
    colours = colours_of(names, rankings)
    shown = [
        replace(ranking, settings=kept)
        for ranking, settings in tasks[:MAX_PANELS]
        if (kept := [setting for setting in settings if setting.title in colours])
    ]
    note = limited(len(colours), len(names), "top {} of {} settings")
    note += without_failures(shown)
    if any(not setting.seeds for ranking in shown for setting in ranking.settings):
        note += "Some jobs are unfinished. "
    return Selection(shown, colours, (note + limited(len(shown), len(tasks), "first {} of {} tasks")).strip())


def without_failures(rankings: Sequence[Ranking]) -> str:
    lost = sum(setting.lost(ranking.measure) for ranking in rankings for setting in ranking.settings)
    return f"Without {counted(lost, 'failed seed')}. " if lost else ""


def colours_of(titles: Sequence[str], rankings: Sequence[Ranking]) -> dict[str, str]:
    """For the first of `titles`. While the palette lasts, a setting has one colour in every figure."""
    everyone = {setting.title for ranking in rankings for setting in ranking.settings}
    ordered = sorted(everyone if len(everyone) <= len(PALETTE) else titles[: len(PALETTE)], key=natural_order)
    return {title: colour for title, colour in zip(ordered, PALETTE, strict=False) if title in titles}


def band(axes: Axes, points: pd.DataFrame, color: str, **line: Any) -> None:
    if len(points) == 1:  # a lone point makes neither a line nor a band
        bars(axes, points, color, **line)
        return
    axes.plot(points["mean"], color=color, **line)
    axes.fill_between(points.index, points["low"], points["high"], color=color, alpha=0.15, linewidth=0)


def bars(axes: Axes, points: pd.DataFrame, color: str, marker: str = "o", **line: Any) -> None:
    axes.plot(points["mean"], color=color, marker=marker, **line)
    axes.vlines(points.index, points["low"], points["high"], color=color, linewidth=0.8)


def mark_references(axes: Axes, ranking: Ranking) -> Legend:
    """Fractions of one dataset differ in their mean return, so there can be several lines."""
    datasets = {s.summaries["dataset_return"].mean for s in ranking.settings if "dataset_return" in s.samples}
    levels = [("the dataset's mean return", "--", value) for value in sorted(datasets)]
    levels += [] if ranking.random_return is None else [("a random policy", ":", ranking.random_return)]
    legend: Legend = {}
    for name, style, value in levels:
        legend[name] = {"color": INK, "linestyle": style, "linewidth": 0.8}
        axes.axhline(value, **legend[name])
    return legend


def label_steps(axes: Axes, settings: Sequence[Setting]) -> None:
    units = {run.result.unit for setting in settings for run in setting.runs if run.result.unit}
    axes.set_xlabel(" or ".join(sorted(units)).capitalize() or "Steps")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def label_values(axes: Axes, xs: Sequence[float], characters: int) -> None:
    """Ticks at a key's rising values, less those that would run into their neighbour on an axis of `characters`."""
    if xs[0] > 0 and xs[-1] >= 20 * xs[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    places = axes.xaxis.get_transform().transform(xs)
    labels = [f"{float(f'{x:.4g}'):g}" for x in xs]
    ticks = [0]
    for index in range(1, len(xs)):
        room = (places[-1] - places[0]) / characters * (1 + (len(labels[index]) + len(labels[ticks[-1]])) / 2)
        if places[index] - places[ticks[-1]] >= room:
            ticks.append(index)
    axes.set_xticks([xs[index] for index in ticks], [labels[index] for index in ticks])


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
    axes.set_ylabel(f"Value (log beyond ±{threshold:g})")
