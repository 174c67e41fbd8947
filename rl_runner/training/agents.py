"""A group's agents: the learner, the collector and the scalers, stepped together and saved member by member."""

import time
from functools import partial
from typing import Any

import torch

from rl_runner.envs.batch import OnCall
from rl_runner.envs.spaces import space_to_plain
from rl_runner.policies.policy import Policy
from rl_runner.replay.buffer import Replay
from rl_runner.runs.checkpoints import Checkpoint
from rl_runner.training import assembly, held_out
from rl_runner.training.collector import Collector
from rl_runner.training.job import Group
from rl_runner.training.scaling import Moments

SLICE_SECONDS = 0.2  # between two looks at the clock and the supervisor
RESCALE_STEPS = 500  # at most, between two updates of the statistics


class Agents:
    def __init__(self, group: Group, device: torch.device, on_call: OnCall):
        self.group, self.settings, self._on_call = group, group.lead.settings, on_call
        self.learner, self.scalers = assembly.make_learner(group, device)
        self.collector: Collector | None = None
        offline_steps = self.settings.offline_steps
        self._dataset = self._held_out = None
        if offline_steps:
            self._dataset, self._held_out = held_out.split(group.lead.task.episodes, self.settings.eval.holdout, device)
        self._counted = 0  # env steps that the statistics cover
        if offline_steps and group.step <= offline_steps:
            self.learner.learn_from(assembly.sources(group.lead, self._dataset, None))
        else:
            self.go_online()

    def go_online(self) -> Collector:
        self.collector = assembly.make_collector(self.group, self.learner, self._on_call)
        self.learner.learn_from(assembly.sources(self.group.lead, self._dataset, self.collector.replays.tensors))
        self.collector.finish_setup()
        return self.collector

    def advance(self, step: int, stop: int) -> tuple[int, dict[int, Exception]]:
        """Train from `step` up to `stop`, for a slice of time, or until an env raises. A pause changes no result.

        Gives the step reached, and the members that failed.
        """
        failures: dict[int, Exception] = {}
        pause = time.monotonic() + SLICE_SECONDS
        while step < stop and not failures:
            if self.collector:
                step += self.collector.envs
                failures = self._round(self.collector, step - self.settings.offline_steps)
            else:
                self.learner.update()
                step += 1
            if time.monotonic() > pause:
                break
        return step, failures

    def _round(self, collector: Collector, env_steps: int) -> dict[int, Exception]:
        """A step of every env, which makes `env_steps`, and the updates that are then due."""
        owed = self.settings.updates_due(env_steps) - self.learner.updates
        # With several envs, the updates don't wait for this round's steps. That holds wherever the envs step.
        overlaps = owed and collector.envs > 1 and env_steps - collector.envs >= max(1, self.settings.train.warmup)
        failures = collector.step(partial(self._learn, collector, owed) if overlaps else None)
        # Often at first, when the statistics still move.
        if env_steps > self._counted + min(self._counted // 4, RESCALE_STEPS):
            self._rescale(collector, env_steps)
        if owed and not overlaps:
            self._learn(collector, owed)
        return failures

    def _learn(self, collector: Collector, updates: int) -> None:
        collector.replays.publish()
        for _ in range(updates):
            self.learner.update()

    def _rescale(self, collector: Collector, env_steps: int) -> None:
        for member, (scaler, replay) in enumerate(zip(self.scalers, collector.replays.members, strict=True)):
            if len(rows := replay.recent(self._counted)):
                scaler.add_rewards(replay.arrays["rewards"][rows])
                if self.settings.train.standardize and scaler.measured:
                    scaler.add_features(Moments.of(replay.features(rows)))
                self.learner.set_scaling(member, scaler.scaling)
        self._counted = env_steps

    def validate(self) -> dict[int, dict[str, float]]:
        """Each member's metrics on the held-out episodes, if there are any."""
        return dict(enumerate(held_out.measure(self.learner, self._held_out))) if self._held_out else {}

    def policy(self, member: int, step: int) -> Policy:
        job = self.group.jobs[member]
        tensors = self.learner.policy_tensors(member)
        return Policy(job.algorithm, job.task.observations, job.task.actions, tensors, step, job.task.schema)

    def replay(self, member: int) -> Replay | None:
        return self.collector.replays.members[member] if self.collector else None

    def policy_state(self, member: int, policy: Policy) -> Checkpoint:
        """All that acting, or a new run that starts from it, needs."""
        spaces = {"observations": policy.observations.space, "actions": policy.actions.space}
        statistics = self.scalers[member].get_state() | {"env_steps": self._counted}
        plain = {key: space_to_plain(space) for key, space in spaces.items()} | {"schema": vars(policy.schema)}
        return Checkpoint(policy.step, policy.tensors, plain, statistics)

    def get_state(self, member: int, step: int) -> Checkpoint:
        state = self.policy_state(member, self.policy(member, step))
        state.learner, state.dataset = self.learner.get_state(member), self.group.lead.task.fingerprint
        state.learner["agent"]["weights"] = state.policy["weights"]  # so that the file holds them once
        state.envs = self.collector.get_state(member) if self.collector else None
        return state

    def set_state(self, member: int, state: Checkpoint) -> bool:
        """False if an episode had to restart."""
        self.learner.set_state(member, state.learner)
        self.scalers[member].set_state(state.policy["scaling"], state.statistics)
        self.learner.set_scaling(member, state.policy["scaling"])
        self._counted = state.statistics.get("env_steps", 0)
        envs: Any = state.envs
        return self.collector.set_state(member, envs) if self.collector else True
