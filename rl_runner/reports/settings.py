"""Grouping jobs that differ only in seed."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from rl_runner.reports.statistics import Summary
from rl_runner.reports.stored import StoredRun
from rl_runner.reports.text import printable, spelled

# These can't change a result, or in the seed's case are what a setting is averaged over.
IGNORED = {"seed", "run", "command", "checkpoint", "log", "report", "engine", "device", "sweep", "hydra"}
IGNORED |= {"callbacks", "env.timeout", "env.workers"}


def _matters(key: str) -> bool:
    return key not in IGNORED and key.replace("/", ".").partition(".")[0] not in IGNORED


@dataclass(eq=False)
class Setting:
    runs: list[StoredRun]
    config: dict[str, str]  # the keys that matter, spelled out
    parts: dict[str, str] = field(default_factory=dict)  # the keys and values that make up its name
    shown: dict[str, str] = field(default_factory=dict)  # how each of those parts reads in its title
    title: str = ""  # its name in figures and tables
    samples: dict[str, list[float]] = field(default_factory=dict)  # each measure's values over the seeds that have it
    summaries: dict[str, Summary] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return join_parts(self.parts) or "defaults"

    @cached_property
    def overrides(self) -> dict[str, str]:
        pairs = (pair for run in self.runs for pair in run.overrides.items())
        return {key: printable(value) for key, value in pairs if _matters(key) or key in self.config}

    @cached_property
    def seeds(self) -> list[StoredRun]:
        """The first finished job of each seed: a repeat is not independent evidence."""
        return _first_of_each_seed(run for run in self.runs if run.status == "finished")

    def lost(self, measure: str) -> int:
        """The seeds that failed and never finished, or whose return is NaN where others have one."""
        diverged = (
            len(self.seeds) - len(self.samples[measure]) if measure == "return" and measure in self.samples else 0
        )
        failed = {spelled(run.seed) for run in self.runs if run.status == "failed"}
        return diverged + len(failed - {spelled(run.seed) for run in self.seeds})

    @property
    def failed(self) -> int:
        return sum(run.status == "failed" for run in self.runs)

    @property
    def unfinished(self) -> int:
        return sum(run.status not in ("finished", "failed") for run in self.runs)

    @property
    def repeats(self) -> int:
        return len(self.runs) - len(self.seeds) - self.failed - self.unfinished

    @property
    def curve_runs(self) -> list[StoredRun]:
        """The finished seeds, or until there are any, those under way."""
        return self.seeds or _first_of_each_seed(run for run in self.runs if run.status != "failed")

    def has_curve(self, measure: str) -> bool:
        return any(getattr(row, measure) is not None for run in self.curve_runs for row in run.evaluations)

    def number(self, key: str) -> float | None:
        """The config's value at `key`, if that is a finite number."""
        value = self.runs[0].config.get(key)
        return value if type(value) in (int, float) and value is not None and math.isfinite(value) else None


def join_parts(parts: dict[str, str]) -> str:
    return " ".join(value if key == "label" else f"{printable(key)}={value}" for key, value in parts.items())


def _first_of_each_seed(runs: Iterable[StoredRun]) -> list[StoredRun]:
    first: dict[str, StoredRun] = {}
    for run in runs:
        first.setdefault(spelled(run.seed), run)
    return list(first.values())


def changed_modules(runs: Sequence[StoredRun]) -> list[str]:
    versions = Counter(module for module, _ in {pair for run in runs for pair in run.hashes.items()})
    return sorted(module for module, count in versions.items() if count > 1)


def group_settings(runs: Sequence[StoredRun]) -> list[Setting]:
    changed = changed_modules(runs)
    settings: dict[frozenset[tuple[str, str]], Setting] = {}
    for run in runs:
        config = {key: spelled(value) for key, value in run.config.items() if _matters(key)}
        if run.config.get("train.init_from"):  # only then does it choose the weights to start from
            config["checkpoint.use"] = spelled(run.config.get("checkpoint.use", "final"))
        # Of the changed modules alone, so that a version keeps its name on tasks whose envs are in other modules.
        versions = [(module, run.hashes[module]) for module in changed if module in run.hashes]
        if run.hashes:
            config["code"] = hashlib.sha256(repr(versions or sorted(run.hashes.items())).encode()).hexdigest()[:6]
        parts = {"code": config["code"]} if versions else {}
        settings.setdefault(frozenset(config.items()), Setting([], config, parts)).runs.append(run)
    return list(settings.values())
