"""A run's checkpoints: the two newest, the pieces of replay that they name, and the best policy."""

import io
import logging
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from rl_runner.errors import UserError
from rl_runner.runs.files import replacing

log = logging.getLogger(__name__)

FORMAT = 1
KEPT = 2


class DamagedError(UserError):
    pass


@dataclass(frozen=True)
class Checkpoints:
    run: Path

    @property
    def folder(self) -> Path:
        return self.run / "checkpoints"

    def write(self, name: str, content: dict[str, Any]) -> None:
        self.folder.mkdir(exist_ok=True)
        # Through memory, because torch's own writer turns a full disk into an obscure RuntimeError.
        buffer = io.BytesIO()
        torch.save({"format": FORMAT, **content}, buffer)
        with replacing(self.folder / name, durable=True) as file:
            file.write(buffer.getbuffer())

    def verify(self, name: str) -> None:
        path = self.folder / name
        try:
            with zipfile.ZipFile(path) as archive:  # torch does not check the checksums that it writes
                if entry := archive.testzip():
                    raise zipfile.BadZipFile(f"the checksum of {entry} is wrong")
        except Exception as error:  # a flipped byte can surface as almost any error
            raise DamagedError(f"{path} is missing or damaged ({error}).") from error

    def read(self, name: str) -> dict[str, Any]:
        self.verify(name)
        try:
            content = torch.load(self.folder / name, weights_only=True)
        except Exception as error:
            raise DamagedError(f"{self.folder / name} holds more than tensors and plain values.") from error
        if (found := content.get("format")) != FORMAT:
            raise UserError(f"{self.folder / name} has format {found}, not {FORMAT}. Upgrade rl-runner.")
        return content

    @staticmethod
    def name(step: int) -> str:
        return f"step-{step:010d}.pt"

    def steps(self) -> list[int]:
        """Newest first."""
        return sorted((int(path.stem[5:]) for path in self.folder.glob(f"step-{'[0-9]' * 10}.pt")), reverse=True)

    def sound_steps(self) -> list[int]:
        """The steps that training can continue from; 0 while no checkpoint has been dropped."""
        steps, sound, verified = self.steps(), [], set[str]()
        for step in steps:
            try:
                for piece in set(self.read(self.name(step))["replay"]) - verified:
                    self.verify(piece)
                    verified.add(piece)
                sound.append(step)
            except DamagedError as error:
                log.warning("%s An earlier checkpoint is used.", error)
        if steps and not sound:
            raise UserError(f"No checkpoint in {self.folder} can be read. Train again in a new folder.")
        return sound + [0] * (len(steps) < KEPT)

    def policy(self, which: str) -> dict[str, Any]:
        """`final` is the newest checkpoint that can be read."""
        if which == "best":
            if not (self.folder / "best.pt").exists():
                raise UserError(f"{self.run} was never evaluated, so it has no best policy. Use the final one.")
            return self.read("best.pt")
        for step in self.steps():
            try:
                return self.read(self.name(step))
            except DamagedError as error:
                log.warning("%s An earlier checkpoint is used.", error)
        raise UserError(f"{self.run} has no checkpoint that can be read.")

    def keep_only(self, names: Iterable[str]) -> None:
        kept = set(names)
        for pattern in ("step-*.pt", "replay-*.pt", ".*.part"):
            for path in self.folder.glob(pattern):
                if path.name not in kept:
                    path.unlink()
