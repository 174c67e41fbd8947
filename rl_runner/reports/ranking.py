"""Ranking settings within each task. Returns of different tasks are not comparable."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from statistics import fmean

import pandas as pd

from rl_runner.core.settings import ReportSettings
from rl_runner.reports.averages import average_curves, average_results
from rl_runner.reports.names import name_settings, name_tasks, title_settings, with_short_wrappers
from rl_runner.reports.settings import Setting, group_settings
from rl_runner.reports.statistics import frame, probability_of_beating
from rl_runner.reports.stored import StoredRun
from rl_runner.reports.text import natural_order, printable

# What decides the meaning of a return, besides `env.kwargs`
TASK_KEYS = ("env.id", "env.wrappers", "env.max_episode_steps", "dataset.id", "eval.max_steps", "eval.epsilon")
LOG_KEYS = (
    *(f"dataset.columns.{role}" for role in ("reward", "episode", "time", "terminated", "truncated")),
    *("dataset.ending", "dataset.episode_steps"),
)
MEASURE_NAMES = {"return": "final return", "estimate": "off-policy estimate"}


@dataclass
class Ranking:
    task: str
    title: str  # the task's name in figures and tables
    measure: str  # a key of MEASURE_NAMES
    settings: list[Setting]  # the best first, and those without the measure last
    reference: tuple[float, float] | None  # from `report.scores`

    @property
    def measure_name(self) -> str:
        return MEASURE_NAMES[self.measure]

    @property
    def scored(self) -> list[Setting]:
        return [setting for setting in self.settings if self.measure in setting.samples]

    @cached_property
    def curves(self) -> pd.DataFrame:
        return average_curves(self.settings)

    def curve(self, setting: Setting, measure: str) -> pd.DataFrame:
        """By step. Empty if it was never measured."""
        return self.curves.loc[measure, setting.name] if setting.has_curve(measure) else frame([], [])

    @cached_property
    def random_return(self) -> float | None:
        returns = [value for setting in self.settings for value in setting.samples.get("random_return", [])]
        return fmean(returns) if returns and self.measure == "return" else None

    @cached_property
    def floor(self) -> float:
        """What a lost seed scores: no more than a random policy, or than any seed that finished."""
        worst = min(min(setting.samples[self.measure]) for setting in self.scored)
        return worst if self.random_return is None else min(worst, self.random_return)

    def scores(self, setting: Setting, lost: float | None = None) -> list[float]:
        """A number for each seed that ended, well or not."""
        lost = self.floor if lost is None else lost
        return setting.samples.get(self.measure, []) + [lost] * setting.lost(self.measure)

    def standing(self, setting: Setting) -> tuple[float, float]:
        """Lower is better. Without a random policy's return nothing says what a failure costs, so fewer is better."""
        if self.measure not in setting.samples:
            return math.inf, math.inf
        scores = self.scores(setting)
        return setting.lost(self.measure) / len(scores) if self.random_return is None else 0, -fmean(scores)

    def beats(self, first: Setting, second: Setting) -> float | None:
        if first is second or self.measure not in first.samples or self.measure not in second.samples:
            return None
        return float(probability_of_beating(self.scores(first, -math.inf), self.scores(second, -math.inf)))


def rank(runs: Sequence[StoredRun], options: ReportSettings) -> list[Ranking]:
    tasks = defaultdict(list)
    for setting in group_settings(runs):
        tasks[tuple(sorted(_task(setting, options.panels).items()))].append(setting)
    name_settings(list(tasks.values()))
    title_settings([setting for settings in tasks.values() for setting in settings], options.names)
    names = name_tasks([dict(task) for task in tasks])
    rankings = [_ranking(name, dict(task), tasks[task], options) for name, task in zip(names, tasks, strict=True)]
    return sorted(rankings, key=lambda ranking: natural_order(ranking.task))


def _task(setting: Setting, panels: str | None) -> dict[str, str]:
    task = {
        key: value
        for key, value in setting.config.items()
        if (key in TASK_KEYS and value not in ("null", "[]", "auto", "0")) or key.startswith("env.kwargs.")
    }
    if "env.id" not in task:  # an estimate is of the log's own rewards and episodes
        defaults = ("null", "[]", "auto", "truncated")
        task |= {key: setting.config[key] for key in LOG_KEYS if setting.config.get(key, "null") not in defaults}
    if setting.number("finetune.steps"):  # it ends online, so it competes with learning from scratch
        task.pop("dataset.id", None)
    if (setting.number("eval.max_steps") or 0) >= (setting.number("env.max_episode_steps") or math.inf):
        del task["eval.max_steps"]  # it cuts nothing
    if panels and panels not in ("env.id", "dataset.id"):
        value = setting.config.get(panels, setting.overrides.get(panels))
        if value is not None:
            task[panels] = value
    return task


def _ranking(name: str, task: dict[str, str], settings: list[Setting], options: ReportSettings) -> Ranking:
    runs = [run for setting in settings for run in setting.seeds]
    _leave_out_unlike_estimates(runs)
    ids = (name, task.get("dataset.id"), task.get("env.id"))
    reference = next((options.scores[key] for key in ids if key in options.scores), None)
    for run in runs:
        if reference and run.result.return_mean is not None:
            run.result.normalized_score = 100 * (run.result.return_mean - reference[0]) / (reference[1] - reference[0])
    average_results(settings)
    measured = {measure for setting in settings for measure in setting.samples}
    measure = "estimate" if "estimate" in measured and "return" not in measured else "return"
    title = options.names.get(name, with_short_wrappers(name, settings[0]))
    ranking = Ranking(name, printable(title), measure, settings, reference)
    ranking.settings = sorted(settings, key=lambda setting: (ranking.standing(setting), natural_order(setting.name)))
    return ranking


def _leave_out_unlike_estimates(runs: Sequence[StoredRun]) -> None:
    """Only the estimates on the task's most common terms are compared."""
    current = [run for run in runs if run.estimate.estimate is not None and not run.estimate_left_out]
    for usual, _ in Counter(run.terms for run in current).most_common(1):
        for run in current:
            if run.terms != usual:
                run.estimate_left_out = f"made with {run.terms}, and the task's others with {usual}"


def leaders(tasks: Sequence[Sequence[Setting]]) -> list[str]:
    """Every title once: each task's best, then each task's second best, and so on."""
    return list(dict.fromkeys(setting.title for place in zip_longest(*tasks) for setting in place if setting))
