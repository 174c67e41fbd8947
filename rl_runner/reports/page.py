"""report.html: one file that needs no network and no scripts."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from rl_runner.reports import tables
from rl_runner.reports.figures import SavedFigure
from rl_runner.reports.names import choices
from rl_runner.reports.ranking import Ranking
from rl_runner.reports.settings import join_parts


def write_page(
    path: Path,
    folders: Sequence[Path],
    rankings: Sequence[Ranking],
    figures: Sequence[SavedFigure],
    notes: Sequence[str],
) -> None:
    environment = Environment(
        loader=PackageLoader("rl_runner.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda file: b64encode(file.read_bytes()).decode()
    page = environment.get_template("report.html.jinja").render(
        folders=folders,
        totals=tables.totals(rankings),
        notes=notes,
        overview=tables.task_table(rankings),
        tasks=[
            (ranking.task, _shared(ranking), tables.ranking_table(ranking), tables.probability_table(ranking))
            for ranking in rankings
        ],
        figures=figures,
        problems=tables.problems(rankings),
    )
    path.write_text(page, encoding="utf-8")


def _shared(ranking: Ranking) -> str:
    """The overrides that names leave out, because every setting of the task has them."""
    first, *others = choices(ranking.settings).values()
    return join_parts({key: value for key, value in first.items() if all(o.get(key) == value for o in others)})
