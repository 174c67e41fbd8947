"""How long continuous CQL takes to reach its data's return, here and in d3rlpy, each with its own defaults.

python scripts/compare_d3rlpy.py DATASET [SEED]

The two run side by side, on one thread each. Our time includes our evaluations, and d3rlpy's leaves out its own.
d3rlpy is stopped once it has had five times our time.
"""

import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from benchmarks.installing import install

import rl_runner
from rl_runner.build.tasks import Tasks
from rl_runner.core.settings import DatasetSettings, EnvSettings
from rl_runner.replay.transitions import TERMINATED, TRUNCATED, from_episodes
from rl_runner.training.task import Task

EVERY, THEIR_EVERY, EPISODES, PATIENCE = 1000, 250, 10, 5


class StopAtTarget(rl_runner.Callback):
    def __init__(self, target: float):
        self.target, self.started, self.seconds = target, time.time(), None

    def on_evaluation(self, run: rl_runner.Run, step: int, evaluation: dict[str, float]) -> None:
        show("rl-runner", step, time.time() - self.started, evaluation["return_mean"])
        if self.seconds is None and evaluation["return_mean"] >= self.target:
            self.seconds = time.time() - self.started
            signal.raise_signal(signal.SIGINT)


def show(name: str, updates: int, seconds: float, score: float) -> None:
    print(f"{name}: {score:,.0f} after {updates:,} updates and {seconds:,.0f} s", flush=True)


def start_d3rlpy(task: Task, seed: int, scratch: Path) -> subprocess.Popen:
    """It saves its policy as UPDATES.pt, every so many updates."""
    store = from_episodes(task.episodes, torch.device("cpu"))
    np.savez(
        scratch / "arrays.npz",
        observations=store.frames[store.frame_numbers[:, 0]].float(),
        actions=store.actions,
        rewards=store.rewards,
        terminals=store.ends == TERMINATED,
        timeouts=store.ends == TRUNCATED,
    )
    command = [install("d3rlpy", "cpu"), "-m", "benchmarks.peers.learn_d3rlpy", scratch, str(seed), str(THEIR_EVERY)]
    return subprocess.Popen(command, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL)


def mean_return(task: Task, actor: torch.nn.Module) -> float:
    total = 0.0
    with task.source.make() as env, torch.no_grad():
        for seed in range(EPISODES):
            (observation, _), ends = env.reset(seed=seed), [False]
            while not any(ends):
                action = actor(torch.tensor(observation[None], dtype=torch.float32))[0].numpy()
                observation, reward, *ends, _ = env.step(task.actions.to_env(action))
                total += reward
    return total / EPISODES


def main(name: str, seed: int, scratch: Path) -> None:
    task = Tasks().get(EnvSettings(id=None), DatasetSettings(id=name))
    theirs, ours = start_d3rlpy(task, seed, scratch), StopAtTarget(task.dataset_return)
    print(f"The data's mean return is {ours.target:,.0f}.")
    try:
        with suppress(KeyboardInterrupt):
            settings = f"algo=cql device=cpu engine.threads=1 eval.every={EVERY} eval.episodes={EPISODES} seed={seed}"
            rl_runner.train(*settings.split(), f"dataset.id={name}", f"hydra.run.dir={scratch}/ours", callbacks=[ours])
        if ours.seconds is None:
            sys.exit("rl-runner did not reach it.")
        time.sleep(max(0, ours.started + PATIENCE * ours.seconds - time.time()))
    finally:
        theirs.kill()
    for path in sorted(scratch.glob("*.pt"), key=lambda path: int(path.stem)):
        show("d3rlpy", int(path.stem), path.stat().st_mtime - ours.started, mean_return(task, torch.jit.load(path)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 0, Path(temporary))
