"""Choosing a policy with no env: estimates by command, and at the end of training."""

import errno
import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import rl_runner
from rl_runner.cli.terminal import Display
from rl_runner.engine import hardware
from rl_runner.runs.folder import RunFolder
from rl_runner.training.coverage import USUAL, Coverage
from rl_runner.training.ope import Fit
from tests.support import SMALL, jobs_of

# A fit of one step costs next to nothing, where only its terms matter.
TRAIN, BRIEF = f"{SMALL} dataset.id=log.csv engine.mode=eager", "off_policy.steps=1 engine.mode=eager"
EVALUATE = "command=evaluate dataset.id=log.csv"


@pytest.fixture(autouse=True)
def log(tmp_path):
    """Episodes are cut after 4 steps, and the action that names the side of x earns 100."""
    stream = np.random.default_rng(0)
    x, action = stream.choice([-1.0, 1.0], 400), stream.integers(2, size=400)
    columns = {"episode": np.arange(400) // 4, "t": np.arange(400) % 4, "x": x, "action": action}
    pd.DataFrame(columns | {"reward": 100 * (action == (x > 0))}).to_csv(tmp_path / "log.csv", index=False)


def estimate(folder):
    return json.loads((folder / "off_policy.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sweep_ends_ranked_by_the_return_within_the_time_limit(cli):
    sweep = cli(f"-m {TRAIN} train.steps=40 algo.lr=1e-9,0.05 algo.gamma=0.9 algo.target_every=5 off_policy.steps=150")
    shares = []
    for folder in jobs_of(sweep.folder):
        record = estimate(folder)
        shares.append(np.mean(rl_runner.load_policy(folder).predict({"x": [-1.0, 1.0]}) == [0, 1]))
        assert record["estimate"] == pytest.approx(shares[-1] * 100 * (1 + 0.9 + 0.81 + 0.729), abs=30)
        assert record["lower_bound"] <= record["low"] <= record["estimate"] <= record["high"]
        assert (record["step"], record["time_limit"], record["time_limit_from"]) == (40, 4, "the data's truncations")
        assert record["coverage"] == 1
    assert shares[0] < shares[1] == 1
    assert "Ranked by mean off-policy estimate" in sweep.text
    assert "1  algo.lr=0.05" in sweep.text


def test_a_continuous_policy_has_its_own_value_and_a_bound_that_prices_unknown_steps(cli, monkeypatch):
    action = np.tile(np.linspace(-1, 1, 101), 4)
    pd.DataFrame({"episode": np.arange(404), "x": np.arange(404) % 2, "action": action, "terminated": True}).assign(
        reward=-((action - 0.5) ** 2)
    ).to_csv("log.csv", index=False)
    monkeypatch.setattr(Coverage, "of", lambda *_: USUAL - 0.5)
    run = cli(f"{TRAIN} algo=bc train.steps=1 off_policy.after_training=true off_policy.steps=100")
    true = -np.mean((rl_runner.load_policy(run.folder).predict({"x": [0, 1]}) - 0.5) ** 2)
    record = estimate(run.folder)
    assert record["estimate"] == pytest.approx(true, abs=0.05)
    assert record["lower_bound"] == pytest.approx((record["low"] - 2.25) / 2, abs=0.1)
    assert "strays" in run.text


def test_a_grown_sweep_keeps_its_estimates_and_their_gamma(cli, tmp_path):
    before = torch.get_num_threads(), torch.get_float32_matmul_precision(), float(torch.tensor(1e-40) * 1)
    line = f"{TRAIN} train.steps=2 off_policy.steps=1 hydra.sweep.dir={tmp_path / 'sweep'}"
    old = [run.folder for run in rl_runner.multirun(*line.split(), "algo.gamma=0.5,0.8")]
    assert (torch.get_num_threads(), torch.get_float32_matmul_precision(), float(torch.tensor(1e-40) * 1)) == before
    stored = [contents(folder) for folder in old]
    runs = rl_runner.multirun(*line.split(), "algo.gamma=0.5,0.8,0.9")
    assert [contents(folder) for folder in old] == stored
    assert [estimate(run.folder)["gamma"] for run in runs] == [0.8, 0.8, 0.8]


def test_an_extended_run_is_estimated_again_as_it_was_asked_to_be(cli):
    run = cli(f"{TRAIN} train.steps=2 off_policy.after_training=true off_policy.steps=1 off_policy.time_limit=9")
    assert "Estimate discounted return" in run.text
    cli(f"command=resume run={run.folder} train.steps=3")
    assert [estimate(run.folder)[key] for key in ("step", "steps", "time_limit")] == [3, 1, 9]


@pytest.mark.skipif(not hardware.can_fork(), reason="the patch reaches only a forked worker")
def test_an_interrupted_fit_goes_on_to_the_same_estimate(cli, monkeypatch):
    run, seen, update = cli(f"{TRAIN} train.steps=2").folder, [], Fit.update
    assert not (run / "off_policy.json").exists()  # a short run is not held up by one

    def interrupted(fit):
        os.kill(os.getpid(), signal.SIGINT)
        update(fit)

    line = f"{EVALUATE} run={run} off_policy.steps=52 off_policy.alpha=0 engine.mode=eager"
    with monkeypatch.context() as patch:
        patch.setattr(Fit, "update", interrupted)
        cli(line, status=130)
    assert not (run / "off_policy.json").exists()
    monkeypatch.setattr(Display, "update", lambda display, index, done: seen.append(done))
    cli(line)
    assert seen == [50, 52]

    resumed = estimate(run)
    seen.clear()
    assert "as estimated before" in cli(line).text
    assert not seen
    (run / "off_policy.json").unlink()
    cli(line)
    assert seen[0] == 0
    assert estimate(run) == resumed


def test_an_estimate_that_cannot_be_saved_is_printed(cli, monkeypatch):
    run = cli(f"{TRAIN} train.steps=2").folder

    def refuse(folder, name, record):
        raise OSError(errno.EROFS, "Read-only file system", name)

    monkeypatch.setattr(RunFolder, "write", refuse)
    text = cli(f"{EVALUATE} run={run} {BRIEF}", status=1).text
    assert "(step 2): discounted return" in text
    assert "off_policy.json: Read-only file system" in text


def test_the_time_limit_is_the_envs_where_the_run_has_one(cli, dataset):
    data, run = dataset("env=cartpole", steps=100), cli(f"{SMALL} train.steps=2 eval.episodes=0").folder
    cli(f"command=evaluate run={run} {data} {BRIEF}")
    assert (estimate(run)["time_limit"], estimate(run)["time_limit_from"]) == (500, "the env")


def test_mistakes_are_named(cli):
    Path("log.csv").write_text("episode,t,x,action,reward,terminated\n0,0,1,0,1,0\n0,1,2,1,0,1\n")
    run = cli(f"{TRAIN} train.steps=2 algo.gamma=1").folder
    assert "no discount and no time limit" in cli(f"{EVALUATE} run={run}", status=2).text
    assert "off_policy.steps should be" in cli(f"{EVALUATE} run={run} off_policy.steps=0", status=2).text
    assert "off_policy.gamma should be" in cli(f"{TRAIN} off_policy.gamma=2", status=2).text
    assert "A resume keeps eval.holdout" in cli(f"command=resume run={run} eval.holdout=0.5", status=2).text
