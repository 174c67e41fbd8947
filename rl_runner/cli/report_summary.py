"""The report's summary in the terminal."""

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from rl_runner.cli.terminal import legible
from rl_runner.core.errors import UserError
from rl_runner.core.text import counted
from rl_runner.reports.report import Report
from rl_runner.reports.tables import Cell, overall_table, problems, ranking_table, totals
from rl_runner.reports.text import printable
from rl_runner.runs.records import INFO

ROWS = 20
MESSAGES = 5
NAME_WIDTH = 18  # narrower than this, a name is hard to read
# What a narrow terminal gives up, first to last. The page has it all.
OPTIONAL = ["Value estimate", "Lower bound", "IQM", "Norm. score", "Value bias", "P(beats #1)"]
OPTIONAL += ["Coverage", "Estimate's range", "Off-policy estimate"]


def print_summary(report: Report) -> None:
    """Raises UserError afterwards, if the report's files could not be written."""
    rankings = report.rankings
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # a log has no edge to wrap at

    def say(line: str, style: str = "") -> None:
        console.print(legible(printable(line)), style=style, soft_wrap=True)

    tables = [(ranking.task, ranking_table(ranking), False) for ranking in rankings]
    tables += [("All tasks", overall_table(report.overall), True)] if report.overall else []
    for heading, table, detailed in tables:
        console.print()
        say(f"{heading}. {table.caption}", "bold")
        columns = {
            legible(printable(title.text)): [legible(_text(row[index], detailed)) for row in table.rows[:ROWS]]
            for index, title in enumerate(table.header)
        }
        console.print(_fitted(columns, console.width, ["P(beats #1)", "Optimality gap"] if detailed else OPTIONAL))
        if len(table.rows) > ROWS:
            say(f"... and {counted(len(table.rows) - ROWS, 'more setting')}.")

    console.print()
    say(totals(rankings))
    messages = [
        f"{counted(len(jobs), 'job')} {reason.splitlines()[0]}"
        for reason, jobs in problems(rankings).items()
        if jobs[0][1].result.error
    ]
    for lines in (messages, report.notes):
        shown = lines if report.problem else lines[:MESSAGES]
        for line in shown:
            say(line, "yellow")
        if len(lines) > len(shown):
            say(f"... and {len(lines) - len(shown)} more on the page.", "yellow")
    if report.problem:
        raise UserError(report.problem)
    say(f"Report: {report.page}")


def _text(cell: Cell, detailed: bool) -> str:
    """A setting goes by its name as typed, which is what report.names takes."""
    if cell.style == "name":
        return printable(cell.detail or cell.text)
    return printable(f"{cell.text} {cell.detail}".strip() if detailed else cell.text)


def _fitted(columns: dict[str, list[str]], width: int, optional: list[str]) -> rich.table.Table:
    """Numbers are never cut short: names wrap, and then optional columns go."""
    widths = {title: max(map(len, [*title.split(), *cells])) for title, cells in columns.items()}
    widths["Setting"] = min(widths["Setting"], NAME_WIDTH)
    for title in [*optional, *(title for title in reversed(columns) if title.startswith(INFO))]:
        if sum(widths[kept] + 2 for kept in columns) > width:
            columns.pop(title, None)

    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for title in columns:
        if title == "Setting":
            drawn.add_column(title, overflow="fold")
        else:
            drawn.add_column(title.replace(" ", "\n"), justify="right", no_wrap=True)
    for row in zip(*columns.values(), strict=True):
        drawn.add_row(*map(Text, row))
    return drawn
