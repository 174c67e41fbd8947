"""The format of checkpoints, and a run's own: the two newest, the pieces of replay that they name, and the best."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from rl_runner.core.errors import DamagedError, UserError
from rl_runner.runs import migrations, tensors

log = logging.getLogger(__name__)
KEPT = 2


@dataclass
class Checkpoint:
    """Tensors and plain values alone, so that loading one runs no code."""

    step: int
    policy: dict[str, Any]  # "weights" and "scaling"
    spaces: dict[str, Any]
    statistics: dict[str, Any] = field(default_factory=dict)  # that the scaling comes from
    kind: str = "latest"
    return_mean: float | None = None  # of the best one
    # What a resume needs besides.
    learner: dict[str, Any] = field(default_factory=dict)
    envs: dict[str, Any] | None = None
    replay: list[str] = field(default_factory=list)
    counters: dict[str, Any] = field(default_factory=dict)
    dataset: list[int] = field(default_factory=list)
    warned: list[str] = field(default_factory=list)


class SavedInPieces(Protocol):
    def get_state(self, since: tuple[int, int]) -> Iterator[dict[str, Any]]: ...
    def set_state(self, piece: dict[str, Any]) -> None: ...
    def is_overwritten(self, position: tuple[int, int]) -> bool: ...


class Checkpointer:
    def __init__(self, run: Path):
        self.run, self.folder = run, run / "checkpoints"
        self._pieces: list[tuple[str, tuple[int, int]]] = []  # of the saved replay, each with where it ends
        self._kept: list[list[str]] = []  # the files of each checkpoint that is kept

    def save(self, checkpoint: Checkpoint, replay: SavedInPieces | None) -> None:
        """Of the replay, only what is new since the last save is written."""
        if replay:
            for number, piece in enumerate(replay.get_state(self._pieces[-1][1] if self._pieces else (0, 0))):
                name = f"replay-{checkpoint.step:010d}-{number}.pt"
                self._write(name, piece)
                self._pieces.append((name, piece["stop"]))
            self._pieces = [(name, stop) for name, stop in self._pieces if not replay.is_overwritten(stop)]
        names = [name for name, _ in self._pieces]
        self._write(_name(checkpoint.step), vars(replace(checkpoint, replay=names)))
        self._kept = [*self._kept[1 - KEPT :], [_name(checkpoint.step), *names]]

    def save_best(self, checkpoint: Checkpoint, return_mean: float | None) -> None:
        self._write("best.pt", vars(replace(checkpoint, kind="best", return_mean=return_mean)))

    def prune(self) -> None:
        kept = {name for names in self._kept for name in names}
        for pattern in ("step-*.pt", "replay-*.pt", ".*.part"):
            for path in self.folder.glob(pattern):
                if path.name not in kept:
                    path.unlink()

    def restore(self, step: int, replay: SavedInPieces | None) -> Checkpoint:
        """Fills `replay`. Later saves build on this checkpoint."""
        checkpoint = Checkpoint(**self._read(_name(step)))
        self._kept = [[_name(step), *checkpoint.replay]]
        for name in checkpoint.replay:
            assert replay
            replay.set_state(piece := self._read(name))
            self._pieces.append((name, piece["stop"]))
        return checkpoint

    def load(self, which: str) -> Checkpoint:
        """`best`, or `final`, which is the newest that can be read."""
        if which == "best":
            if not (self.folder / "best.pt").exists():
                raise UserError(f"{self.run} was never evaluated, so it has no best policy. Use the final one.")
            return Checkpoint(**self._read("best.pt"))
        for step in self.steps():
            try:
                return Checkpoint(**self._read(_name(step)))
            except DamagedError as error:
                log.warning("%s An earlier checkpoint is used.", error)
        raise UserError(f"{self.run} has no checkpoint that can be read.")

    def steps(self) -> list[int]:
        """Newest first."""
        return sorted((int(path.stem[5:]) for path in self.folder.glob(f"step-{'[0-9]' * 10}.pt")), reverse=True)

    def sound_steps(self) -> list[int]:
        """The steps that training can continue from; 0 while no checkpoint has been dropped."""
        steps, sound, verified = self.steps(), [], set[str]()
        for step in steps:
            try:
                for piece in set(self._read(_name(step))["replay"]) - verified:
                    tensors.verify(self.folder / piece)
                    verified.add(piece)
                sound.append(step)
            except DamagedError as error:
                log.warning("%s An earlier checkpoint is used.", error)
        if steps and not sound:
            raise UserError(f"No checkpoint in {self.folder} can be read. Train again in a new folder.")
        return sound + [0] * (len(steps) < KEPT)

    def _write(self, name: str, content: dict[str, Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        tensors.write(self.folder / name, {"format": migrations.FORMAT, **content})

    def _read(self, name: str) -> dict[str, Any]:
        return migrations.checkpoint(tensors.read(self.folder / name), self.folder / name)


def _name(step: int) -> str:
    return f"step-{step:010d}.pt"
