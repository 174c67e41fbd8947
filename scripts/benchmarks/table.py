"""The medians as a Markdown table."""

from collections.abc import Iterator
from statistics import median

from benchmarks.ours import OURS
from benchmarks.record import Figures, Record
from benchmarks.workloads import WORKLOADS


def markdown(record: Record) -> str:
    options = record.options
    header = ["Workload", "Runner", "Rate, start to exit" if options.sweep else "Steady rate", "Range"]
    header += ["Ours / this", "Command (s)", "Cold (s)", "First update (s)", "Peak memory (MB)", "Runs"]
    rows = [header, ["---"] * 2 + ["---:"] * (len(header) - 2), *_rows(record)]
    settings = f"device {options.device}, precision {options.precision}"
    if options.peers and options.peer_precision != options.precision:
        settings += f" (the peers: {options.peer_precision})"
    if options.sweep:
        settings += f", grids of {options.seeds} seeds x 2 learning rates"
    caption = f"{record.machine}; {settings}, scale {options.scale:g}. Medians; ours cached unless cold."
    return "\n".join([caption, "", *(f"| {' | '.join(row)} |" for row in rows)])


def _rows(record: Record) -> Iterator[list[str]]:
    # In the order of the timed runs, which puts ours first.
    pairs = [(each.workload, each.runner) for each in record.measurements if each.phase == "timed"]
    for workload, runner in dict.fromkeys(pairs):
        timed, cold = _runs(record, workload, runner, "timed"), _runs(record, workload, runner, "cold")
        if not timed:
            yield [f"`{workload}`", runner, "no figure", *[""] * 6, "0"]
            continue
        rates = [run.rate for run in timed]
        ours = [run.rate for run in _runs(record, workload, OURS, "timed")]
        yield [
            f"`{workload}`",
            _label(runner, timed[0]),
            f"{_rate(median(rates))} {WORKLOADS[workload].unit}",
            f"{_rate(min(rates))} to {_rate(max(rates))}",
            f"{median(ours) / median(rates):.2f}x" if ours and runner != OURS else "",
            _median(timed, "seconds"),
            _median(cold, "seconds"),
            _median(timed, "setup_seconds") + (f" (cold {_median(cold, 'setup_seconds')})" if cold else ""),
            _median(timed, "peak_megabytes", digits=0),
            str(len(timed)),
        ]


def _runs(record: Record, workload: str, runner: str, phase: str) -> list[Figures]:
    return [
        each.figures
        for each in record.measurements
        if each.figures and (each.workload, each.runner, each.phase) == (workload, runner, phase)
    ]


def _label(runner: str, run: Figures) -> str:
    if run.threads is None:
        return runner
    return f"{run.jobs[0]['version']}, {run.threads} thread{'s' * (run.threads > 1)}"


def _rate(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"


def _median(runs: list[Figures], field: str, digits: int = 1) -> str:
    values = [value for run in runs if (value := getattr(run, field)) is not None]
    return f"{median(values):,.{digits}f}" if values else ""
