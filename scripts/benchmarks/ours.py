"""Our side: rl-runner through its command line, with its logging on."""

import json
import shutil
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmarks import workloads
from benchmarks.options import Options
from benchmarks.processes import RunFailed, measure, run
from benchmarks.record import Figures
from benchmarks.workloads import Workload

OURS = "rl-runner"
JOBLIB, FULL_GRADIENT = "joblib", "full gradient"  # the second is the estimator that the peers' CQL has


def overrides(workload: Workload, folder: Path) -> dict[str, Any]:
    """Whatever bears on speed is spelt out, so that a retuned default can't change the work."""
    shared = {
        "network.hidden": f"[{','.join(map(str, workload.hidden))}]",
        "network.layer_norm": "false",
        "network.dueling": "false",
        "algo.batch_size": workload.batch_size,
        "algo.lr": workloads.LEARNING_RATE,
        "algo.lr_decay": 0,
        "algo.gamma": workloads.GAMMA,
        "algo.optimiser": "adam",
        "algo.max_grad_norm": "null",
        "algo.n_step": 1,
        "algo.reward_scale": 1,
        "train.standardize": "false",
        "eval.holdout": 0,
        "off_policy.after_training": "false",
        "algo.tau": workload.tau,
        "algo.target_every": workload.target_every,
        "train.steps": workload.steps,
        "eval.episodes": 0,
    }
    online = {
        "env.id": workload.env,
        "replay.size": workload.replay_size,
        "train.warmup": workload.warmup,
        "train.envs": workload.envs,
        "train.every": workload.every,
        "train.updates": workload.updates,
    }
    dqn = {"algo": "dqn", "algo.loss": "huber"} | online
    dqn |= {"algo.epsilon_end": workloads.EPSILON_END, "algo.epsilon_fraction": workloads.EPSILON_FRACTION}
    cql = {"algo": "cql", "dataset.id": folder / "minari", "algo.alpha": workloads.ALPHA}
    return {
        "dqn-light": dqn,
        "dqn-heavy": dqn,
        "slow-envs-waiting": dqn,
        "slow-envs-busy": dqn,
        "dqn-pixels": {"env": "atari"} | dqn,
        "sac": {"algo": "sac"}
        | online
        | dict.fromkeys(("algo.actor_lr", "algo.temperature_lr"), workloads.LEARNING_RATE),
        "cql-discrete": cql | {"algo.loss": "huber"},
        "cql-continuous": cql
        | {
            "algo.samples": workloads.SAMPLES,
            "algo.actor_lr": workloads.ACTOR_LEARNING_RATE,
            "algo.temperature_lr": workloads.ACTOR_LEARNING_RATE,
        },
    }[workload.name] | shared


@dataclass
class Ours:
    workload: Workload
    options: Options
    folder: Path  # the workload's scratch folder
    variant: str | None = None

    @property
    def name(self) -> str:
        return f"{OURS}, {self.variant}" if self.variant else OURS

    @property
    def cache(self) -> Path:
        return self.folder / f"cache-{self.variant}".replace(" ", "-")

    def command(self, output: Path) -> list[str]:
        options = self.options
        settings = overrides(self.workload, self.folder)
        settings |= {"device": options.device, "precision": options.precision}
        if self.workload.steps < workloads.WORKLOADS[self.workload.name].steps:  # as at full length
            settings["engine.mode"] = "compiled"
        if options.sweep:
            settings["algo.lr"] = ",".join(map(str, workloads.SWEEP_LEARNING_RATES))
            settings |= {"seed": f"range({options.seeds})", "hydra.sweep.dir": output}
        else:
            settings |= {"seed": 0, "hydra.run.dir": output}
        if self.variant == FULL_GRADIENT:
            settings["algo.gradient_samples"] = "null"
        if self.variant == JOBLIB:
            settings |= {"hydra/launcher": "joblib", "hydra.launcher.n_jobs": len(options.cores)}
        program = [sys.executable, "-m", "rl_runner", *(["-m"] if options.sweep else [])]
        return program + [f"{key}={value}" for key, value in settings.items()]

    def fill_cache(self) -> Figures:
        """A run's length is no part of its compiled code, so the shortest will do."""
        return replace(self, workload=self.workload.scaled(0)).time()

    def time_cold(self) -> Figures:
        shutil.rmtree(self.cache, ignore_errors=True)
        return self.time()

    def time(self) -> Figures:
        self.cache.mkdir(exist_ok=True)
        variables = {
            "RL_RUNNER_CACHE": str(self.cache / "rl-runner"),
            "TORCHINDUCTOR_CACHE_DIR": str(self.cache / "inductor"),
            "TMPDIR": str(self.cache),  # Inductor keeps its precompiled headers there.
        }
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            output = Path(scratch) / "run"
            _, seconds, megabytes = measure(lambda: run(self.command(output), variables))
            jobs = [json.loads(path.read_text()) for path in sorted(output.rglob("result.json"))]

        expected = self.options.seeds * len(workloads.SWEEP_LEARNING_RATES) if self.options.sweep else 1
        statuses = [job["status"] for job in jobs]
        if statuses != ["finished"] * expected:
            raise RunFailed(f"Expected {expected} finished jobs, but their statuses are {statuses}.")
        steps = sum(job["env_steps" if self.workload.env else "updates"] for job in jobs)
        # As for the peers, a steady rate leaves out the steps without updates.
        rate = steps / seconds if self.options.sweep else (steps - self.workload.warmup) / jobs[0]["train_seconds"]
        return Figures(rate, seconds, megabytes, jobs, setup_seconds=min(job["setup_seconds"] for job in jobs))
