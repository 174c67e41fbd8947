"""A dataset as off-policy evaluation reads it, and what a policy would have done in its states."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rl_runner.algos.base import Algorithm, Tensors
from rl_runner.engine.hardware import widest_dtype
from rl_runner.engine.streams import generator
from rl_runner.engine.torch_internals import tree_map
from rl_runner.policies.policy import CHUNK_NUMBERS, Policy, scaled
from rl_runner.replay.transitions import TERMINATED, from_episodes
from rl_runner.training.scaling import Scaler
from rl_runner.training.task import Task

MIN_BLOCKS, MAX_STARTS = 32, 1024


class Logged(NamedTuple):
    frames: Tensor
    scaling: Tensors
    # For each row
    now: Tensor  # its frame; the next one is where it led
    before: Tensor  # the frame before, or at an episode's start its own
    actions: Tensor
    rewards: Tensor
    goes_on: Tensor  # false at a termination
    blocks: Tensor  # rows of two blocks count as independent: these are episodes, split further if there are few
    # The first rows of some episodes
    starts: Tensor
    longest: Tensor  # the steps of the longest episode

    def features(self, frames: Tensor) -> Tensor:
        return scaled(self.frames[frames], self.scaling)


def read(task: Task, algorithm: Algorithm, device: torch.device) -> Logged:
    dtype = widest_dtype(np.promote_types(task.observations.dtype, np.float32), device)
    episodes, scaler = task.episodes, Scaler(task.observations, algorithm, dtype)
    if scaler.measured:
        scaler.add_features(task.feature_moments)
    store = from_episodes(episodes, device)
    now, rows = store.frame_numbers[:, 0].contiguous(), torch.arange(len(store.rewards), device=device)
    first = np.cumsum(episodes.lengths) - episodes.lengths
    before = now - 1
    before[first] += 1
    return Logged(
        frames=store.frames,
        scaling={key: value.to(device) for key, value in scaler.scaling.items()},
        now=now,
        before=before,
        actions=store.actions,
        rewards=store.rewards,
        goes_on=store.ends != TERMINATED,
        blocks=now - rows + rows * MIN_BLOCKS // len(rows),
        starts=torch.from_numpy(generator(0, "starts").permutation(first)[:MAX_STARTS]).to(device),
        longest=torch.tensor(int(max(episodes.lengths)), device=device),
    )


def actions_of(policy: Policy, epsilon: float, frames: Tensor, seed: int) -> Tensor:
    """At every frame, as a rollout would choose them."""
    tensors = tree_map(lambda tensor: tensor.to(frames.device), policy.tensors)
    size, masks, stream = policy.actions.size, policy.observations.mask_size, generator(seed, "logged actions")
    probabilities, parts = policy.algorithm.action_probabilities(), []
    for raw in frames.split(max(32, CHUNK_NUMBERS // max(256, frames.shape[1]))):
        with torch.no_grad():
            actions = policy.algorithm.act(tensors["weights"], scaled(raw, tensors["scaling"])).cpu().numpy()
        if probabilities:
            actions = stream.choice(size, len(raw), p=probabilities)
        if epsilon:
            uniform, is_random = stream.random((len(raw), size)), stream.random(len(raw)) < epsilon
            allowed = raw[:, -masks:].cpu().numpy() if masks else 0
            actions[is_random] = ((uniform + allowed).argmax(1) if policy.actions.discrete else 2 * uniform - 1)[
                is_random
            ]
        parts.append(actions)
    return torch.from_numpy(np.concatenate(parts)).to(frames.device)
