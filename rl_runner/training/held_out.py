"""Episodes that a run does not learn from, and what its networks make of them."""

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from rl_runner.algos.base import Tensors, Weights
from rl_runner.core.episodes import Episodes
from rl_runner.policies.policy import scaled
from rl_runner.replay.buffer import ROW_COLUMNS
from rl_runner.replay.sampling import gather
from rl_runner.replay.transitions import Transitions, from_episodes
from rl_runner.training.learner import Learner

MAX_ROWS, MAX_NUMBERS = 4096, 2**24  # that are measured


def held_out_episodes(episodes: int, share: float) -> np.ndarray:
    """A mask. It is the same for every seed, so that a sweep's jobs are measured alike."""
    count = min(round(share * episodes), episodes - 1)
    return np.random.RandomState(1).permutation(episodes) < count  # NumPy never changes this stream


def split(episodes: Episodes, share: float, device: torch.device) -> tuple[Transitions, Transitions | None]:
    """The rows to learn from, and a sample of the others. They share the frames."""
    store, lengths = from_episodes(episodes, device), episodes.lengths
    is_held = np.repeat(held_out_episodes(len(lengths), share), lengths)
    if not is_held.any():
        return store, None
    most = max(1, min(MAX_ROWS, MAX_NUMBERS // store.frames.shape[1]))
    sample = np.random.RandomState(1).permutation(is_held.nonzero()[0])[:most]
    return _only(store, (~is_held).nonzero()[0]), _only(store, sample)


def _only(store: Transitions, rows: np.ndarray) -> Transitions:
    index = torch.from_numpy(rows).to(store.rewards.device)
    columns = {name: getattr(store, name)[index] for name in ROW_COLUMNS}
    return store._replace(**columns, written=store.written.new_tensor([len(rows), len(store.frames), 0]))


def measure(learner: Learner, held_out: Transitions) -> list[dict[str, float]]:
    """Each member's metrics, by tag."""
    algorithm, rows = learner.algorithm, torch.arange(len(held_out.rewards), device=learner.device)

    def one(weights: Weights, hyper: Tensors, scaling: Tensors) -> dict[str, Tensor]:
        batch = gather(held_out, rows, hyper["gamma"], 1, 1, lambda reward: algorithm.learning_reward(reward, hyper))
        features = scaled(batch.features, scaling)
        action = algorithm.act(weights, features)
        if algorithm.problem.discrete:
            found = {"validation/action_agreement": (action == batch.action).float().mean()}
        else:
            found = {"validation/action_agreement": 1 - (action - batch.action).abs().mean() / 2}
        q = algorithm.q_values(weights, features, batch.action)
        next_value = algorithm.value(weights, scaled(batch.next_features, scaling))
        if q is not None and next_value is not None:
            error = (batch.reward + batch.discount * next_value - q).square().mean().sqrt()
            found["validation/td_error"] = torch.where(hyper["reward_scale"] > 0, error / hyper["reward_scale"], 0)
        return found

    with torch.no_grad():
        found = vmap(one, chunk_size=16)(learner.weights, learner.numbers.scaled_hyper(), learner.numbers.scaling)
    return [dict(zip(found, row, strict=True)) for row in torch.stack([*found.values()], dim=1).tolist()]
