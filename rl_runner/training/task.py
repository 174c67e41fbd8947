"""What an agent learns: its spaces, its env and its data."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from rl_runner.core.episodes import Episodes
from rl_runner.core.errors import UserError
from rl_runner.core.settings import EnvSettings
from rl_runner.datasets.episodes import fingerprint, load_episodes
from rl_runner.datasets.locations import is_folder
from rl_runner.datasets.metadata import DatasetInfo
from rl_runner.datasets.schema import Schema
from rl_runner.envs.source import EnvSource
from rl_runner.envs.spaces import ActionCodec, ObservationCodec
from rl_runner.runs.checkpoints import Checkpoint
from rl_runner.training.scaling import Moments


@dataclass(frozen=True, eq=False)
class Task:
    observations: ObservationCodec
    actions: ActionCodec
    env: EnvSettings
    source: EnvSource | None = None  # None if there is no env to step
    datasets: tuple[DatasetInfo, ...] = ()
    fraction: float = 1.0
    reference_scores: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()  # for the user, once

    @property
    def schema(self) -> Schema:
        return self.datasets[0].schema if self.datasets else Schema()

    @property
    def dataset_ids(self) -> list[str]:
        """Folders by their absolute paths, which hold from anywhere."""
        return [str(info.folder) if is_folder(info.name) else info.name for info in self.datasets]

    @property
    def data_lines(self) -> list[str]:
        """How the data was read, and what it holds."""
        read = dict.fromkeys(line for info in self.datasets for line in info.lines)
        return [*read, f"Data     {self.episodes.summary()}"] if self.datasets else []

    @cached_property
    def episodes(self) -> Episodes:
        return load_episodes(self.datasets, self.observations, self.actions, self.fraction)

    @cached_property
    def feature_moments(self) -> Moments:
        return Moments.of(self.episodes.features)

    @cached_property
    def dataset_return(self) -> float | None:
        return self.episodes.mean_return if self.datasets else None

    @cached_property
    def fingerprint(self) -> list[int]:
        """Tells a resumed run whether it has the same data."""
        return fingerprint(self.episodes) if self.datasets else []

    def require_same_data(self, checkpoint: Checkpoint, run: Path) -> None:
        is_same = checkpoint.dataset in (self.fingerprint, self.fingerprint[:3])  # format 1 has three checksums
        if not is_same or Schema(**checkpoint.spaces.get("schema", {})).codes != self.schema.codes:
            raise UserError(f"The dataset has changed since {run} was saved. Put it back, or use command=rerun.")

    def __getstate__(self) -> dict:
        """Without the data, which another process maps from the cache."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
