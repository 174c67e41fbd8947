"""The benchmark's command line."""

import argparse
import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from benchmarks import ROOT
from benchmarks.installing import REQUIREMENTS
from benchmarks.workloads import WORKLOADS

Options = argparse.Namespace


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description="Time rl-runner beside its peers, which are installed under .venv-peers on first use. "
        "It needs Linux and an otherwise idle machine.",
    )
    add = parser.add_argument
    add("--workloads", nargs="+", choices=WORKLOADS, help="default: all; with --sweep, the first four")
    add("--peers", nargs="+", choices=REQUIREMENTS, default=list(REQUIREMENTS), help="default: all")
    add("--ours-only", action="store_true", help="run no peer")
    add("--repeats", type=positive(int), default=3, help="runs to take the median of (default: 3)")
    add("--scale", type=positive(float), default=1.0, help="multiplies the run lengths (default: 1)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add(
        "--precision",
        choices=["fp32", "tf32", "bf16"],
        default="fp32",
        help="the peers have no bf16: beside it they run in fp32 on the CPU and tf32 on a GPU",
    )
    add("--no-cold", dest="cold", action="store_false", help="skip our runs with an empty compile cache")
    add("--sweep", action="store_true", help="time grids of seeds x 2 learning rates, start to exit")
    add("--seeds", type=positive(int), default=8, help="seeds in a grid (default: 8)")
    add("--no-joblib", dest="joblib", action="store_false", help="skip our grids under joblib's launcher")
    add(
        "--peer-threads",
        type=positive(int),
        help="default: the faster of 1 and all cores in a short trial; in a grid, 1 for each job",
    )
    add("--peer-python", metavar="PATH", help="an interpreter that has the peers; nothing is installed")
    add("--output", type=Path, metavar="FILE", help="the raw measurements (default: in outputs/benchmarks)")
    add("--print-commands", action="store_true", help="show our command for each workload, and run nothing")
    options = parser.parse_args()

    options.workloads = options.workloads or list(WORKLOADS)[: 4 if options.sweep else None]
    options.peers = [] if options.ours_only else options.peers
    options.output = options.output or ROOT / f"outputs/benchmarks/{datetime.now():%Y-%m-%d_%H-%M-%S}.json"
    options.cores = sorted(os.sched_getaffinity(0))
    options.peer_precision = "tf32" if options.device == "cuda" and options.precision != "fp32" else "fp32"
    return options
