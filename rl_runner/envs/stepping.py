"""One env, stepped in features and action indices, that can be put back where it was."""

import json
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from rl_runner.envs.spaces import ActionCodec, ObservationCodec


class Stepper:
    def __init__(self, env: gym.Env, observations: ObservationCodec, actions: ActionCodec):
        self.env, self._encode, self._to_env = env, observations.encode, actions.to_env

    def reset(self, seed: int | None = None) -> np.ndarray:
        # Pickling an env can lose its state silently. Its generator and the actions since can rebuild it.
        self._generator = None if seed is not None else self.env.np_random.bit_generator.state
        if seed is not None:
            self._seed = seed
        self._taken: list[Any] = []
        self.episode_return = 0.0
        observation, info = self.env.reset(seed=seed)
        self.features = self._encode(observation, info.get("action_mask"))
        return self.features

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool]:
        """Features, reward, terminated and truncated. The caller resets."""
        observation, reward, terminated, truncated, info = self.env.step(self._to_env(action))
        self._taken.append(action)
        reward = float(reward)
        self.episode_return += reward
        self.features = self._encode(observation, info.get("action_mask"))
        return self.features, reward, terminated, truncated

    def close(self) -> None:
        with suppress(Exception):  # a simulator that has died may raise again, when nothing is at stake
            self.env.close()

    @property
    def episode_length(self) -> int:
        return len(self._taken)

    def position(self) -> dict[str, Any]:
        return {
            "seed": self._seed,
            "generator": json.dumps(self._generator, default=np.ndarray.tolist),
            "actions": self._taken,
            "features": self.features.tolist(),
            "return": self.episode_return,
        }

    def restore(self, position: dict[str, Any]) -> bool:
        """Replay the episode in a fresh env, and say whether that led to the same place."""
        self.reset(position["seed"])
        if generator := json.loads(position["generator"]):
            self.env.np_random.bit_generator.state = generator
            self.reset()
        for action in position["actions"]:
            _, _, terminated, truncated = self.step(action)
            if terminated or truncated:
                return False
        return self.features.tolist() == position["features"] and self.episode_return == position["return"]
