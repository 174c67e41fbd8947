"""Short names that tell settings, and tasks, apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from rl_runner.reports.settings import Setting, join_parts
from rl_runner.reports.text import printable, spelled

ALGORITHMS = {"dqn": "DQN", "ddqn": "Double DQN", "cql": "CQL", "sac": "SAC", "bc": "BC", "fqe": "FQE", "iql": "IQL"}
ALGORITHMS |= {"td3_bc": "TD3+BC", "rebrac": "ReBRAC"}
LONG_NUMBER = re.compile(r"^-?\d+\.\d{10,}(e[-+]\d+)?$")


def choices(settings: Sequence[Setting]) -> dict[Setting, dict[str, str]]:
    """Each setting's value for every key that any job overrode."""
    keys = dict.fromkeys(key for setting in settings for key in setting.overrides)
    leaves = {key for setting in settings for key in setting.config}

    def value(setting: Setting, key: str) -> str | None:
        # The config also knows the default, and spells 1e-3 and 0.001 alike. A group choice isn't in it.
        if key in leaves:
            return setting.config.get(key)
        return setting.overrides.get(key, setting.config.get(f"{key}.name"))

    return {s: {key: found for key in keys if (found := value(s, key)) is not None} for s in settings}


def name_settings(tasks: Sequence[Sequence[Setting]]) -> None:
    """Fill in `parts`. What only tells tasks apart is left out, so that a name recurs from task to task."""
    task_of = {setting: index for index, task in enumerate(tasks) for setting in task}
    chosen = choices(list(task_of))
    # Within a task, `env` differs where one job named the preset that another took by default.
    swept = {key for task in tasks for key in _swept(task, chosen)} - {"env"}

    namesakes = defaultdict(list)
    for setting in task_of:
        if setting.runs[0].config.get("label"):
            parts = {"label": setting.config["label"]}
        else:
            parts = {key: value for key, value in chosen[setting].items() if key in swept - {"label"}}
        setting.parts = parts | setting.parts
        namesakes[setting.name].append(setting)

    for group in namesakes.values():
        values = {setting: chosen[setting] | setting.config for setting in group}
        # The algorithm accounts for many other keys, so it is the first of the config's to be tried.
        overridden = [key for setting in group for key in chosen[setting]]
        for key in dict.fromkeys([*overridden, "algo.name", *_differing(list(values.values()))]):
            before = {(task_of[s], s.name) for s in group}
            if len({(task_of[s], s.name, values[s].get(key)) for s in group}) > len(before):
                for setting in group:
                    if key in values[setting]:
                        setting.parts[key] = values[setting][key]

    if all(len(task) == 1 for task in tasks):
        for setting in task_of:
            if not setting.parts and "algo.name" in setting.config:
                setting.parts = {"algo": setting.config["algo.name"]}
    _shorten_numbers(list(task_of))


def _swept(task: Sequence[Setting], chosen: dict[Setting, dict[str, str]]) -> list[str]:
    """A key that some algorithms lack, and the others agree on, is not swept."""
    keys = _differing([chosen[setting] for setting in task])
    return [key for key in keys if len({s.config[key] for s in task if key in s.config}) != 1]


def _shorten_numbers(settings: Sequence[Setting]) -> None:
    """A search draws numbers of 17 digits. Four are shown, unless that would make two values look alike."""
    for key in {key for setting in settings for key in setting.parts}:
        values = {setting.parts[key] for setting in settings if key in setting.parts}
        short = {value: LONG_NUMBER.sub(lambda match: f"{float(match[0]):.4g}", value) for value in values}
        if key != "label" and len(set(short.values())) == len(values):
            for setting in settings:
                if key in setting.parts:
                    setting.parts[key] = short[setting.parts[key]]


def title_settings(settings: Sequence[Setting], names: Mapping[str, str]) -> None:
    """Fill in `shown` and `title`. `names` may replace a whole name, a part, or a part's value or key."""
    for setting in settings:
        for key, value in setting.parts.items():
            plain = f"{names.get(key, key.removeprefix('algo.'))}={value}"
            if key in ("label", "algo", "algo.name"):
                plain = value if key == "label" else ALGORITHMS.get(value, value)
            setting.shown[key] = printable(names.get(f"{key}={value}", names.get(value, plain)))
        algorithm = setting.config.get("algo.name", "defaults")
        composed = ", ".join(filter(None, setting.shown.values())) or ALGORITHMS.get(algorithm, algorithm)
        setting.title = printable(names.get(setting.name) or composed)
    owners = Counter(title for title, _ in {(setting.title, setting.name) for setting in settings})
    for setting in settings:
        if owners[setting.title] > 1:  # two settings must never pass for one
            setting.title = f"{setting.title} ({setting.name})"


def shown_value(setting: Setting, key: str, value: str) -> str:
    """As it reads in the title, but without its key."""
    shown = setting.shown.get(key, value)
    return value if shown.endswith(f"={value}") else shown


def name_tasks(tasks: Sequence[dict[str, str]]) -> list[str]:
    """Each task's dataset, or else its env, followed by the keys that tell it from its namesakes."""
    titles = [task.get("dataset.id") or task.get("env.id") or "unnamed task" for task in tasks]
    namesakes = defaultdict(list)
    for title, task in zip(titles, tasks, strict=True):
        namesakes[title].append(task)
    keys = {title: _differing(group) for title, group in namesakes.items()}
    return [
        f"{title} {join_parts({key: task[key] for key in keys[title] if key in task})}".rstrip()
        for title, task in zip(titles, tasks, strict=True)
    ]


def with_short_wrappers(task: str, setting: Setting) -> str:
    """A task's name, with its wrappers as calls: ScaleReward(factor=1000)."""
    calls = []
    for wrapper in setting.runs[0].config.get("env.wrappers") or ():
        arguments = ", ".join(f"{key}={spelled(value)}" for key, value in wrapper.items() if key != "_target_")
        calls.append(f"{str(wrapper.get('_target_')).rpartition('.')[2]}({arguments})")
    return task.replace(f" env.wrappers={setting.config.get('env.wrappers')}", f" in {', '.join(calls)}")


def _differing(mappings: Sequence[dict[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for mapping in mappings for key in mapping)
    return [key for key in keys if len({mapping.get(key) for mapping in mappings}) > 1]
