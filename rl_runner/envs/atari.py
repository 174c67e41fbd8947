"""One Atari game with the preprocessing of the Nature DQN paper, which ale_py does in C++."""

from typing import Any

import gymnasium as gym
import numpy as np

# The rest of the paper's settings are ale_py's defaults. Scores must be reported unclipped.
NATURE: dict[str, Any] = {"repeat_action_probability": 0.0, "reward_clipping": False, "use_fire_reset": False}


class NatureAtari(gym.Env):
    """Observations are the last frames, oldest first; those from before the episode are black.

    `kwargs` go to `ale_py.AtariVectorEnv`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(self, game: str, render_mode: str | None = None, **kwargs: Any) -> None:
        from ale_py.vector_env import AtariVectorEnv

        for name in ("episodic_life", "life_loss_info"):
            if kwargs.get(name):
                raise ValueError(f"{name} is not supported, because every reset starts a new game")
        # In this mode the step that ends a game returns its true last observation.
        self._games = AtariVectorEnv(game, num_envs=1, autoreset_mode="NextStep", **NATURE | kwargs)
        self.observation_space = self._games.single_observation_space
        self.action_space = self._games.single_action_space
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        # Seeding reloads the ROM, in about 60 ms. In return a game depends on np_random and its
        # actions alone, so a resumed run can replay it.
        observations, info = self._games.reset(seed=int(self.np_random.integers(2**31 - 1)))
        self._frames = observations[0]
        return self._frames, {"lives": int(info["lives"][0])}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        actions = np.array([action], self.action_space.dtype)
        observations, rewards, terminated, truncated, info = self._games.step(actions)
        self._frames = observations[0]
        lives = int(info["lives"][0])
        return self._frames, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {"lives": lives}

    def render(self) -> Any:
        """The newest frame as the agent sees it: the native env gives no access to the full screen."""
        frame = self._frames[-1]
        return np.stack([frame] * 3, axis=-1) if frame.ndim == 2 else frame.copy()

    def close(self) -> None:
        self._games.close()
