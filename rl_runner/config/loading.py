"""A policy from a run's folder alone: no env, and no dataset."""

import os
from pathlib import Path

from rl_runner.config import building
from rl_runner.config.tasks import codecs
from rl_runner.config.validation import validated
from rl_runner.envs.spaces import space_from_plain
from rl_runner.errors import UserError
from rl_runner.policy import Policy
from rl_runner.runs.checkpoints import Checkpoints
from rl_runner.runs.folder import RunFolder, require_runs
from rl_runner.settings import Settings


def saved_settings(run: RunFolder) -> Settings:
    return validated(Settings, run.config())


def load_policy(path: str | os.PathLike, which: str = "final") -> Policy:
    if which not in ("final", "best"):
        raise UserError(f"A run keeps a 'final' and a 'best' policy, not {which!r}.")
    runs = require_runs(Path(path).expanduser())
    if len(runs) > 1:
        raise UserError(f"{path} holds {len(runs)} runs. Name one, such as {runs[0].path}.")
    settings, content = saved_settings(runs[0]), Checkpoints(runs[0].path).policy(which)
    spaces = [space_from_plain(content["spaces"][key]) for key in ("observations", "actions")]
    observations, actions = codecs(spaces[0], spaces[1], settings.env)
    algorithm = building.build_algorithm(settings.algo, settings.network, "fp32", observations, actions)
    return Policy(algorithm, observations, actions, content["policy"])
