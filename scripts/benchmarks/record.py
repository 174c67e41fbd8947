"""The raw measurements, and the machine that gave them."""

import json
import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks import ROOT
from benchmarks.options import Options


@dataclass
class Figures:
    rate: float  # steady for one job; for a grid, summed over its jobs from start to exit
    seconds: float
    peak_megabytes: float
    jobs: list[dict[str, Any]]  # what each job said of itself
    setup_seconds: float | None = None
    threads: int | None = None


@dataclass
class Measurement:
    workload: str
    runner: str
    phase: str  # "timed", "cold", or "trial" for a run that only prepares the timed ones
    figures: Figures | None = None
    error: str | None = None


class Record:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.machine = describe_machine(options)
        self.measurements: list[Measurement] = []

    def add(self, measurement: Measurement) -> None:
        """Saves at once, so that a benchmark that is cut off keeps its figures."""
        self.measurements.append(measurement)
        content = {
            "machine": self.machine,
            "options": vars(self.options),
            "measurements": [asdict(each) for each in self.measurements],
        }
        path = self.options.output
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".part")
        draft.write_text(json.dumps(content, indent=1, default=str))
        draft.replace(path)


def describe_machine(options: Options) -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    parts = [f"{len(options.cores)} cores of {model[1] if model else platform.machine()}"]
    if options.device == "cuda":
        parts.append(_first_line("nvidia-smi", "--query-gpu=name", "--format=csv,noheader"))
    parts += [f"Python {platform.python_version()}", f"torch {version('torch')}"]
    parts.append(f"commit {_first_line('git', 'describe', '--always', '--dirty')}")
    return ", ".join(parts)


def _first_line(*command: str) -> str:
    with suppress(OSError, IndexError):
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()[0]
    return "unknown"
