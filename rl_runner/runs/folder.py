"""One job's folder: its config, log, evaluations and result."""

import json
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
import yaml
from filelock import FileLock, Timeout

from rl_runner.errors import UserError
from rl_runner.runs.files import to_json, write_json, write_text

RESULT_KEYS = (
    *("status", "seed", "env_steps", "updates", "return_mean", "return_std", "normalized_score"),
    *("value_estimate", "value_bias", "setup_seconds", "train_seconds", "wall_seconds"),
)
PACKAGES = ("torch", "gymnasium", "minari", "hydra-core", "numpy", "tensorboard")


class LockedError(UserError):
    pass


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def holds_run(self) -> bool:
        return (self.path / "config.yaml").is_file() and (self.path / "result.json").is_file()

    def create(self, config: dict[str, Any], overrides: list[str]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            require_vacant(self.path)
            write_text(self.path / "overrides.json", json.dumps(overrides, ensure_ascii=False) + "\n")
            self.write_config(config)
            self.write_result(status="running", seed=config["seed"])

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise LockedError(f"Another process is writing {self.path}. Wait for it, or stop it.") from None
        with held:
            yield

    def write_config(self, config: dict[str, Any]) -> None:
        text = yaml.dump(config, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
        write_text(self.path / "config.yaml", text, durable=True)

    def config(self) -> dict[str, Any]:
        try:
            return dict(yaml.load((self.path / "config.yaml").read_bytes(), yaml.CSafeLoader))
        except (yaml.YAMLError, TypeError, ValueError) as error:
            raise UserError(f"{self.path / 'config.yaml'} is damaged: {' '.join(str(error).split())}") from error

    def write_result(self, **values: Any) -> None:
        write_json(self.path / "result.json", dict.fromkeys(RESULT_KEYS) | values)

    def result(self) -> dict[str, Any]:
        try:
            return json.loads((self.path / "result.json").read_bytes())
        except ValueError:  # a power cut can leave it empty; a resume writes it anew
            return dict.fromkeys(RESULT_KEYS) | {"status": "running"}

    def mark(self, status: str, **values: Any) -> None:
        self.write_result(**(self.result() | {"status": status} | values))

    def write_system(self, device: str) -> None:
        write_json(self.path / "system.json", _system() | {"device": device})

    def write_evaluations(self, evaluations: list[dict[str, Any]]) -> None:
        write_text(self.path / "evaluations.jsonl", "".join(map(to_json, evaluations)))

    def add_evaluation(self, evaluation: dict[str, Any]) -> None:
        with (self.path / "evaluations.jsonl").open("a", encoding="utf-8") as file:
            file.write(to_json(evaluation))

    def evaluations(self) -> list[dict[str, Any]]:
        path = self.path / "evaluations.jsonl"
        # What follows the last newline is empty, or a line that a kill cut off.
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []

    def log(self, text: str) -> None:
        # A full disk is reported through this very call, so it must not raise.
        with suppress(OSError), (self.path / "train.log").open("a", encoding="utf-8") as file:
            file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")


def find_runs(path: Path) -> list[RunFolder]:
    """The run at `path`, or else all runs below it, with job 2 before job 10."""
    if RunFolder(path).holds_run:
        return [RunFolder(path)]
    found = [RunFolder(result.parent) for result in path.rglob("result.json")]
    return sorted(
        (run for run in found if run.holds_run),
        key=lambda run: [part.partition("-")[0].zfill(9) + part for part in run.path.parts],
    )


def require_runs(path: Path) -> list[RunFolder]:
    if runs := find_runs(path):
        return runs
    cause = "holds no run" if path.is_dir() else "is not a folder"
    raise UserError(f"{path} {cause}. Give the folder that a run printed, under outputs/ by default.")


def require_vacant(path: Path) -> None:
    if RunFolder(path).holds_run:
        raise UserError(f"{path} already holds a run. Choose another folder, or continue it with command=resume.")
    if (path / "config.yaml").exists():
        raise UserError(f"{path} holds a config.yaml that a run would overwrite. Choose another folder.")


@cache
def _system() -> dict[str, Any]:
    from rl_runner import __version__

    return {
        "versions": {"python": platform.python_version(), "rl-runner": __version__}
        | {name: version(name) for name in PACKAGES},
        "platform": platform.platform(),
        "cpus": os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
    }


def short_path(path: Path) -> Path:
    """Relative to the current folder, if it lies below."""
    path = path.absolute()
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
