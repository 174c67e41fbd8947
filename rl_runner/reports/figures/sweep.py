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
from rl_runner.reports.figures.marks import Series, bars, mark_dataset_return, scale_values
from rl_runner.reports.ranking import Ranking
from rl_runner.reports.settings import Setting, join_parts

OBTAINED: dict[str, Any] = {"linestyle": ":", "mfc": "white"}
PANEL = (4.6, 3.3)


def draw(rankings: Sequence[Ranking], key: str | None) -> Drawing | None:
    if key is None:
        return None
    swept = [ranking for ranking in rankings if any(setting.number(key) for setting in ranking.scored)]
    if not swept:
        return None
    shown = swept[: MAX_PANELS // 2]
    lines = [_lines(ranking, key) for ranking in shown]
    baselines = [{f"{s.name} (baseline)": s for s in r.scored if not s.number(key)} for r in shown]
    # Baselines usually rank last, yet the figure is there to compare with them: they get half the colours.
    line_names = list(dict.fromkeys(name for task in lines for name in task))
    baseline_names = list(dict.fromkeys(name for task in baselines for name in task))
    room = len(PALETTE) - min(len(baseline_names), len(PALETTE) // 2)
    colours = dict(zip(line_names[:room] + baseline_names, PALETTE, strict=False))
    legend: Legend = {n: {"color": c, "marker": "o" if n in line_names else ""} for n, c in colours.items()}

    columns = 2 if any("value_predicted" in s.samples for r in shown for s in r.scored) else 1
    figure, panels = grid(len(shown) * columns, columns, PANEL if columns == 2 else (7.2, 3.6))
    for index, ranking in enumerate(shown):
        row = panels[index * columns : (index + 1) * columns]
        curves = {colours[name]: line for name, line in lines[index].items() if name in colours}
        levels = {colours[name]: setting for name, setting in baselines[index].items() if name in colours}
        _plot(row[0], ranking.measure, curves, levels)
        row[0].set_ylabel(ranking.measure_name.capitalize())
        if ranking.measure == "return":
            legend |= mark_dataset_return(row[0], ranking.scored)
        if columns == 2:
            predicted = _plot(row[1], "value_predicted", curves, levels)
            scale_values(row[1], predicted, _plot(row[1], "value_obtained", curves, levels, **OBTAINED))
        for axes in row:
            axes.set_title(wrapped(ranking.task, PANEL[0] - 0.9))
            _label_x(axes, key, sorted({x for line in lines[index].values() for x in line}))
    if columns == 2:
        legend["value: predicted (Q)"] = {"color": INK}
        legend["value: really obtained"] = {"color": INK, "marker": "o", **OBTAINED}

    note = limited(len(colours), len(line_names) + len(baseline_names), "top {} of {} lines")
    note = (note + limited(len(shown), len(swept), "first {} of {} tasks")).strip()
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
        shared = {k: v for k, v in first.parts.items() if k != key and all(o.parts.get(k) == v for o in others)}
        name = join_parts(shared) or first.config.get("algo.name", key)
        lines[first.name if name in lines else name] = line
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
        series = Series.of({x: s.summaries[measure] for x, s in line.items() if measure in s.samples})
        bars(axes, series, colour, zorder=3, **style)
        means.extend(series.mean)
    for colour, setting in levels.items():
        if summary := setting.summaries.get(measure):
            axes.axhline(summary.mean, color=colour, **style)
            if summary.low is not None and summary.high is not None:
                axes.axhspan(summary.low, summary.high, color=colour, alpha=0.15, linewidth=0)
            means.append(summary.mean)
    return means


def _label_x(axes: Axes, key: str, xs: Sequence[float]) -> None:
    axes.set_xlabel(key)
    if xs[0] > 0 and xs[-1] >= 20 * xs[0]:
        axes.set_xscale("log")
        axes.minorticks_off()
    # Ticks at the swept values, less those that would run into their neighbour.
    places = axes.xaxis.get_transform().transform(xs)
    labels = [f"{x:.4g}" for x in xs]
    character = (places[-1] - places[0]) / 40
    ticks = [0]
    for index in range(1, len(xs)):
        room = character * (1 + (len(labels[index]) + len(labels[ticks[-1]])) / 2)
        if places[index] - places[ticks[-1]] >= room:
            ticks.append(index)
    axes.set_xticks([xs[index] for index in ticks], [labels[index] for index in ticks])
