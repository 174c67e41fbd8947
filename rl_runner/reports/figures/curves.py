"""Returns and values over training."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from rl_runner.reports.figures.canvas import INK, Drawing, Legend, add_legend, titled_panels, wrapped
from rl_runner.reports.figures.marks import band, label_steps, mark_references, scale_values, select
from rl_runner.reports.ranking import Ranking


def draw_returns(rankings: Sequence[Ranking]) -> Drawing | None:
    shown = select(rankings, lambda setting: setting.has_curve("return_mean"))
    if not shown.rankings:
        return None
    figure, panels = titled_panels([ranking.title for ranking in shown.rankings])
    legend = shown.legend()
    for axes, ranking in zip(panels, shown.rankings, strict=True):
        for setting in reversed(ranking.settings):  # the best on top
            band(axes, ranking.curve(setting, "return_mean"), shown.colours[setting.title])
        legend |= mark_references(axes, ranking)
        axes.set_ylabel("Return")
        label_steps(axes, ranking.settings)
    add_legend(figure, legend, shown.note)
    return Drawing(figure, "Learning curves", f"Mean over seeds, with its 95% interval. {shown.note}")


def draw_values(rankings: Sequence[Ranking]) -> Drawing | None:
    shown = select(rankings, lambda setting: setting.has_curve("value_predicted"))
    if not shown.rankings:
        return None
    groups = [(ranking.title, ranking, ranking.settings) for ranking in shown.rankings]
    # More than two pairs of lines hide each other, so they get a panel each where there is room.
    apart = len(groups) == 1 and len(shown.colours) > 2
    if apart:
        by_name = {setting.title: setting for setting in shown.rankings[0].settings}
        groups = [(name, shown.rankings[0], [by_name[name]]) for name in shown.colours]
    figure, panels = titled_panels([title for title, *_ in groups])
    for axes, (_, ranking, settings) in zip(panels, groups, strict=True):
        predictions: list[float] = []
        outcomes: list[float] = []
        for setting in reversed(settings):
            predicted, obtained = (ranking.curve(setting, key) for key in ("value_predicted", "value_obtained"))
            band(axes, predicted, shown.colours[setting.title])
            band(axes, obtained, shown.colours[setting.title], linestyle="--", linewidth=0.9, mfc="white")
            predictions.extend(predicted["mean"])
            outcomes.extend(obtained["mean"])
        scale_values(axes, predictions, outcomes)
        label_steps(axes, settings)
    if apart:
        figure.suptitle(wrapped(shown.rankings[0].title, figure.get_figwidth() - 1))
        _share_scale([axes for axes in panels if axes.get_yscale() == "linear"])
    key: Legend = {
        "predicted (Q)": {"color": INK},
        "really obtained": {"color": INK, "linestyle": "--", "linewidth": 0.9},
    }
    add_legend(figure, key if apart else shown.legend() | key, shown.note)
    caption = (
        "Mean Q, and the discounted return really obtained from the same states. "
        f"A solid line above its dashed one is overestimation. {shown.note}"
    )
    return Drawing(figure, "Predicted and obtained value", caption)


def _share_scale(panels: Sequence[Axes]) -> None:
    limits = [limit for axes in panels for limit in axes.get_ylim()]
    for axes in panels:
        axes.set_ylim(min(limits), max(limits))
