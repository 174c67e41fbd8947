"""An algorithm, its samplers and its members, joined into one compiled step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.func import vmap

from rl_runner.algos.base import Algorithm, Tensors
from rl_runner.core.batch import Batch
from rl_runner.engine import members
from rl_runner.engine.members import Tree
from rl_runner.engine.program import build_program
from rl_runner.engine.streams import Noise
from rl_runner.policies.policy import scaled
from rl_runner.replay.sampling import Exponents, Sampler, gather
from rl_runner.replay.transitions import Transitions

MAX_METRICS = 32


class BatchSource(NamedTuple):
    sampler: Sampler
    store: Transitions
    shared: bool  # one store for all members, as a dataset is


class Numbers(NamedTuple):
    """What the members may differ in. As tensors, a new value needs no new program."""

    hyper: Tensors  # the algorithm's
    scaling: Tensors  # of features and rewards
    exponents: Exponents
    schedule_updates: Tensor

    def scaled_hyper(self) -> Tensors:
        """With the reward scale that was measured."""
        return self.hyper | {"reward_scale": self.hyper["reward_scale"] * self.scaling["reward"]}


class Learner:
    """Every tensor starts with the member axis."""

    def __init__(self, algorithm: Algorithm, agents: Tree, numbers: Numbers, seeds: Sequence[int], mode: str):
        self.algorithm, self.numbers, self.seeds, self.mode = algorithm, numbers, seeds, mode
        self.device = device = numbers.schedule_updates.device
        self.updates = 0
        self.state: dict[str, Any] = {
            "agent": agents,
            "updates": torch.zeros(len(seeds), dtype=torch.int64, device=device),
            "metric_sums": torch.zeros(len(seeds), MAX_METRICS, device=device),
            "tables": {},
        }
        self._metric_names: list[str] = []

    @property
    def weights(self) -> Tree:
        return self.state["agent"]["weights"]

    def learn_from(self, sources: dict[str, BatchSource]) -> None:
        """Build the step. Each source gives its share of every batch."""
        self._sources, tables = sources, self.state["tables"]
        self.state["tables"] = {
            name: tables.get(name) or members.stack([source.sampler.initial_table()] * len(self.seeds), self.device)
            for name, source in sources.items()
        }
        draws = {name: source.sampler.draw for name, source in sources.items()} | self.algorithm.draws()
        self._noise = Noise(draws, self.seeds, "replay", self.device)
        stores = {name: source.store for name, source in sources.items()}
        store_axes = {name: None if source.shared else 0 for name, source in sources.items()}
        step = vmap(self._member_step, in_dims=(0, store_axes, 0, 0))
        self._noise.prepare(self.updates)
        self._step = build_program(step, self.state, (stores, self._noise.blocks, self.numbers), self.mode)

    def _member_step(
        self, state: dict[str, Any], stores: dict[str, Transitions], blocks: Tensors, numbers: Numbers
    ) -> Tensor:
        algorithm, count, scaling = self.algorithm, state["updates"] + 1, numbers.scaling
        noise = self._noise.at(blocks, state["updates"])
        progress = (state["updates"] / numbers.schedule_updates).clamp(max=1)
        hyper = numbers.scaled_hyper() | {"count": count, "step": count.float(), "progress": progress}
        beta = numbers.exponents.importance + progress * (1 - numbers.exponents.importance)

        rows, parts = {}, []
        for name, (sampler, _, _) in self._sources.items():
            rows[name], weights = sampler.rows(stores[name], state["tables"][name], noise[name], beta)
            part = gather(
                stores[name],
                rows[name],
                hyper["gamma"],
                algorithm.n_step,
                sampler.stride,
                lambda reward: algorithm.learning_reward(reward, hyper),
            )
            parts.append(part._replace(weight=part.weight * weights))
        batch = parts[0] if len(parts) == 1 else Batch(*map(torch.cat, zip(*parts, strict=True)))
        batch = batch._replace(
            features=scaled(batch.features, scaling), next_features=scaled(batch.next_features, scaling)
        )

        agent, metrics, td_error = algorithm.update(state["agent"], batch, noise, hyper)

        errors = td_error.split([source.sampler.size for source in self._sources.values()])
        for (name, source), error in zip(self._sources.items(), errors, strict=True):
            source.sampler.update_priorities(state["tables"][name], rows[name], error, numbers.exponents.priority)
        self._metric_names = list(metrics)
        # The last sum counts the updates that went into the others.
        padding = torch.ones(MAX_METRICS - len(metrics), device=self.device)
        state["metric_sums"].add_(torch.cat([*(metric[None] for metric in metrics.values()), padding]))
        members.assign(state["agent"], agent)
        return state["updates"].copy_(count)

    def update(self) -> None:
        self._noise.prepare(self.updates)
        self._step()
        self.updates += 1

    def take_metrics(self) -> list[dict[str, float]]:
        """Each member's means since the last call."""
        sums, names = self.state["metric_sums"].tolist(), self._metric_names
        self.state["metric_sums"].zero_()
        return [{name: row[i] / row[-1] for i, name in enumerate(names)} if row[-1] else {} for row in sums]

    def finite(self) -> list[bool]:
        return members.finite((self.weights, self.state["metric_sums"]))

    def policy_tensors(self, member: int) -> Tree:
        return members.host_copy(members.select({"weights": self.weights, "scaling": self.numbers.scaling}, member))

    def set_scaling(self, member: int, scaling: Tensors) -> None:
        members.assign(members.select(self.numbers.scaling, member), scaling)

    def get_state(self, member: int) -> dict[str, Any]:
        return members.host_copy(members.select(self.state, member))

    def set_state(self, member: int, state: dict[str, Any]) -> None:
        members.assign(members.select(self.state, member), state)
        self.updates = int(state["updates"])
