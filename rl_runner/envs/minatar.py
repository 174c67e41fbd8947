"""MinAtar's games, with all their randomness taken from Gymnasium's generator."""

from typing import Any

import gymnasium as gym
import numpy as np
from minatar.gym import BaseEnv

PIXELS_PER_CELL = 16


class MinAtar(BaseEnv):
    """An episode depends on `np_random` and its actions alone, so a resumed run can replay it."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        gym.Env.reset(self, seed=seed)
        # The games call the legacy interface. Sharing the bits is far cheaper than seeding a new generator.
        self.game.random = self.game.env.random = np.random.RandomState(self.np_random.bit_generator)
        # MinAtar would carry the sticky action over from the last episode.
        self.game.last_action = 0
        return super().reset()

    def render(self) -> Any:
        """MinAtar draws one pixel of floats a cell, where videos need bytes and a visible size."""
        cells = (255 * super().render()).astype(np.uint8)
        return cells.repeat(PIXELS_PER_CELL, axis=0).repeat(PIXELS_PER_CELL, axis=1)
