"""Hydra accepts a launcher or a sweeper only if its class is defined under `hydra_plugins`."""

from rl_runner.commands import train_together
from rl_runner.sweep.grid import Grid
from rl_runner.sweep.launcher import Batched


class BatchedLauncher(Batched):
    train = staticmethod(train_together)


class GridSweeper(Grid):
    pass
