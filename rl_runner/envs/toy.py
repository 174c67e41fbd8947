"""Small tasks whose true values are known, for the shipped experiments."""

from typing import Any

import gymnasium as gym
import numpy as np


class RandomMDP(gym.Env):
    """A tabular MDP with no terminal state. `layout` seeds its tables."""

    def __init__(self, states: int = 5, actions: int = 3, layout: int = 0):
        tables = np.random.default_rng(layout)
        self.transitions = tables.dirichlet(np.ones(states), (states, actions))
        self.rewards = tables.random((states, actions))
        self.observation_space, self.action_space = gym.spaces.Discrete(states), gym.spaces.Discrete(actions)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(len(self.rewards)))
        return self.state, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        reward = float(self.rewards[self.state, action])
        self.state = int(self.np_random.choice(len(self.rewards), p=self.transitions[self.state, action]))
        return self.state, reward, False, False, {}


class Casino(gym.Env):
    """Action 0 leaves. Every other is a bet that loses `edge` on average, so the best return is 0.

    The observation is noise that tells nothing, and gives a network room to err. After each bet the
    casino closes with the chance `closing`.
    """

    def __init__(self, bets: int = 15, edge: float = 0.2, spread: float = 1.0, closing: float = 0.05):
        self.edge, self.spread, self.closing = edge, spread, closing
        self.observation_space = gym.spaces.Box(-1, 1, (4,))
        self.action_space = gym.spaces.Discrete(1 + bets)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        if action == 0:
            return self._observe(), 0.0, True, False, {}
        reward = self.np_random.normal(-self.edge, self.spread)
        return self._observe(), reward, self.np_random.random() < self.closing, False, {}

    def _observe(self) -> np.ndarray:
        return 2 * self.np_random.random(4, np.float32) - 1


class Prizes(gym.Env):
    """Each step offers a sure 1, or 10 with the chance 0.3. Clipped to 1, the sure prize looks better."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        return 0, 10.0 * (self.np_random.random() < 0.3) if action else 1.0, False, False, {}


class ScaleReward(gym.RewardWrapper):
    def __init__(self, env: gym.Env, factor: float):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward: Any) -> float:
        return self.factor * reward


gym.register("rl_runner/RandomMDP-v0", "rl_runner.envs.toy:RandomMDP", max_episode_steps=100)
gym.register("rl_runner/Casino-v0", "rl_runner.envs.toy:Casino", max_episode_steps=1000)
gym.register("rl_runner/Prizes-v0", "rl_runner.envs.toy:Prizes", max_episode_steps=100)
