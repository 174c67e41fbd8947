"""Every feature on a small and a large input: python scripts/check_breadth.py [training] [commands] [reports]

None of these sizes is one of the benchmark's. It needs the box2d, atari, minatar and onnx extras.
"""

import json
import os
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.commands import rl_runner, timed

from rl_runner import load_policy

SMALL = "network.hidden=[48,48] algo.batch_size=48 train.steps=20000"
LARGE = "network.hidden=[400,300] algo.batch_size=500 train.steps=1000"
ONLINE = "train.every=1 train.warmup=0 eval.episodes=0 engine.mode=compiled engine.threads=1"
LANDER, AS_DICT = "env.id=LunarLander-v3", "{_target_:gymnasium.wrappers.TimeAwareObservation,flatten:false}"
SWITCHES = {
    "DQN": LANDER,
    "Double": f"{LANDER} algo=ddqn",
    "Dueling": f"{LANDER} network.dueling=true",
    "Layer norm": f"{LANDER} network.layer_norm=true",
    "32 quantiles": f"{LANDER} algo.quantiles=32",
    "5-step returns": f"{LANDER} algo.n_step=5",
    "Prioritised replay": f"{LANDER} replay.prioritised=true",
    "RMSProp, clipped": f"{LANDER} algo.optimiser=rmsprop algo.max_grad_norm=10",
    "The action as an input": f"{LANDER} network.action_input=true",
    "Dict observations": f"{LANDER} env.wrappers=[{AS_DICT}]",
    "Image observations": "env=minatar",
    "SAC": f"{LANDER} algo=sac +env.kwargs.continuous=true",
}
ATARI = "env=atari env.id=ALE/Breakout-v5 eval.episodes=0"


def result(folder: Path) -> dict:
    return json.loads((folder / "result.json").read_bytes())


def training(scratch: Path) -> None:
    """A job on each core, with an update for each env step."""

    def rates(name: str) -> str:
        results = [result(rl_runner(f"{SWITCHES[name]} {size} {ONLINE}", scratch)) for size in (SMALL, LARGE)]
        small, large = (each["updates"] / each["train_seconds"] for each in results)
        return f"{name}: {small:,.0f} and {large:,.0f} steps/s"

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for line in pool.map(rates, SWITCHES):
            print(line, flush=True)


def commands(scratch: Path) -> None:
    small = timed("Train Acrobot, 2,000 steps", "env=acrobot train.steps=2000 eval.episodes=0", scratch)
    large = timed("Fill a Breakout replay, 20,000 steps", f"{ATARI} train.steps=20000 train.warmup=20000", scratch)
    for name, run, steps, episodes in (("Acrobot", small, 2000, 200), ("Breakout", large, 20000, 20)):
        evaluate = f"command=evaluate run={run} eval.episodes={episodes} eval.max_steps=500"
        timed(f"Evaluate {name}, {episodes} episodes", evaluate, scratch)
        collect = f"command=collect run={run} collect.noise=0.5 collect.steps=10000 dataset.id={scratch / name}"
        timed(f"Collect 10,000 {name} steps with a policy", collect, scratch)
        timed(
            "Clone from those, 100 updates",
            f"algo=bc dataset.id={scratch / name} train.steps=100 eval.episodes=0",
            scratch,
        )
        timed(f"Export {name}", f"command=export run={run}", scratch)
        timed(f"Resume {name} for 4 steps", f"command=resume run={run} train.steps={steps + 4}", scratch)
        through_python(name, run)

    data = f"dataset.id={scratch / 'short'}"
    timed("Collect 500,000 CartPole steps, in episodes of 22", f"command=collect collect.steps=500000 {data}", scratch)
    timed("Clone from those, 100 updates", f"algo=bc {data} train.steps=100 eval.episodes=0", scratch)
    for count in (1, 8):
        run = rl_runner(f"seeds={count} train.steps=1100 eval.episodes=0", scratch)
        timed(
            f"Off-policy evaluation of {count}, 5,000 updates",
            f"command=evaluate run={run} {data} off_policy.steps=5000",
            scratch,
        )


def through_python(name: str, run: Path) -> None:
    load_policy(run)  # the imports
    start = time.perf_counter()
    policy = load_policy(run)
    observation = policy.observations.space.sample()
    policy(observation)
    first, call = time.perf_counter() - start, timeit.timeit(lambda: policy(observation), number=1000) / 1000
    print(f"load_policy for {name}: {first:.2f} s to the first action, then {1e6 * call:,.0f} µs each", flush=True)


def reports(scratch: Path) -> None:
    brief = "network.hidden=[8] train.steps=100 train.warmup=50 eval.episodes=1 eval.max_steps=20"
    for rates in (1, 50):
        grid = f"algo.lr=range(1e-4,{rates}.5e-4,1e-4) algo.gamma=0.9,0.99 seed=range(10)"
        run = timed(f"A grid of {20 * rates:,} jobs of 100 steps", f"-m {brief} {grid}", scratch)
        timed("Its report alone", f"command=report run={run}", scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for check in (training, commands, reports):
            if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
                check(Path(temporary))
