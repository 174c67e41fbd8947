"""rl-runner beside its peers. The peers' interpreters import this package too, so keep this file light."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
