"""The time to a good policy: a bare `env.id` here, against rl-baselines3-zoo's tuned DQN.

python scripts/compare_zoo.py [SEEDS]

Each time is of a whole command, in turn, on an otherwise idle machine. Ours includes its ten evaluations.
The scores are of 100 more episodes. Our first run of each env compiles.
"""

import json
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.commands import rl_runner
from benchmarks.installing import install
from benchmarks.processes import measure, run

SOLVED = {"CartPole-v1": 475, "Acrobot-v1": -100, "LunarLander-v3": 200}
EPISODES = 100


def ours(env: str, seed: int, scratch: Path) -> tuple[float, float]:
    """The seconds, and the score."""
    folder, seconds, _ = measure(partial(rl_runner, f"algo=ddqn env.id={env} seed={seed}", scratch))
    rl_runner(f"command=evaluate run={folder} eval.episodes={EPISODES}", scratch)
    return seconds, json.loads((folder / "evaluation-final.json").read_bytes())["return_mean"]


def theirs(env: str, seed: int, scratch: Path) -> tuple[float, float]:
    command = [install("sb3", "cpu"), "-m", "benchmarks.peers.learn_zoo", env, str(seed), str(scratch / "policy.zip")]
    variables = {"PYTHONPATH": str(Path(__file__).parent)}
    _, seconds, _ = measure(partial(run, command, variables))
    return seconds, float(run([*command, str(EPISODES)], variables))


def main(seeds: int, scratch: Path) -> None:
    for env, solved in SOLVED.items():
        print(f"{env}: cold {ours(env, 0, scratch)[0]:.1f} s", flush=True)
        results = [(ours(env, seed, scratch), theirs(env, seed, scratch)) for seed in range(seeds)]
        for name, runs in zip(("rl-runner", "zoo"), zip(*results, strict=True), strict=True):
            seconds, scores = zip(*runs, strict=True)
            count, listed = sum(score >= solved for score in scores), ", ".join(f"{score:.0f}" for score in scores)
            print(f"  {name}: {statistics.median(seconds):.1f} s, solves {count} of {seeds} ({listed})", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if sys.argv[1:] else 5, Path(temporary))
