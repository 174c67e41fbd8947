"""Final results against one swept number, beside the baselines that lack it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from rl_runner.reports.figures.canvas import (
    INK,
    MAX_PANELS,
    PALETTE,
    Drawing,
    Legend,
    add_legend,
    grid,
    limited,
    wrapped,
)
from rl_runner.reports.figures.marks import bars, label_values, mark_references, scale_values, without_failures
from rl_runner.reports.names import ALGORITHMS
from rl_runner.reports.ranking import Ranking
from rl_runner.reports.settings import Setting
from rl_runner.reports.statistics import frame

OBTAINED: dict[str, Any] = {"linestyle": ":", "mfc": "white"}


def draw(rankings: Sequence[Ranking], key: str | None) -> Drawing | None:
    if key is None:
        return None
    swept = [ranking for ranking in rankings if any(setting.number(key) for setting in ranking.scored)]
    if not swept:
        return None
    shown = swept[: MAX_PANELS // 2]
    lines = [_lines(ranking, key) for ranking in shown]
    baselines = [{f"{s.title} (baseline)": s for s in r.scored if not s.number(key)} for r in shown]
    # Baselines usually rank last, yet the figure is there to compare with them: they get half the colours.
    line_names = list(dict.fromkeys(name for task in lines for name in task))
    baseline_names = list(dict.fromkeys(name for task in baselines for name in task))
    room = len(PALETTE) - min(len(baseline_names), len(PALETTE) // 2)
    colours = dict(zip(line_names[:room] + baseline_names, PALETTE, strict=False))
    legend: Legend = {n: {"color": c, "marker": "o" if n in line_names else ""} for n, c in colours.items()}

    columns = 2 if any("value_predicted" in s.samples for r in shown for s in r.scored) else 1
    figure, panels = grid(len(shown) * columns, columns, 2.2)
    for index, ranking in enumerate(shown):
        row = panels[index * columns : (index + 1) * columns]
        curves = {colours[name]: line for name, line in lines[index].items() if name in colours}
        levels = {colours[name]: setting for name, setting in baselines[index].items() if name in colours}
        _plot(row[0], ranking.measure, curves, levels)
        row[0].set_ylabel(ranking.measure_name.capitalize())
        if ranking.measure == "return":
            legend |= mark_references(row[0], ranking)
        if columns == 2:
            predicted = _plot(row[1], "value_predicted", curves, levels)
            scale_values(row[1], predicted, _plot(row[1], "value_obtained", curves, levels, **OBTAINED))
        for axes in row:
            axes.set_title(wrapped(ranking.title, 2.7))
            axes.set_xlabel(key)
            label_values(axes, sorted({x for line in lines[index].values() for x in line}), characters=36)
    if columns == 2:
        legend["value: predicted (Q)"] = {"color": INK}
        legend["value: really obtained"] = {"color": INK, "marker": "o", **OBTAINED}

    note = limited(len(colours), len(line_names) + len(baseline_names), "top {} of {} lines")
    note = (note + limited(len(shown), len(swept), "first {} of {} tasks")).strip()
    note = f"{note} {without_failures(shown)}".strip()
    add_legend(figure, legend, note)
    caption = f"Mean over seeds at the end of training, with its 95% interval. {note}"
    return Drawing(figure, f"Against {key}", caption)


def _lines(ranking: Ranking, key: str) -> dict[str, dict[float, Setting]]:
    """Settings that differ in `key` alone make a line, named by what their names share."""
    groups: dict[frozenset[tuple[str, str]], dict[float, Setting]] = defaultdict(dict)
    for setting in ranking.scored:
        if x := setting.number(key):
            rest = frozenset(item for item in setting.config.items() if item[0] not in (key, "label"))
            groups[rest][x] = setting
    lines = {}
    for line in groups.values():
        first, *others = line.values()
        shared = [text for k, text in first.shown.items() if k != key and all(o.shown.get(k) == text for o in others)]
        algorithm = first.config.get("algo.name", key)
        name = ", ".join(shared) or ALGORITHMS.get(algorithm, algorithm)
        lines[first.title if name in lines else name] = line
    return lines


def _plot(
    axes: Axes,
    measure: str,
    curves: dict[str, dict[float, Setting]],
    levels: dict[str, Setting],
    **style: Any,
) -> list[float]:
    """Draw one measure of the lines and the baselines, each keyed by its colour. Returns the means drawn."""
    means: list[float] = []
    for colour, line in curves.items():
        found = {x: setting.summaries[measure] for x, setting in line.items() if measure in setting.samples}
        points = frame(list(found), list(found.values()))
        bars(axes, points, colour, zorder=3, **style)
        means.extend(points["mean"])
    for colour, setting in levels.items():
        if summary := setting.summaries.get(measure):
            axes.axhline(summary.mean, color=colour, **style)
            if summary.low is not None and summary.high is not None:
                axes.axhspan(summary.low, summary.high, color=colour, alpha=0.15, linewidth=0)
            means.append(summary.mean)
    return means
