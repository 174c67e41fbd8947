"""A peer's side: its script, one process a job."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from benchmarks.options import Options
from benchmarks.peers.job import REPORT_PREFIX, Job
from benchmarks.processes import measure, run
from benchmarks.record import Figures
from benchmarks.workloads import LEARNING_RATE, SWEEP_LEARNING_RATES, Workload

TRIAL_SCALE = 0.05


@dataclass
class Peer:
    name: str
    python: str
    workload: Workload
    options: Options
    folder: Path  # the workload's scratch folder
    threads: int = 1

    def time(self) -> Figures:
        if not self.options.sweep:
            return self._time_job(self.workload, self.threads)
        jobs, seconds, megabytes = measure(self._run_grid)
        return Figures(len(jobs) * self.workload.steps / seconds, seconds, megabytes, jobs, threads=self.threads)

    def trial(self, threads: int) -> Figures:
        return self._time_job(self.workload.scaled(TRIAL_SCALE), threads)

    def _time_job(self, workload: Workload, threads: int) -> Figures:
        cores = self.options.cores[:threads]
        job, seconds, megabytes = measure(lambda: self._run_job(workload, 0, LEARNING_RATE, cores))
        return Figures(job["steps"] / job["seconds"], seconds, megabytes, [job], threads=len(cores))

    def _run_grid(self) -> list[dict[str, Any]]:
        """As many jobs at once as the cores have room for."""
        cores, free = self.options.cores, SimpleQueue[list[int]]()
        at_once = max(1, len(cores) // self.threads)
        for slot in range(at_once):
            free.put(cores[slot * self.threads : (slot + 1) * self.threads])

        def run_on_free_cores(setting: tuple[int, float]) -> dict[str, Any]:
            taken = free.get()
            try:
                return self._run_job(self.workload, *setting, taken)
            finally:
                free.put(taken)

        with ThreadPoolExecutor(at_once) as pool:
            return list(pool.map(run_on_free_cores, product(range(self.options.seeds), SWEEP_LEARNING_RATES)))

    def _run_job(self, workload: Workload, seed: int, lr: float, cores: list[int]) -> dict[str, Any]:
        device, precision = self.options.device, self.options.peer_precision
        job = Job(workload, seed, lr, device, precision, str(self.folder / "arrays.npz"))
        variables = {f"{library}_NUM_THREADS": str(len(cores)) for library in ("OMP", "MKL", "OPENBLAS")}
        variables |= {
            "JAX_PLATFORMS": device,  # or JAX would fall back to the CPU in silence
            "JAX_DEFAULT_MATMUL_PRECISION": "tensorfloat32" if precision == "tf32" else "float32",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # so that several jobs fit on a GPU
        }
        command = [self.python, "-m", f"benchmarks.peers.run_{self.name}", job.to_argument()]
        # JAX has no thread setting: it takes the cores that it is allowed.
        output = run(command, variables, cores if self.name == "sbx" else None)
        return json.loads(output.rpartition(REPORT_PREFIX)[2].splitlines()[0])
