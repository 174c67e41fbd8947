"""One batch of policies from their actions to their estimates. A fit that is cut short goes on from its last save."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch

from rl_runner.algos.trained_policy_q import TrainedPolicyQ
from rl_runner.core.errors import DamagedError
from rl_runner.core.heartbeat import Heartbeat
from rl_runner.policies.policy import Policy
from rl_runner.runs import tensors
from rl_runner.training import logged
from rl_runner.training.clock import SAVE_SECONDS
from rl_runner.training.coverage import USUAL, Coverage
from rl_runner.training.ope import Fit, Horizon, Values
from rl_runner.training.task import Task

SLICE_UPDATES = 50  # between two looks at the clock and the caller


class Subject(NamedTuple):
    policy: Policy
    epsilon: float  # its rollouts' chance of a random action
    horizon: Horizon


class Estimation(NamedTuple):
    task: Task
    algorithm: TrainedPolicyQ
    subjects: list[Subject]
    steps: int
    seed: int
    mode: str
    saved: Path  # its name stands for all of the above


class Fitted(NamedTuple):
    estimation: int
    updates: int


class Estimated(NamedTuple):
    estimation: int
    subject: int
    values: Values
    coverage: float


def estimate(
    number: int,
    estimation: Estimation,
    device: torch.device,
    heartbeat: Heartbeat,
    send: Callable[[Fitted | Estimated], object],
) -> None:
    """Saves and returns early if the heartbeat asks it to stop."""
    task, algorithm, subjects, steps, seed, mode, saved = estimation
    data = logged.read(task, algorithm, device)
    actions = [logged.actions_of(subject.policy, subject.epsilon, data.frames, seed) for subject in subjects]
    fit = Fit(algorithm, data, actions, [subject.horizon for subject in subjects], steps, seed, mode)
    with suppress(DamagedError):  # or absent
        fit.set_state(tensors.read(saved))
    heartbeat.begin_training()
    next_save = time.monotonic() + SAVE_SECONDS
    while fit.updates < steps:
        send(Fitted(number, fit.updates))
        if (should_stop := heartbeat.should_stop()) or time.monotonic() > next_save:
            _save(fit, saved)
            next_save = time.monotonic() + SAVE_SECONDS
        if should_stop:
            return
        for _ in range(min(SLICE_UPDATES, steps - fit.updates)):
            fit.update()
    send(Fitted(number, steps))
    coverage = Coverage(data, task.actions.size)
    for index, subject in enumerate(subjects):
        covered = coverage.of(actions[index], *subject.horizon)
        send(Estimated(number, index, fit.values(index, unknown=max(0, USUAL - covered)), covered))
    with suppress(OSError):
        saved.unlink()


def _save(fit: Fit, path: Path) -> None:
    with suppress(OSError):  # a save only spares time, so an unwritable cache must not stop the fit
        path.parent.mkdir(parents=True, exist_ok=True)
        tensors.write(path, fit.get_state())
