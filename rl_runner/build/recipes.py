"""Values for the keys left at `auto`, which can be chosen only once the task is known.

A recipe maps conditions, such as "discrete offline", to sections of the config. Later entries win.
"""

import copy
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import gymnasium as gym
from omegaconf import OmegaConf

from rl_runner.build.request import CHOSEN, CONF
from rl_runner.core.errors import UserError, suggestion
from rl_runner.training.task import Task

LARGE_IMAGE = 36  # the smallest side that the Nature network's convolutions accept
CONDITIONS = ("any", "discrete", "continuous", "online", "offline", "vector", "tabular", "small_image", "large_image")
Config = dict[str, Any]
# For a key of `algo` that is set to one of these words.
RULES: dict[tuple[str, str], Callable[[Task], float]] = {
    ("gamma", "time_limit"): lambda task: 1 - 1 / min(max((_time_limit(task) or 200) / 2, 20), 200),  # half an episode
    # The penalty competes with the differences between actions' values, which grow with the length of an episode.
    ("alpha", "time_limit"): lambda task: min(max((_time_limit(task) or 250) / 250, 0.2), 1),
    # The more dimensions an action has, the more ways there are out of the data.
    ("alpha", "dimensions"): lambda task: min(max(task.actions.size**2 / 12, 0.25), 3),
}


def load(name: str) -> Any:
    return copy.deepcopy(_parsed(name))


@cache
def _parsed(name: str) -> Any:
    return OmegaConf.to_container(OmegaConf.load(CONF / f"{name}.yaml"))


def algorithms() -> dict[str, str]:
    """The `_target_` of each built-in choice of `algo`."""

    def target(name: str) -> str:
        config = _parsed(f"algo/{name}")
        return config.get("_target_") or target(config["defaults"][0])

    return {path.stem: target(path.stem) for path in sorted((CONF / "algo").glob("*.yaml"))}


def env_and_recipe(config: Config) -> tuple[Config, Config]:
    """The `env` section apart from its recipe. With no env and no dataset, that is the cartpole preset."""
    env = dict(config["env"])
    recipe = env.pop("recipe", None) or {}
    if env.get("id") is None and not config["dataset"].get("id"):
        preset = load("env/cartpole")
        env["id"], recipe = preset["id"], preset.get("recipe", {})
    return env, recipe


def conditions(task: Task) -> set[str]:
    image, fields = task.observations.image, task.observations.fields
    found = {"any", "discrete" if task.actions.discrete else "continuous", "offline" if task.datasets else "online"}
    if image:
        return found | {"large_image" if min(image[1:]) >= LARGE_IMAGE else "small_image"}
    is_tabular = all(isinstance(field.space, gym.spaces.Discrete | gym.spaces.MultiDiscrete) for field in fields)
    return found | {"vector"} | ({"tabular"} if is_tabular else set())


def layers(recipe: Config, task: Task, name: str = "recipe") -> Iterator[Config]:
    """The entries whose conditions hold."""
    holding = conditions(task)
    for words, sections in recipe.items():
        for word in set(words.split()) - set(CONDITIONS):
            raise UserError(f"{name} has the condition {word!r}. The conditions are {', '.join(CONDITIONS)}.")
        if holding.issuperset(words.split()):
            yield sections


def filled(config: Config, task: Task, env_recipe: Config, last: Config) -> Config:
    """From the general recipes, then the algorithm's, the env preset's and `last`."""
    result = {key: dict(value) if isinstance(value, dict) else value for key, value in config.items()}
    own = dict(result["algo"].pop("recipe", None) or {})
    chosen = own.pop(CHOSEN, {})
    _require_automatic(env_recipe, config)
    general = _parsed("recipe/discrete" if task.actions.discrete else "recipe/continuous")
    ordered = [*layers(general, task), *layers(_parsed("recipe/images"), task), *layers(own, task, "algo.recipe")]
    for layer in (*ordered, {"eval": env_recipe.get("eval", {})} if task.datasets else env_recipe, last, chosen):
        for section, values in layer.items():
            if not isinstance(config.get(section), dict) or not isinstance(values, dict):
                raise UserError(f"algo.recipe names {section}, which is no section of the config, as algo is.")
            result[section] |= {key: value for key, value in values.items() if config[section].get(key) == "auto"}
    for (key, word), rule in RULES.items():
        if result["algo"].get(key) == word:
            result["algo"][key] = round(rule(task), 4)
    # What no recipe fills belongs to the other kind of action space, or is left to the algorithm's class.
    result["algo"] = {key: value for key, value in result["algo"].items() if value != "auto"}
    return result


def _time_limit(task: Task) -> int | None:
    if task.source:
        return task.source.time_limit
    return None if any(info.is_loose for info in task.datasets) else task.episodes.time_limit


def _require_automatic(env_recipe: Config, config: Config) -> None:
    for section, values in env_recipe.items():
        if not isinstance(config.get(section), dict) or not isinstance(values, dict):
            raise UserError(f"env.recipe.{section} should be a section of the config, such as algo or train.")
        valid = _automatic_keys(section) | {key for key, value in config[section].items() if value == "auto"}
        for key in set(values) - valid:
            raise UserError(
                f"env.recipe.{section}.{key} is not a key that defaults to auto, so a recipe can't set it."
                + suggestion(key, valid)
            )


@cache
def _automatic_keys(section: str) -> frozenset[str]:
    """A preset serves every algorithm, so a key of any of them counts."""
    names = [str(path.relative_to(CONF).with_suffix("")) for path in (CONF / section).rglob("*.yaml")]
    sections = [_parsed(name) for name in names] or [_parsed("config").get(section, {})]
    return frozenset(key for keys in sections for key, value in keys.items() if value == "auto")
