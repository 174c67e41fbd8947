"""The set-up and the clock that the peers' scripts share. All four peers import torch."""

import json
import time
from collections.abc import Callable
from importlib.metadata import version

import torch

from benchmarks.peers.job import REPORT_PREFIX, Job


def configure_torch(job: Job) -> None:
    torch.manual_seed(job.seed)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = job.precision == "tf32"
    torch.backends.cudnn.benchmark = True
    torch.distributions.Distribution.set_default_validate_args(False)
    torch.set_flush_denormal(True)  # We flush them too, and they can slow a long run severalfold.


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def time_updates(job: Job, package: str, update: Callable[[], object]) -> None:
    for _ in range(job.workload.settled):
        update()
    steps, start = job.workload.steps - job.workload.settled, now()
    for _ in range(steps):
        update()
    report(package, steps, now() - start)


def report(package: str, steps: int, seconds: float) -> None:
    versions = {"version": f"{package} {version(package)}", "torch": torch.__version__}
    print(REPORT_PREFIX + json.dumps({"steps": steps, "seconds": seconds} | versions))
