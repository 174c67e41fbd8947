"""From requests to jobs whose every setting is checked. Nothing is written here."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field, NonNegativeInt

from rl_runner.algos import checking
from rl_runner.algos.base import Algorithm
from rl_runner.build import code, components, loading, recipes
from rl_runner.build.request import Request
from rl_runner.build.tasks import Tasks, require_same_spaces
from rl_runner.build.validation import validated
from rl_runner.core.errors import UserError
from rl_runner.core.settings import MAX_JOBS, DatasetSettings, EnvSettings, Section, Settings
from rl_runner.networks.modes import require_one_mode
from rl_runner.policies.policy import Policy
from rl_runner.runs.callbacks import Callback
from rl_runner.runs.folder import RunFolder, only_run
from rl_runner.runs.records import Code
from rl_runner.training.job import Cost, Job
from rl_runner.training.task import Task

NOT_FOR_TRAINING = ("command", "run", "seeds", "collect", "off_policy", "export")


class Seeds(Section):
    seeds: Annotated[int, Field(ge=1, le=MAX_JOBS)] | list[NonNegativeInt] | None


class Planned(NamedTuple):
    """A job, and what its folder will say of where it came from."""

    job: Job
    overrides: list[str]
    derived: dict[str, Any]
    code: Code


class Builder:
    """It remembers what it has built, so make one for each launch: files and modules change between launches."""

    def __init__(self) -> None:
        self.tasks = Tasks()
        self._algorithms: dict[tuple[Task, str], Algorithm] = {}
        self._costs: dict[str, Cost] = {}
        self._read: dict[str, set[str]] = {}
        self._networks: set[str] = set()
        self._codes: dict[str, Code] = {}
        self._describe = cache(code.describe)
        self._callback = cache(lambda config: components.callback(json.loads(config)))

    def plan(self, request: Request) -> list[Planned]:
        """One job, or with `seeds` one for each seed."""
        config = {key: value for key, value in request.config.items() if key not in NOT_FOR_TRAINING}
        seeds = validated(Seeds, {"seeds": request.config["seeds"]}).seeds
        job = self.job(validated(Settings, self._filled(config)), request.folder)
        job, used = replace(job, batched_keys=self._batched_keys(job.algorithm)), self.code(job)
        if job.settings.train.init_from:  # that run may be trained further
            start = {"the run in train.init_from": f"step {_matching_start(job).step}"}
            used = used.model_copy(update={"hashes": used.hashes | start})
        if (network := json.dumps([job.settings.network, job.algorithm.problem])) not in self._networks:
            require_one_mode(job.algorithm.network.make, job.algorithm.problem.inputs, job.algorithm.size().outputs)
            self._networks.add(network)
        job.algorithm.require_trainable()
        self.callbacks(job)
        planned = Planned(job, request.overrides, request.derived | dict(_differences(config, job.config())), used)
        if seeds is None:
            return [planned]
        if not seeds:
            raise UserError("seeds is empty. Give a count, or a list such as seeds=[0,1,2].")
        first = job.settings.seed
        return [
            _with_seed(planned, s)
            for s in (range(first, first + seeds) if isinstance(seeds, int) else dict.fromkeys(seeds))
        ]

    def _filled(self, config: dict[str, Any]) -> dict[str, Any]:
        """With the recipes' values. Paths are absolute, so that a resume can start from any folder."""
        env, recipe = recipes.env_and_recipe(config)
        dataset = validated(DatasetSettings, config["dataset"], "dataset")
        task, inherited = self.tasks.get(validated(EnvSettings, env, "env"), dataset), {}
        if start := config["train"].get("init_from"):
            run = only_run(str(start))
            config = config | {"train": config["train"] | {"init_from": str(run.path.absolute())}}
            theirs = loading.saved_settings(run)  # the weights were made for these
            inherited = {"network": theirs.network, "algo": {"reward_scale": theirs.algo["reward_scale"]}}
        names = task.dataset_ids
        return recipes.filled(config, task, recipe, inherited) | {
            "env": task.env.model_dump(),
            "dataset": dataset.model_dump() | {"id": names[0] if len(names) == 1 else names or None},
        }

    def job(self, settings: Settings, folder: Path) -> Job:
        task = self.tasks.get(settings.env, settings.dataset)
        algorithm, train = self._algorithm(settings, task), settings.train
        spans = {"schedule_updates": settings.total_updates, "schedule_env_steps": settings.online_steps}
        train = train.model_copy(update={k: max(1, v) for k, v in spans.items() if getattr(train, k) == "auto"})
        # As the algorithm read them, so that 1e3 and 1000 are one setting.
        algo = settings.algo | algorithm.model_dump(mode="json", include=set(settings.algo))
        settings = settings.model_copy(update={"train": train, "algo": algo})
        size = json.dumps([settings.network, algorithm.problem, algorithm.batch_size, algorithm.size()])
        if size not in self._costs:
            self._costs[size] = components.estimate_cost(algorithm)
        job = Job(settings, task, algorithm, self._costs[size], RunFolder(folder))
        _require_consistent(job)
        return job

    def _algorithm(self, settings: Settings, task: Task) -> Algorithm:
        sections = (settings.algo, settings.network, settings.precision)
        if (key := (task, json.dumps(sections))) not in self._algorithms:
            self._algorithms[key] = components.build_algorithm(*sections, task.observations, task.actions)
        return self._algorithms[key]

    def _batched_keys(self, algorithm: Algorithm) -> frozenset[str]:
        """A user's algorithm is tried out here, once for each set of the values that shape its update."""
        own = algorithm.hyper()
        if type(algorithm).__module__.startswith("rl_runner."):
            return frozenset(own)
        switches = algorithm.model_dump() | {name: bool(value) for name, value in own.items()}  # for `if self.x:`
        if (key := repr((type(algorithm), algorithm.problem, switches))) not in self._read:
            checking.check(algorithm)
            self._read[key] = checking.reads_own_numbers(algorithm)
        return frozenset(own) - self._read[key]

    def code(self, job: Job) -> Code:
        settings = job.settings
        if (key := json.dumps([settings.algo, settings.network, settings.env.model_dump()])) not in self._codes:
            named = self._describe(code.named_code(settings, with_env=job.task.source is not None))
            registered = code.registration(str(settings.env.id)) if job.task.source else {}
            self._codes[key] = named.model_copy(update={"hashes": named.hashes | registered})
        return self._codes[key]

    def callbacks(self, job: Job) -> list[Callback]:
        """Jobs that configure a callback alike share one."""
        return [self._callback(json.dumps(config)) for config in job.settings.callbacks]


def _with_seed(planned: Planned, seed: int) -> Planned:
    job = planned.job
    settings, folder = job.settings.model_copy(update={"seed": seed}), RunFolder(job.folder.path / f"seed-{seed}")
    job = replace(job, settings=settings, folder=folder)
    return planned._replace(job=job, overrides=[*planned.overrides, f"seed={seed}"])


def _differences(composed: dict[str, Any], final: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """What was left open, or was only a recipe, in the config as composed."""
    for section, values in composed.items():
        if values == "auto":
            yield section, values
        for key, value in values.items() if isinstance(values, dict) else ():
            if value == "auto" or key == "recipe" or (section == "env" and value != final["env"].get(key)):
                yield f"{section}.{key}", value


def _require_consistent(job: Job) -> None:
    settings, algorithm = job.settings, job.algorithm
    if algorithm.NEEDS_DATASET and (settings.online_steps or not settings.offline_steps):
        raise UserError(f"algo={algorithm.name} learns from a dataset alone. Set dataset.id, and no finetune.steps.")
    if settings.finetune.steps and not settings.offline_steps:
        raise UserError("finetune.steps follows offline training, so it needs dataset.id. Or use train.init_from.")
    if settings.finetune.steps and not job.task.source:
        raise UserError("finetune.steps needs an env, and the dataset has none that can be used. Set env.id.")
    if not settings.replay.enabled and (settings.replay.prioritised or not settings.online_steps):
        raise UserError("replay.enabled=false is for online training without replay.prioritised.")
    if job.is_exclusive and settings.online_steps and settings.train.envs > 1:
        raise UserError(f"Instances of {settings.env.id} share one simulator, so train.envs must be 1.")
    if settings.online_steps and job.replay_shape.rows < settings.train.envs:
        raise UserError(f"replay.size should be at least train.envs, which is {settings.train.envs}.")


def _matching_start(job: Job) -> Policy:
    run = str(job.settings.train.init_from)
    start = loading.load_policy(run, job.settings.checkpoint.use)
    require_same_spaces(f"The run {run}", start, "this job", job.task)
    if job.algorithm.weight_shapes() != start.algorithm.weight_shapes():
        theirs = RunFolder(Path(run)).config()
        raise UserError(
            f"train.init_from={run} has other networks: algo={theirs['algo']['name']} "
            f"network.hidden={theirs['network'].get('hidden')}. Use its algorithm's family and its network settings."
        )
    return start
