"""On a tabular task: each state's learned value, beside the true one and what theory predicts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from rl_runner.reports.figures.canvas import INK, Drawing, Legend, add_legend, titled_panels
from rl_runner.reports.figures.marks import bars, select
from rl_runner.reports.ranking import Ranking
from rl_runner.reports.settings import Setting
from rl_runner.reports.statistics import summarise_by


def draw(rankings: Sequence[Ranking]) -> Drawing | None:
    shown = select(rankings, lambda setting: any(run.state_values.learned for run in setting.seeds))
    if not shown.rankings:
        return None
    figure, panels = titled_panels([ranking.title for ranking in shown.rankings])
    for axes, ranking in zip(panels, shown.rankings, strict=True):
        truths = [_by_state(setting, "true") for setting in ranking.settings]
        # Settings that evaluate different policies have different true values, each in its own colour.
        first = truths[0]["mean"]
        agree = all(len(truth) == len(first) and np.allclose(truth["mean"], first) for truth in truths)
        if agree:
            axes.plot(first, color=INK, linestyle="--")
        for setting, truth in zip(ranking.settings, truths, strict=True):
            colour, theory = shown.colours[setting.title], _by_state(setting, "theory")
            if not agree:
                axes.plot(truth["mean"], color=colour, linestyle="--")
            axes.plot(theory["mean"], color=colour, linewidth=0.7)
            bars(axes, _by_state(setting, "learned"), colour, linestyle="none")
        axes.set(xlabel="State", ylabel="Value")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    key: Legend = {
        "true value": {"color": INK, "linestyle": "--"},
        "learned": {"color": INK, "linestyle": "none", "marker": "o"},
        "theory": {"color": INK, "linewidth": 0.7},
    }
    add_legend(figure, shown.legend() | key, shown.note)
    caption = f"Dots are the learned values: the mean over seeds, with its 95% interval. {shown.note}"
    return Drawing(figure, "Value of each state", caption)


def _by_state(setting: Setting, field: str) -> pd.DataFrame:
    seeds = pd.DataFrame([getattr(run.state_values, field) or [] for run in setting.seeds], dtype=float)
    return summarise_by(seeds.melt(var_name="state"), ["state"])
