"""Single rl-runner commands on the CPU, in a scratch folder that holds their cache too."""

import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.processes import measure, run


def rl_runner(overrides: str, scratch: Path) -> Path:
    """The command's output folder."""
    folder = tempfile.mkdtemp(dir=scratch)
    arguments = [sys.executable, "-m", "rl_runner", *overrides.split(), "device=cpu", f"hydra.run.dir={folder}"]
    run(arguments, {"RL_RUNNER_CACHE": str(scratch / "cache")})
    return Path(folder)


def timed(label: str, overrides: str, scratch: Path) -> Path:
    folder, seconds, megabytes = measure(partial(rl_runner, overrides, scratch))
    print(f"{label}: {seconds:.1f} s, {megabytes:,.0f} MB", flush=True)
    return folder
