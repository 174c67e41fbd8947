"""Grouping jobs that differ only in seed."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rl_runner.reports.jobs import Job
from rl_runner.reports.statistics import Summary, summarise
from rl_runner.reports.text import printable, spelled

# These can't change a result, or in the seed's case are what a setting is averaged over.
IGNORED = {"seed", "run", "command", "checkpoint", "log", "report", "engine", "device", "sweep", "hydra"}


def _matters(key: str) -> bool:
    return key.replace("/", ".").partition(".")[0] not in IGNORED


@dataclass(eq=False)
class Setting:
    jobs: list[Job]
    config: dict[str, str]  # the keys that matter, spelled out
    parts: dict[str, str] = field(default_factory=dict)  # the keys and values that make up its name

    @property
    def name(self) -> str:
        return join_parts(self.parts) or "defaults"

    @cached_property
    def overrides(self) -> dict[str, str]:
        pairs = (pair for job in self.jobs for pair in job.overrides.items())
        return {key: printable(value) for key, value in pairs if _matters(key)}

    @cached_property
    def seeds(self) -> list[Job]:
        """The first finished job of each seed: a repeat is not independent evidence."""
        first: dict[Any, Job] = {}
        for job in self.jobs:
            if job.status == "finished":
                first.setdefault(spelled(job.seed), job)
        return list(first.values())

    @property
    def failed(self) -> int:
        return sum(job.status == "failed" for job in self.jobs)

    @property
    def unfinished(self) -> int:
        return sum(job.status not in ("finished", "failed") for job in self.jobs)

    @property
    def repeats(self) -> int:
        return len(self.jobs) - len(self.seeds) - self.failed - self.unfinished

    @cached_property
    def samples(self) -> dict[str, list[float]]:
        """Each measure's values over the seeds that have it."""
        samples = defaultdict(list)
        for job in self.seeds:
            for measure, value in job.measures().items():
                if value is not None:
                    samples[measure].append(value)
        return dict(samples)

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return dict(zip(self.samples, summarise(list(self.samples.values())), strict=True))

    def number(self, key: str) -> float | None:
        """The config's value at `key`, if that is a finite number."""
        value = self.jobs[0].config.get(key)
        return value if type(value) in (int, float) and value is not None and math.isfinite(value) else None


def join_parts(parts: dict[str, str]) -> str:
    return " ".join(value if key == "label" else f"{printable(key)}={value}" for key, value in parts.items())


def group_settings(jobs: Sequence[Job]) -> list[Setting]:
    settings: dict[frozenset[tuple[str, str]], Setting] = {}
    for job in jobs:
        config = {key: spelled(value) for key, value in job.config.items() if _matters(key)}
        settings.setdefault(frozenset(config.items()), Setting([], config)).jobs.append(job)
    return list(settings.values())
