"""Online experience: one batched action choice, then a step of every member's envs."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.func import vmap

from rl_runner.algos.base import Tensors, Weights
from rl_runner.engine.ports import Port
from rl_runner.engine.program import begin_program, build_program
from rl_runner.engine.streams import Draw, Noise, derived_seed
from rl_runner.envs.batch import Meanwhile, OnCall, open_envs, or_raise
from rl_runner.envs.source import EnvSource
from rl_runner.policies.policy import action_port, scaled
from rl_runner.replay.buffer import Replays, ReplayShape
from rl_runner.replay.transitions import CONTINUES, TERMINATED, TRUNCATED
from rl_runner.runs.records import INFO
from rl_runner.training.learner import Learner


class Exploration(NamedTuple):
    """For each member, in env steps."""

    schedule: Tensor
    random_steps: Tensor


class Collector:
    """Member m has the env slots from m * `envs` on. `on_call` is told the member whose env is running.

    For the first `warmup` env steps, every member acts at random.
    """

    def __init__(
        self,
        source: EnvSource,
        learner: Learner,
        shape: ReplayShape,
        exploration: Exploration,
        warmup: int,
        on_call: OnCall,
    ):
        self._algorithm, self._seeds, self._hyper = learner.algorithm, learner.seeds, learner.numbers.hyper
        self.envs, self._exploration = shape.envs, exploration
        count, device = len(learner.seeds), learner.device
        self.replays = Replays(shape, count, device)
        self.rounds = 0  # steps of each env
        self._episodes: list[list[dict[str, float]]] = [[] for _ in range(count)]  # that ended, by tag
        self._batch = open_envs(source, count * shape.envs, lambda slot: on_call(slot // shape.envs))
        self._slots: list[int] = []  # those that are stepped

        self._features = Port((count, self.envs, source.observations.size), source.observations.dtype, device)
        self._actions = action_port(source.actions, (count, self.envs), device)
        self._rounds = torch.zeros(count, dtype=torch.int64, device=device)
        per_action = (self.envs, source.actions.size)
        draws = {"coin": Draw("uniform", (self.envs,)), "random": Draw("uniform", per_action)}
        self._noise = Noise(draws | {"normal": Draw("normal", per_action)}, learner.seeds, "exploration", device)
        numbers = (learner.numbers.scaling, self._hyper, exploration)
        inputs = (learner.weights, *numbers, self._features.tensor, self._noise.blocks)
        outputs = (self._actions.tensor, self._rounds)
        self._finish_program = begin_program(vmap(self._member_act), outputs, inputs, learner.mode)
        # A warm-up's actions are random, so it skips the network where that costs more than a second program does.
        self._warmup = warmup if source.observations.image else 0
        if self._warmup:
            mode = "eager" if learner.mode == "eager" else "traced"
            self._act_at_random = build_program(vmap(partial(self._member_act, warming=True)), outputs, inputs, mode)

    def finish_setup(self) -> None:
        self._act = self._finish_program()

    def _member_act(
        self,
        state: tuple[Tensor, Tensor],
        weights: Weights,
        scaling: Tensors,
        hyper: Tensors,
        exploration: Exploration,
        raw: Tensor,
        blocks: Tensors,
        warming: bool = False,
    ) -> Tensor:
        (actions, rounds), algorithm = state, self._algorithm
        features, noise = scaled(raw, scaling), self._noise.at(blocks, rounds)
        at_random = noise["coin"] < self._epsilon(rounds * self.envs, hyper, exploration)
        if algorithm.problem.discrete:
            random = algorithm.problem.mask_q(noise["random"], features).argmax(1)
        else:
            random, at_random = 2 * noise["random"] - 1, at_random[:, None]
        chosen = random if warming else algorithm.explore(weights, features, noise["normal"])
        actions.copy_(torch.where(at_random, random, chosen))
        return rounds.add_(1)

    def _epsilon(self, env_steps: Tensor, hyper: Tensors, exploration: Exploration) -> Tensor:
        scheduled = self._algorithm.epsilon(env_steps / exploration.schedule, hyper)
        return torch.where(env_steps < exploration.random_steps, 1, scheduled)

    def epsilons(self) -> list[float]:
        return self._epsilon(self._rounds * self.envs, self._hyper, self._exploration).tolist()

    def step(self, meanwhile: Meanwhile = None) -> dict[int, Exception]:
        """Gives the members whose env raised. `meanwhile` runs after acting, and before the replay grows."""
        self._noise.prepare(self.rounds)
        self._features.send()
        (self._act_at_random if self.rounds * self.envs < self._warmup else self._act)()
        self.rounds += 1
        envs, chosen = self.envs, self._actions.receive().tolist()
        actions = {slot: chosen[slot // envs][slot % envs] for slot in self._slots}
        current, replays, failures = self._features.array, self.replays.members, {}
        ended: dict[int, None] = {}
        for slot, outcome in self._batch.step(actions, meanwhile).items():
            member, env = divmod(slot, envs)
            if isinstance(outcome, Exception):
                failures[member] = outcome
                continue
            features, reward, ending = outcome
            end = CONTINUES if ending is None else TERMINATED if ending.terminated else TRUNCATED
            replays[member].add(env, actions[slot], reward, features, end)
            current[member, env] = features
            if ending:
                info = {INFO + key: value for key, value in ending.info.items()}
                self._episodes[member].append({"return": ending.episode_return, "episode_length": ending.length} | info)
                ended[slot] = None
        for slot, features in self._batch.reset(ended).items() if ended else ():
            if isinstance(features, Exception):
                failures[slot // envs] = features
            else:
                self._begin(slot, features)
        return failures

    def _begin(self, slot: int, features: Any) -> None:
        member, env = divmod(slot, self.envs)
        self.replays.members[member].begin(env, features)
        self._features.array[member, env] = features

    def take_episodes(self, member: int) -> list[dict[str, float]]:
        """Those that have ended since the last call."""
        episodes, self._episodes[member] = self._episodes[member], []
        return episodes

    def start(self, member: int) -> None:
        self._restart(member, self._own(member))

    def _restart(self, member: int, slots: list[int]) -> None:
        seeds = {slot: derived_seed(self._seeds[member], "env", slot % self.envs, self.rounds) for slot in slots}
        for slot, features in or_raise(self._batch.reset(seeds)).items():
            self._begin(slot, features)
        self._slots = sorted({*self._slots, *self._own(member)})

    def stop(self, member: int) -> None:
        self._slots = [slot for slot in self._slots if slot // self.envs != member]
        self._batch.close(self._own(member))

    def close(self) -> None:
        self._batch.close()

    def get_state(self, member: int) -> dict[str, Any]:
        return {
            "rounds": self.rounds,
            "episodes": self._episodes[member],
            "windows": self.replays.members[member].windows,
            "envs": list(or_raise(self._batch.get_state(self._own(member))).values()),
        }

    def set_state(self, member: int, state: dict[str, Any]) -> bool:
        """Makes the member's envs. False if one could not be put back, so that its episode had to restart."""
        replay, lost = self.replays.members[member], []
        self.rounds, self._episodes[member], replay.windows = state["rounds"], state["episodes"], state["windows"]
        self._rounds.fill_(self.rounds)
        states = dict(zip(self._own(member), state["envs"], strict=True))
        for slot, features in or_raise(self._batch.set_state(states)).items():
            if features is None:
                replay.cut_short(slot % self.envs, TRUNCATED)
                lost.append(slot)
            else:
                self._features.array[member, slot % self.envs] = features
        self._restart(member, lost)
        return not lost

    def _own(self, member: int) -> list[int]:
        return list(range(member * self.envs, (member + 1) * self.envs))
