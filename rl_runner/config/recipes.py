"""Values for the keys left at `auto`, which can be chosen only once the spaces are known."""

from functools import cache
from typing import Any

from omegaconf import OmegaConf

from rl_runner.config.request import CONF
from rl_runner.errors import UserError
from rl_runner.task import Task

LARGE_IMAGE = 36  # the smallest side that the Nature network's convolutions accept
Config = dict[str, Any]


@cache
def load(name: str) -> Any:
    return OmegaConf.to_container(OmegaConf.load(CONF / f"{name}.yaml"))


def env_and_recipe(config: Config) -> tuple[Config, Config]:
    """The `env` section apart from its recipe. With no env and no dataset, that is the cartpole preset."""
    env = dict(config["env"])
    recipe = env.pop("recipe", None) or {}
    if env.get("id") is None and not config["dataset"].get("id"):
        preset = load("env/cartpole")
        env["id"], recipe = preset["id"], preset["recipe"]
    return env, recipe


def for_image(image: tuple[int, int, int] | None) -> Config:
    return load("recipe/images")["large" if min(image[1:]) >= LARGE_IMAGE else "small"] if image else {}


def filled(config: Config, task: Task, env_recipe: Config) -> Config:
    for section, values in env_recipe.items():
        if not isinstance(config.get(section), dict) or not isinstance(values, dict):
            raise UserError(f"env.recipe.{section} should be a section of the config, such as algo or train.")
    general = load("recipe/discrete" if task.actions.discrete else "recipe/continuous")
    layers = [general["any"], general["offline" if task.datasets else "online"]]
    layers.append(for_image(task.observations.image))
    layers.append({"eval": env_recipe.get("eval", {})} if task.datasets else env_recipe)

    result = {key: dict(value) if isinstance(value, dict) else value for key, value in config.items()}
    for layer in layers:
        for section, values in layer.items():
            result[section] |= {key: value for key, value in values.items() if config[section].get(key) == "auto"}
    # What no recipe fills belongs to the other kind of action space.
    result["algo"] = {key: value for key, value in result["algo"].items() if value != "auto"}
    return result
