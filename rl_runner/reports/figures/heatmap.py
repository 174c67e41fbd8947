"""The final score over two swept numbers."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from rl_runner.reports.figures.canvas import COLUMN, MAX_PANELS, PAGE, Drawing, grid, limited, wrapped
from rl_runner.reports.ranking import Ranking
from rl_runner.reports.text import natural_order, rounded


class Map(NamedTuple):
    ranking: Ranking
    others: str  # the rest of its settings' names
    x_key: str
    y_key: str
    cells: pd.DataFrame  # of settings, by y and x


def draw(rankings: Sequence[Ranking]) -> Drawing | None:
    by_task = [_best_maps(ranking) for ranking in rankings if ranking.scored]
    # Every task's best map comes before any task's second best.
    placed = sorted(((i, m) for maps in by_task for i, m in enumerate(maps)), key=lambda pair: pair[0])
    if not placed:
        return None
    maps = sorted((m for _, m in placed[:MAX_PANELS]), key=lambda m: natural_order(m.ranking.task + m.others))
    width = max(2.2, 0.7 + 0.42 * max(m.cells.shape[1] for m in maps))
    height = max(1.7, 0.9 + 0.2 * max(m.cells.shape[0] for m in maps))
    rows = math.ceil(len(maps) / max(1, int(PAGE / width)))
    columns = math.ceil(len(maps) / rows)
    figure, panels = grid(len(maps), columns, height, width if width > COLUMN and columns == 1 else None)
    for axes, found in zip(panels, maps, strict=True):
        _paint(axes, found)
        lines = [f"{found.ranking.title}: {found.ranking.measure_name}", found.others]
        axes.set_title("\n".join(wrapped(line, figure.get_figwidth() / columns - 0.6) for line in lines if line))
    caption = "Mean over seeds; brighter is better, on one scale for each task. "
    if any(setting.failed for found in maps for setting in found.cells.stack().dropna()):
        caption += "An asterisk marks a setting with failed seeds, which count as in the ranking. "
    return Drawing(figure, "Heat map", caption + limited(len(maps), len(placed), "best {} of {} panels"))


def _best_maps(ranking: Ranking) -> list[Map]:
    """Those of the pair of numbers whose maps are the largest."""
    keys = dict.fromkeys(key for s in ranking.settings for key in s.parts if s.number(key) is not None)
    # The key with more values goes on the y axis, where a cell takes less room.
    by_size = sorted(keys, key=lambda key: len({setting.number(key) for setting in ranking.settings}))
    candidates = [list(_maps(ranking, x_key, y_key)) for x_key, y_key in combinations(by_size, 2)]
    return max(candidates, key=lambda maps: max((m.cells.count().sum() for m in maps), default=0), default=[])


def _maps(ranking: Ranking, x_key: str, y_key: str) -> Iterator[Map]:
    rows = [
        (s.number(x_key), s.number(y_key), repr([part for part in s.parts.items() if part[0] not in (x_key, y_key)]), s)
        for s in ranking.settings
    ]
    points = pd.DataFrame(rows, columns=["x", "y", "others", "setting"]).dropna()
    points = points[points.groupby("others")["x"].transform("size") > 2]
    for _, group in points.groupby("others", sort=False):
        cells = group.pivot_table("setting", "y", "x", aggfunc="last")
        # A random search would fill only a scattered few of the cells.
        if min(cells.shape) > 1 and len(group) > cells.size / 2:
            name = ", ".join(text for key, text in group["setting"].iloc[0].shown.items() if key not in (x_key, y_key))
            yield Map(ranking, name, x_key, y_key, cells)


def _paint(axes: Axes, found: Map) -> None:
    scores = {setting: fmean(found.ranking.scores(setting)) for setting in found.ranking.scored}
    scale = Normalize(min(scores.values()), max(scores.values()))
    means = found.cells.map(lambda setting: scores.get(setting, np.nan))
    for (row, column), setting in np.ndenumerate(found.cells):
        failed = pd.notna(setting) and setting.failed
        text, colour = "failed" if failed else "", "black"
        if setting in scores:
            text = rounded(scores[setting]) + ("*" if failed else "")
            colour = "black" if scale(scores[setting]) > 0.55 else "white"
        axes.text(column + 0.5, row + 0.5, text, color=colour, ha="center", va="center", in_layout=False)
    axes.pcolormesh(means, norm=scale, cmap="viridis", edgecolors="white", linewidth=1)
    axes.set_xticks(np.arange(means.shape[1]) + 0.5, [f"{x:g}" for x in means.columns])
    axes.set_yticks(np.arange(means.shape[0]) + 0.5, [f"{y:g}" for y in means.index])
    axes.set(xlabel=found.x_key, ylabel=found.y_key, frame_on=False)
    axes.tick_params(length=0)
    axes.grid(False)
