"""What a run's off-policy estimate is of, and on which terms. All of it is settled before anything is fitted."""

import zlib
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from rl_runner.build import recipes
from rl_runner.build.loading import Trained, load_trained
from rl_runner.build.tasks import dataset_task_for, require_same_spaces
from rl_runner.core.cache import digest
from rl_runner.core.errors import DamagedError, UserError
from rl_runner.core.settings import DatasetSettings, OpeSettings, Settings
from rl_runner.engine.torch_internals import tree_leaves
from rl_runner.envs.making import require_spec
from rl_runner.runs.folder import RunFolder, short_path
from rl_runner.runs.records import Estimate
from rl_runner.training.estimation import Subject
from rl_runner.training.ope import Horizon
from rl_runner.training.task import Task

VERSION = 2  # raise it when the same policy, data and settings come to give another estimate


class Case(NamedTuple):
    trained: Trained
    task: Task
    subject: Subject
    record: Estimate  # all but the outcome


class Cases:
    """Those of one launch. Runs that read a dataset alike share it."""

    def __init__(self) -> None:
        self._tasks: dict[tuple, Task] = {}

    def of(self, folder: RunFolder, which: str, dataset: DatasetSettings, settings: OpeSettings, seed: int) -> Case:
        """`settings` has its steps and its gamma."""
        trained = load_trained(folder, which)
        policy, saved = trained.policy, trained.settings
        task = dataset_task_for(policy, saved, dataset)
        reading = (task.observations.layout, task.fraction, *((info.folder, info.reading) for info in task.datasets))
        task = self._tasks.setdefault(reading, task)
        require_same_spaces(f"The run {folder.path}", policy, "the dataset", task)
        assert settings.gamma is not None
        limit, source = (settings.time_limit, "off_policy.time_limit") if settings.time_limit else _limit(saved, task)
        if settings.gamma == 1 and not limit:
            raise UserError(
                f"{short_path(folder.path)} has no discount and no time limit, so its values have no bound. "
                "Set off_policy.gamma or off_policy.time_limit."
            )
        record = Estimate(
            **settings.model_dump(include={"gamma", "steps", "alpha", "penalty"}),
            **dict(trained.identity),
            epsilon=saved.eval.epsilon,
            dataset=" + ".join(task.dataset_ids) + (f" (a fraction of {task.fraction:g})" if task.fraction < 1 else ""),
            time_limit=limit,
            time_limit_from=source,
            seed=seed,
        )
        weights = [zlib.crc32(leaf.numpy().tobytes()) for leaf in tree_leaves(policy.tensors)]
        inputs = (VERSION, recipes.load("recipe/off_policy"), record.model_dump(exclude={"code": {"commit"}}))
        record.fingerprint = digest((*inputs, weights, task.fingerprint))
        return Case(trained, task, Subject(policy, saved.eval.epsilon, Horizon(settings.gamma, limit)), record)


def _limit(saved: Settings, task: Task) -> tuple[int | None, str | None]:
    """Where a rollout would be cut, and what says so."""
    limits = {"the env": saved.env.max_episode_steps, "eval.max_steps": saved.eval.max_steps}
    if saved.env.id and not limits["the env"]:
        with suppress(UserError, ImportError):  # an estimate does not need the env to be installed
            limits["the env"] = require_spec(saved.env.id).max_episode_steps
    if not limits["the env"]:
        limits["the data's truncations"] = task.episodes.time_limit
    return min(((limit, source) for source, limit in limits.items() if isinstance(limit, int)), default=(None, None))


def stored_estimate(run: RunFolder) -> Estimate:
    with suppress(DamagedError):
        return run.estimate() or Estimate()
    return Estimate()


def highest_gamma(runs: list[RunFolder]) -> float:
    """To compare on. The longest view is the nearest to the undiscounted return, by which rollouts are ranked."""
    return max(float(run.config()["algo"]["gamma"]) for run in runs)


def established_gamma(runs: list[RunFolder]) -> float | None:
    """That of most of the estimates that are already there."""
    gammas = Counter(record.gamma for record in map(stored_estimate, runs) if record.fingerprint)
    return next((gamma for gamma, _ in gammas.most_common(1)), None)
