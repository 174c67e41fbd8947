"""The order of the runs."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.installing import install
from benchmarks.options import Options, parse_options
from benchmarks.ours import FULL_GRADIENT, JOBLIB, Ours
from benchmarks.processes import RunFailed
from benchmarks.record import Figures, Measurement, Record
from benchmarks.table import markdown
from benchmarks.theirs import Peer
from benchmarks.workloads import WORKLOADS, Workload


def main() -> None:
    options = parse_options()
    workloads = [WORKLOADS[name].scaled(options.scale) for name in options.workloads]
    if options.print_commands:
        for workload in workloads:
            for ours in our_runners(workload, options, Path("SCRATCH")):
                print(f"# {workload.name}\n{shlex.join(ours.command(Path('SCRATCH/run')))}")
        return

    # Install first, so that a failure comes before the hours of timing.
    needed = [peer for peer in options.peers if any(peer in workload.peers for workload in workloads)]
    pythons = {peer: options.peer_python or install(peer, options.device) for peer in needed}
    record = Record(options)
    try:
        for workload in workloads:
            with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
                compare(workload, options, pythons, Path(folder), record)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        if record.measurements:
            print(markdown(record))
            print(f"\nRaw measurements: {options.output}", file=sys.stderr)
    sys.exit(any(measurement.error for measurement in record.measurements))


def our_runners(workload: Workload, options: Options, folder: Path) -> list[Ours]:
    variants = {None: True, FULL_GRADIENT: workload.name == "cql-continuous", JOBLIB: options.sweep and options.joblib}
    return [Ours(workload, options, folder, variant) for variant, applies in variants.items() if applies]


def compare(workload: Workload, options: Options, pythons: dict[str, str], folder: Path, record: Record) -> None:
    if not workload.env:
        subprocess.run([sys.executable, "-m", "benchmarks.dataset", workload.name, folder], check=True)
    ours = our_runners(workload, options, folder)
    peers = [Peer(name, pythons[name], workload, options, folder) for name in workload.peers if name in pythons]

    # A timed run finds the cache full: the cold run before it fills it, or else this one.
    for runner in ours:
        if runner.variant or not options.cold:
            take(record, runner, "trial", runner.fill_cache)
    for peer in peers:
        peer.threads = options.peer_threads or (1 if options.sweep else faster_threads(record, peer))
    # Alternating spreads any drift in the machine's speed over both sides.
    for _ in range(options.repeats):
        if options.cold:
            take(record, ours[0], "cold", ours[0].time_cold)
        for each in (*ours, *peers):
            take(record, each, "timed", each.time)


def faster_threads(record: Record, peer: Peer) -> int:
    counts = sorted({1, len(peer.options.cores)})
    return max(counts, key=lambda threads: take(record, peer, "trial", partial(peer.trial, threads)))


def take(record: Record, runner: Ours | Peer, phase: str, time: Callable[[], Figures]) -> float:
    """Record one run and return its rate. A failure has rate 0, and does not stop the other runs."""
    measurement = Measurement(runner.workload.name, runner.name, phase)
    print(f"{measurement.workload}, {runner.name}, {phase}: ", end="", file=sys.stderr, flush=True)
    try:
        figures = measurement.figures = time()
        print(f"{figures.rate:,.1f} {runner.workload.unit}, {figures.seconds:.1f} s", file=sys.stderr)
    except RunFailed as error:
        measurement.error = str(error)
        print(f"failed. {error}", file=sys.stderr)
    record.add(measurement)
    return measurement.figures.rate if measurement.figures else 0


if __name__ == "__main__":
    main()
