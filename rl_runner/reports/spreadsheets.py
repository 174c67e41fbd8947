"""The CSV files, with numbers at full precision."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rl_runner.reports.frames import outcome
from rl_runner.reports.names import choices
from rl_runner.reports.overall import Overall
from rl_runner.reports.ranking import Ranking
from rl_runner.reports.settings import Setting
from rl_runner.reports.statistics import Summary, interquartile_mean

Row = dict[str, Any]
SUFFIXES = {"mean": "", "low": "_low", "high": "_high"}
FORMULA = r"^(\s*[-=+@])"  # a leading apostrophe stops a spreadsheet from running such text


def spreadsheets(rankings: Sequence[Ranking], overall: Overall | None) -> dict[str, str]:
    """Each file's text, by its name."""
    chosen = choices([setting for ranking in rankings for setting in ranking.settings])
    settings, jobs = [], []
    for ranking in rankings:
        for place, setting in enumerate(ranking.settings, 1):
            names = {"task": ranking.task, "setting": setting.name}
            keys = {
                f"config.{key}": text if (number := setting.number(key)) is None else number
                for key, text in (chosen[setting] | setting.parts).items()
            }
            settings.append(names | _setting_row(ranking, place, setting) | keys)
            for run in setting.runs:
                jobs.append(names | {"folder": str(run.folder), "counted": run in setting.seeds} | outcome(run) | keys)
    files = {
        "settings.csv": _csv(settings),
        "jobs.csv": _csv(jobs),
        "curves.csv": _csv(pd.concat(map(_curves, rankings))),
    }
    if overall:
        rows = [
            {"setting": overall.settings[title][0].name, "rank": place, "n": found["iqm"].n} | _columns(found)
            for place, (title, found) in enumerate(overall.aggregates.items(), 1)
        ]
        files["overall.csv"] = _csv(rows)
    return files


def _setting_row(ranking: Ranking, place: int, setting: Setting) -> Row:
    summary = setting.summaries.get(ranking.measure)
    others = {key: setting.summaries.get(key) for key in (*setting.runs[0].measures(), *setting.samples)}
    del others["return"]  # it ranks the settings wherever it was measured
    return {
        "rank": place if summary else None,
        "ranked_by": ranking.measure,
        **(summary._asdict() if summary else dict.fromkeys(Summary._fields) | {"n": len(setting.seeds)}),
        "iqm": summary and interquartile_mean(setting.samples[ranking.measure]),
        "p_beats_best": ranking.beats(setting, ranking.settings[0]),
        "failed": setting.failed,
        "unfinished": setting.unfinished,
        "repeats": setting.repeats,
        "mean_with_failures": summary and -ranking.standing(setting)[1],
    } | _columns(others)


def _curves(ranking: Ranking) -> pd.DataFrame:
    """A row for each evaluation of a return, with the other measures beside it."""
    places = [{"task": ranking.task, "setting": s.name, "finished": bool(s.seeds)} for s in ranking.settings]
    is_return = ranking.curves.index.get_level_values("measure") == "return_mean"
    others = (
        ranking.curves.loc[~is_return, list(SUFFIXES)]
        .unstack("measure")
        .sort_index(axis=1, level=1, sort_remaining=False)
    )
    others.columns = [measure + SUFFIXES[field] for field, measure in others.columns]
    curves = ranking.curves[is_return].droplevel("measure").astype({"n": int}).join(others).reset_index()
    curves = pd.DataFrame(places).merge(curves)
    curves.insert(2, "step", curves.pop("step"))
    return curves


def _columns(summaries: Mapping[str, Summary | None]) -> Row:
    return {key + end: s and getattr(s, field) for key, s in summaries.items() for field, end in SUFFIXES.items()}


def _csv(rows: Sequence[Row] | pd.DataFrame) -> str:
    # As objects, so that a column of whole numbers with a gap stays whole.
    table = pd.DataFrame(rows, dtype=object)
    return table.replace(FORMULA, r"'\1", regex=True).to_csv(index=False)
