import errno
import shutil

import pytest
import torch

from rl_runner.runs import migrations
from rl_runner.runs.folder import RunFolder
from tests.support import SIGNALLED, SMALL, assert_same, contents, curve, jobs_of, result, toy, weights


def test_a_kill_in_mid_episode_leaves_the_same_weights_and_one_curve(cli, stop_after):
    line = f"{SMALL} {SIGNALLED} train.steps=2000 checkpoint.every=500 replay.size=300 engine.mode=traced"
    unbroken = cli(line)
    stop_after(1234, "SIGKILL")
    killed = cli(line, status=-9, process=True)
    stop_after(0)
    assert result(killed.folder)["status"] == "running"
    assert "from step 1,000" in cli(f"command=resume run={killed.folder}").text
    assert_same(killed.folder, unbroken.folder)
    for tag in ("loss/td", "train/return"):
        assert curve(killed.folder, tag) == curve(unbroken.folder, tag)


@pytest.mark.parametrize(
    ("setup", "name"),
    [
        (
            "algo.n_step=3 replay.prioritised=true algo.quantiles=3 network.dueling=true train.envs=4 train.steps=400",
            "SIGTERM",
        ),
        ("algo=cql env=pendulum algo.lagrange_threshold=0.1", "SIGINT"),
        ("env=lunarlander train.steps=300", "SIGTERM"),
        ("algo=sac env=hopper", "SIGTERM"),
        ("env=minatar train.steps=400 train.envs=4 train.every=4", "SIGTERM"),
        ("env.id=CartPole-v1 env.frame_stack=2 replay.size=30", "SIGTERM"),
    ],
)
def test_a_signal_saves_and_the_printed_command_continues(cli, stop_after, setup, name):
    line = f"{SMALL} {SIGNALLED} {setup} log.every=1 eval.max_steps=20"
    unbroken = cli(line)
    stop_after(57, name)
    stopped = cli(line, status=130)
    stop_after(0)
    assert result(stopped.folder)["status"] == "interrupted"
    assert 57 <= result(stopped.folder)["env_steps"] < result(unbroken.folder)["env_steps"]
    assert "restarted" not in cli("command=resume" + stopped.text.split("command=resume")[1].splitlines()[0]).text
    assert_same(stopped.folder, unbroken.folder)


def test_an_offline_run_extends_to_the_longer_run(cli, dataset):
    line = f"{SMALL} algo=cql {dataset('env=cartpole')} replay.prioritised=true train.schedule_updates=100"
    short = cli(f"{line} train.steps=43")
    cli(f"command=resume run={short.folder} train.steps=1e2")
    assert_same(short.folder, cli(line).folder)


@pytest.mark.parametrize("first", [0, 40])
def test_fine_tuning_extends_to_the_longer_run(cli, dataset, first):
    line = f"{SMALL} algo=cql {dataset('env=cartpole')} finetune.alpha=0"
    line += " train.schedule_updates=100 train.schedule_env_steps=80"
    short = cli(f"{line} finetune.steps={first}")
    cli(f"command=resume run={short.folder} finetune.steps=80")
    assert_same(short.folder, cli(f"{line} finetune.steps=80").folder)
    assert "finetune.steps" in cli(f"command=resume run={short.folder} train.steps=500", status=2).text


def test_a_sweep_resumes_in_its_groups_and_skips_what_has_finished(cli, stop_after):
    line = f"-m {SMALL} {SIGNALLED} log.every=1 eval.episodes=0 seed=0,1"
    unbroken = cli(f"{line} train.steps=40,100")
    stop_after(57)
    stopped = cli(f"{line} train.steps=40,100", status=130, folder=cli(f"{line} train.steps=40").folder)
    stop_after(0)
    assert "2 jobs in 1 batched group" in cli(f"command=resume run={stopped.folder}").text
    for resumed, whole in zip(jobs_of(stopped.folder), jobs_of(unbroken.folder), strict=True):
        assert_same(resumed, whole)
    assert (stopped.folder / "report/report.html").exists()


def test_a_group_goes_back_to_the_step_that_all_its_jobs_saved(cli):
    line = f"-m {SMALL} checkpoint.every=50 seed=0,1"
    unbroken, torn = cli(line), cli(line)
    (jobs_of(torn.folder)[1] / "checkpoints/step-0000000100.pt").unlink()
    for folder in jobs_of(torn.folder):
        RunFolder(folder).mark("running")
    assert "from step 50" in cli(f"command=resume run={torn.folder}").text
    for resumed, whole in zip(jobs_of(torn.folder), jobs_of(unbroken.folder), strict=True):
        assert_same(resumed, whole)


@pytest.mark.parametrize("name", ["step-0000000100.pt", "replay-0000000100-0.pt"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(cli, name):
    line = f"{SMALL} checkpoint.every=50 train.schedule_updates=30 train.schedule_env_steps=150"
    run = cli(line)
    path = run.folder / "checkpoints" / name
    content = path.read_bytes()
    path.write_bytes(content[:300] + bytes(byte ^ 1 for byte in content[300:400]) + content[400:])
    resumed = cli(f"command=resume run={run.folder} train.steps=150")
    assert "damaged" in resumed.text
    assert "from step 50" in resumed.text
    assert_same(run.folder, cli(f"{line} train.steps=150").folder)


def test_a_full_disk_keeps_the_last_good_checkpoint(cli, monkeypatch):
    run = cli(SMALL)
    before = weights(run.folder)

    def full(descriptor):
        if list(run.folder.glob("checkpoints/.*.part")):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "No space left" in cli(f"command=resume run={run.folder} train.steps=200", status=1).text
    assert torch.equal(weights(run.folder), before)
    cli(f"command=resume run={run.folder}")
    assert result(run.folder)["env_steps"] == 200


def test_an_env_that_cannot_be_restored_restarts_its_episode(cli):
    run = cli(f"{SMALL} {toy('Unrepeatable')} train.steps=42")
    cli(f"command=resume run={run.folder} train.steps=60")
    assert "episode restarted" in (run.folder / "train.log").read_text()


def test_a_run_is_never_overwritten_nor_written_twice(cli):
    run = cli(SMALL)
    files = contents(run.folder)
    for line in (f"{SMALL} seed=1", f"-m {SMALL} seed=1,2"):
        assert "already holds a run" in cli(line, status=2, folder=run.folder).text
    with RunFolder(run.folder).locked():
        assert "Another process" in cli(f"command=resume run={run.folder} train.steps=200", status=2).text
    assert "keeps algo.lr" in cli(f"command=resume run={run.folder} algo.lr=1", status=2).text
    assert contents(run.folder) == files


def test_checkpoints_are_plain_versioned_and_pruned(cli):
    run = cli(f"{SMALL} checkpoint.every=10 replay.size=10 eval.every=20")
    folder = run.folder / "checkpoints"
    saved = {path.name: torch.load(path, weights_only=True) for path in folder.iterdir()}
    assert {content["format"] for content in saved.values()} == {migrations.FORMAT}
    assert sorted(name for name in saved if "step" in name) == ["step-0000000090.pt", "step-0000000100.pt"]
    assert len(saved) < 9
    best = max(value for _, value in curve(run.folder, "eval/return_mean"))
    assert (saved["best.pt"]["kind"], saved["best.pt"]["return_mean"]) == ("best", best)


def test_a_finished_job_is_not_retrained_for_want_of_checkpoints(cli):
    run = cli(SMALL)
    shutil.rmtree(run.folder / "checkpoints")
    assert "has finished" in cli(f"command=resume run={run.folder}").text
    assert "no checkpoint" in cli(f"command=resume run={run.folder} train.steps=200", status=2).text


def test_one_ruined_job_does_not_hold_up_its_sweep(cli):
    sweep = cli(f"-m {SMALL} seed=0,1")
    ruined, other = jobs_of(sweep.folder)
    for path in (ruined / "result.json", ruined / "checkpoints/step-0000000100.pt", other / "result.json"):
        path.write_bytes(b"")
    cli(f"command=resume run={sweep.folder}", status=1)
    assert [result(folder)["status"] for folder in (ruined, other)] == ["failed", "finished"]
