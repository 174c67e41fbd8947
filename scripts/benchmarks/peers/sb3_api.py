"""What Stable-Baselines3 and SBX share: their arguments, and a timed `learn`."""

from collections.abc import Callable
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from benchmarks.peers.job import Job
from benchmarks.peers.timing import now, report
from benchmarks.workloads import EPSILON_END, EPSILON_FRACTION, GAMMA


def shared_arguments(job: Job) -> dict[str, Any]:
    workload = job.workload
    return {
        "learning_rate": job.lr,
        "buffer_size": workload.replay_size,
        "learning_starts": workload.warmup,
        "batch_size": workload.batch_size,
        "tau": workload.tau,
        "gamma": GAMMA,
        "train_freq": workload.every,
        "gradient_steps": workload.updates,
        "seed": job.seed,
    }


def dqn_arguments(job: Job) -> dict[str, Any]:
    return shared_arguments(job) | {
        "target_update_interval": job.workload.steps_for(job.workload.target_every),  # in env steps here
        "exploration_fraction": EPSILON_FRACTION,
        "exploration_final_eps": EPSILON_END,
    }


class StartClock(BaseCallback):
    def __init__(self, step: int, prime: Callable[[], None] | None) -> None:
        super().__init__()
        self.step, self.prime = step, prime

    def _on_step(self) -> bool:
        if self.num_timesteps == self.step:
            if self.prime:
                self.prime()
            self.start = now()
        return True


def time_learning(job: Job, package: str, model: BaseAlgorithm, prime: Callable[[], None] | None = None) -> None:
    """`prime` runs just before the clock starts."""
    clock = StartClock(job.workload.settled, prime)
    model.set_logger(Logger(None, []))
    model.learn(job.workload.steps, callback=clock, log_interval=None)
    report(package, model.num_timesteps - clock.step, now() - clock.start)
