"""The discounted returns of trained policies, from a dataset with no env: fitted Q evaluation with a time limit."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.func import vmap

from rl_runner.algos.base import Problem, State, Tensors
from rl_runner.algos.trained_policy_q import TrainedPolicyQ
from rl_runner.core.batch import Batch
from rl_runner.engine import members
from rl_runner.engine.program import build_program
from rl_runner.engine.streams import Draw, Noise, derived_seed, generator, seeded_torch
from rl_runner.training.assembly import stack_numbers
from rl_runner.training.logged import Logged
from rl_runner.training.task import Task

REPLICAS, STUDENT_T = 5, 2.776  # fits of each policy, and the 97.5% point for that many
NO_LIMIT = 2**24  # steps; float32 counts no further
NEAR_SHARE = 0.25  # of the rows: those whose continuous action counts as the policy's


class Horizon(NamedTuple):
    gamma: float
    time_limit: int | None


class Values(NamedTuple):
    estimate: float
    low: float
    high: float
    lower_bound: float | None


def fitted_problem(task: Task) -> Problem:
    """Q sees the features, their change since the last step unless they are an image, and the time that is left."""
    observations = task.observations
    return Problem(observations.size * (1 if observations.image else 2) + 1, task.actions.size, task.actions.discrete)


def fits_per_policy(algorithm: TrainedPolicyQ) -> int:
    return REPLICAS + (algorithm.alpha > 0)


def _span(steps: Tensor, hyper: Tensors) -> Tensor:
    """1 + gamma + gamma^2 + ..., to `steps` terms."""
    return (steps * hyper["log_gamma"]).expm1() / hyper["log_gamma"].expm1()


class Fit:
    """Q functions for several policies. Their state has the axes [policy, replica].

    Each replica has its own first weights and its own bootstrap of the data, so their spread gives the interval.
    One more, with CQL's penalty, gives the bound. Every policy gets the same draws, so that they compare well.
    """

    def __init__(
        self,
        algorithm: TrainedPolicyQ,
        data: Logged,
        actions: list[Tensor],
        horizons: list[Horizon],
        steps: int,
        seed: int,
        mode: str,
    ):
        """`actions` are each policy's, at every frame."""
        self.algorithm, self.data, self.updates, device = algorithm, data, 0, data.rewards.device
        seeds = [derived_seed(seed, "replica", replica) for replica in range(fits_per_policy(algorithm))]
        agents = []
        for own in seeds:
            with seeded_torch(own, "initialisation"):
                agents.append(algorithm.initial_state(algorithm.initial_weights()))
        self.state: dict[str, Any] = {
            "agents": members.stack([members.stack(agents, device)] * len(actions), device),
            "updates": torch.zeros((), dtype=torch.int64, device=device),
        }
        self.policies = {
            "actions": torch.stack([own.float().reshape(len(own), -1) for own in actions]),
            "alike": torch.stack([self._rows_alike(own) for own in actions]),
            "hyper": stack_numbers([self._numbers(horizon, steps) for horizon in horizons], device),
        }
        weights = generator(seed, "bootstrap").exponential(size=(len(seeds), int(data.blocks[-1]) + 1))
        weights[REPLICAS:] = 1
        alphas = [0.0] * REPLICAS + [algorithm.alpha]
        self.replicas = {
            "weights": data.rewards.new_tensor(weights),
            "alpha": torch.tensor(alphas[: len(seeds)]).to(device),
        }
        draw = Draw("integer", (algorithm.batch_size,))
        self._noise = Noise({"rows": draw, "steps_left": draw}, seeds, "off-policy", device)
        self._noise.prepare(0)
        inputs = (data, self.policies, self.replicas, self._noise.blocks)
        self._step = build_program(self._step_all, self.state, inputs, mode)

    def _rows_alike(self, actions: Tensor) -> Tensor:
        """The rows whose action is the policy's or near it, repeated to the data's length."""
        data, count = self.data, len(self.data.now)
        distances = (actions[data.now] - data.actions).reshape(count, -1).float().square().sum(1).nan_to_num()
        most = (
            distances.amin()
            if self.algorithm.problem.discrete
            else distances.cpu().kthvalue(1 + int(NEAR_SHARE * count))[0]
        )
        rows = (distances <= most).nonzero()[:, 0]
        return rows[torch.arange(count, device=rows.device) % len(rows)]

    def _numbers(self, horizon: Horizon, steps: int) -> dict[str, float]:
        rewards, limit = self.data.rewards, min(horizon.time_limit or NO_LIMIT, NO_LIMIT)
        log_gamma = min(math.log(max(horizon.gamma, 1e-30)), -1e-15)  # finite and not 0, for `_span`
        span = math.expm1(limit * log_gamma) / math.expm1(log_gamma)
        # A reward is then as far below 1 as a return is above it, which the learning rate assumes.
        unit = (float(rewards.double().abs().mean()) or 1) * math.sqrt(span)
        return self.algorithm.hyper() | {
            **{"gamma": horizon.gamma, "log_gamma": log_gamma, "time_limit": limit, "span": span, "steps": steps},
            "unit": unit,
            "lowest": min(0.0, float(rewards.min())) / unit,
            "highest": max(0.0, float(rewards.max())) / unit,
            # A value travels back one step each time that the target network catches up.
            "tau": min(1.0, max(self.algorithm.tau, 5 * span / steps)),
        }

    def _features(self, data: Logged, policy: dict[str, Any], now: Tensor, before: Tensor, left: Tensor) -> Tensor:
        features, hyper = data.features(now), policy["hyper"]
        # A log seldom holds the whole state. Without the trend, Q would guess it from the old policy's habits.
        change = [features - data.features(before)] * (self.algorithm.problem.inputs > features.shape[1] + 1)
        clock = 3 * _span(left, hyper) / hyper["span"] - 2  # spread about as a standardised feature is
        return torch.cat([features, *change, clock[:, None], policy["actions"][now]], dim=1)

    def _step_one(
        self, agent: State, data: Logged, policy: dict[str, Any], replica: Tensors, noise: Tensors, updates: Tensor
    ) -> State:
        hyper, rows, half = policy["hyper"], noise["rows"] % len(data.now), self.algorithm.batch_size // 2
        rows = torch.cat([rows[:half], policy["alike"][rows[half:]]])
        # The limit is no part of the dynamics, so any row can stand for any moment of an episode.
        left, now = 1 + noise["steps_left"] % hyper["time_limit"], data.now[rows]
        batch = Batch(
            features=self._features(data, policy, now, data.before[rows], left),
            action=data.actions[rows],
            reward=data.rewards[rows] / hyper["unit"],
            discount=hyper["gamma"] * (data.goes_on[rows] & (left > 1)),
            next_features=self._features(data, policy, now + 1, now, left - 1),
            weight=replica["weights"][data.blocks[rows]],
        )
        hyper = hyper | {key: hyper[key] * _span(left, hyper) for key in ("lowest", "highest")}
        hyper |= {"count": updates + 1, "step": updates + 1.0, "progress": updates / hyper["steps"]}
        hyper["alpha"] = replica["alpha"] / hyper["span"].sqrt()  # it is given in mean absolute rewards
        return self.algorithm.update(agent, batch, {}, hyper).state

    def _step_all(
        self, state: dict[str, Any], data: Logged, policies: dict, replicas: Tensors, blocks: Tensors
    ) -> None:
        noise = vmap(self._noise.at, in_dims=(0, None))(blocks, state["updates"])
        step = vmap(vmap(self._step_one, in_dims=(0, None, None, 0, 0, None)), in_dims=(0, None, 0, None, None, None))
        members.assign(state["agents"], step(state["agents"], data, policies, replicas, noise, state["updates"]))
        state["updates"].add_(1)

    def update(self) -> None:
        self._noise.prepare(self.updates)
        self._step()
        self.updates += 1

    def values(self, index: int, unknown: float) -> Values:
        """Of one policy, in the data's reward units. The bound gives the `unknown` share of steps the worst reward."""
        data, policy, agents = self.data, members.select(self.policies, index), self.state["agents"]
        hyper, first = policy["hyper"], data.now[data.starts]
        features = self._features(data, policy, first, first, hyper["time_limit"].expand(len(first)))
        values = vmap(self.algorithm.value, in_dims=(0, None))(members.select(agents["weights"], index), features)
        weights = self.replicas["weights"][:, data.blocks[data.starts]]
        means = (weights * values).sum(1) / weights.sum(1)
        estimate, margin = means[:REPLICAS].mean(), STUDENT_T * means[:REPLICAS].std()
        worst = hyper["lowest"] * _span(hyper["time_limit"].minimum(data.longest), hyper)
        conservative = estimate.minimum(means[-1]) - margin
        conservative = conservative.lerp(worst.minimum(conservative), unknown)
        found = torch.stack([estimate, estimate - margin, estimate + margin, conservative])
        found = found.clamp(hyper["lowest"] * hyper["span"], hyper["highest"] * hyper["span"]) * hyper["unit"]
        estimated, low, high, bound = found.tolist()
        return Values(estimated, low, high, bound if self.algorithm.alpha else None)

    def get_state(self) -> dict[str, Any]:
        return members.host_copy(self.state)

    def set_state(self, state: dict[str, Any]) -> None:
        members.assign(self.state, state)
        self.updates = int(state["updates"])
