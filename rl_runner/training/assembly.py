"""A group's learner, collector and sources of batches, from the jobs' settings."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from rl_runner.algos.base import Weights
from rl_runner.engine import members
from rl_runner.engine.hardware import widest_dtype
from rl_runner.engine.streams import seeded_torch
from rl_runner.envs.batch import OnCall
from rl_runner.replay.sampling import Exponents, Order, Sampler
from rl_runner.replay.transitions import Transitions
from rl_runner.runs.checkpoints import Checkpointer
from rl_runner.training.collector import Collector, Exploration
from rl_runner.training.job import Group, Job
from rl_runner.training.learner import BatchSource, Learner, Numbers
from rl_runner.training.scaling import Scaler


def initial_policy(job: Job, device: torch.device, fresh: bool = True) -> tuple[Weights, Scaler]:
    """A run that continues from a checkpoint is not `fresh`, and needs only the shapes."""
    settings, task = job.settings, job.task
    with seeded_torch(settings.seed, "initialisation"):
        weights = job.algorithm.initial_weights()
    dtype = widest_dtype(np.promote_types(task.observations.dtype, np.float32), device)
    scaler = Scaler(task.observations, job.algorithm, dtype)
    if fresh and settings.train.init_from:
        start = Checkpointer(Path(settings.train.init_from)).load(settings.checkpoint.use)
        weights = job.algorithm.continued(start.policy["weights"])
        scaler.set_state(start.policy["scaling"], start.statistics)
    elif fresh and task.datasets and settings.dataset.standardize and scaler.measured:
        scaler.add_features(task.feature_moments)
    if task.datasets:
        scaler.add_rewards(task.episodes.rewards)
        scaler.measured = scaler.measured if settings.dataset.standardize else []
    return weights, scaler


def stack_numbers(rows: list[dict[str, Any]], device: torch.device) -> dict[str, torch.Tensor]:
    return {key: torch.tensor([row[key] for row in rows], device=device) for key in rows[0]}


def make_learner(group: Group, device: torch.device) -> tuple[Learner, list[Scaler]]:
    algorithm, settings = group.lead.algorithm, [job.settings for job in group.jobs]
    weights, scalers = zip(*(initial_policy(job, device, fresh=not group.step) for job in group.jobs), strict=True)
    exponents = [{"priority": s.replay.priority_exponent, "importance": s.replay.importance_exponent} for s in settings]
    numbers = Numbers(
        hyper=stack_numbers([job.algorithm.hyper() for job in group.jobs], device),
        scaling=members.stack([scaler.scaling for scaler in scalers], device),
        exponents=Exponents(**stack_numbers(exponents, device)),
        schedule_updates=torch.tensor([s.train.schedule_updates for s in settings], device=device),
    )
    agents = members.stack([algorithm.initial_state(own) for own in weights], device)
    return Learner(algorithm, agents, numbers, [s.seed for s in settings], group.lead.settings.engine.mode), [*scalers]


def make_collector(group: Group, learner: Learner, on_call: OnCall) -> Collector:
    rows = []
    for index, job in enumerate(group.jobs):
        settings, train = job.settings, job.settings.train
        is_pretrained = settings.offline_steps or train.init_from
        rows.append({"schedule": train.schedule_env_steps, "random_steps": 0 if is_pretrained else train.warmup})
        if settings.offline_steps and settings.finetune.alpha is not None and "alpha" in learner.numbers.hyper:
            learner.numbers.hyper["alpha"][index] = settings.finetune.alpha
    assert group.lead.task.source
    exploration = Exploration(**stack_numbers(rows, learner.device))
    warmup = min(int(row["random_steps"]) for row in rows)
    return Collector(group.lead.task.source, learner, group.lead.replay_shape, exploration, warmup, on_call)


def sources(job: Job, dataset: Transitions | None, replay: Transitions | None) -> dict[str, BatchSource]:
    """The dataset alone, the replay alone, or both while fine-tuning."""
    settings, batch = job.settings, job.algorithm.batch_size
    order: Order = "prioritised" if settings.replay.prioritised else "uniform"
    found, from_dataset = {}, 0
    if dataset is not None:
        from_dataset = batch if replay is None else int(batch * settings.finetune.dataset_share)
    if dataset is not None and from_dataset:
        rows = len(dataset.rewards)
        found["dataset"] = BatchSource(Sampler(from_dataset, rows, order, initial_rows=rows), dataset, shared=True)
    if replay is not None:
        train = settings.train
        sampler = Sampler(
            size=batch - from_dataset,
            capacity=job.replay_shape.rows,
            order=order if settings.replay.enabled else "latest",
            stride=train.envs,
            initial_rows=train.warmup,
            new_rows=train.every + train.envs,
        )
        found["replay"] = BatchSource(sampler, replay, shared=False)
    return found
