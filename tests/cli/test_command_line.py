import os
import subprocess
import sys
import zipfile

import pytest
import yaml

from rl_runner.build.request import CONF
from tests.support import ROOT, SMALL, job, jobs_of, result, toy


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("algo.lrr=1", "Did you mean algo.lr?"),
        ("+algo.gama=1", "Did you mean algo.gamma?"),
        ("+train.stpes=1", "Did you mean train.steps?"),
        ("+network.hiden=[1]", "Did you mean network.hidden?"),
        ("algo=dqm", "Did you mean dqn?"),
        ("env=CartPole-v1", "env.id="),
        ("env.id=CartPol-v1", "Did you mean CartPole-v1?"),
        ("command=resum", "Did you mean resume?"),
        ("algo.gamma=1.5", "algo.gamma should be less than or equal to 1, not 1.5"),
        ("train.steps=1.5", "train.steps should be a valid integer"),
        ("network.hidden=[0]", "network.hidden should be greater than 0"),
        ("eval.every=often", "eval.every should be"),
        ("env=acrobot +env.recipe.algo.gama=1", "Did you mean gamma?"),
        ("seed=-1", "seed should be"),
        ("algo.lr=1,2", "add -m"),
        ("seed", "Write key=value"),
        ("device=cuda device.index=99", "device"),
        ("algo=dqn env=pendulum", "cql, iql, rebrac, sac or td3_bc"),
        ("algo=bc", "dataset.id"),
        ("algo=cql env=pendulum algo.quantiles=5", "algo.quantiles is not a key"),
        (f"algo=sac {toy('Unbounded')}", "inf"),
        (toy("Wordy"), "env.drop=[mission]"),
        ("replay.size=1e12", "replay.size"),
        ("network.hidden=[1e6,1e6]", "network.hidden"),
        ("dataset.id=./nowhere", "not found"),
        ("command=resume run=nowhere", "not a folder"),
        ("command=export", "needs run="),
        ("-m seed=range(1000000)", "more than 100,000 jobs"),
        ("-m seed=range(1000) algo.lr=range(1,1000)", "more than 100,000 jobs"),
        ("seeds=1000000", "seeds should be less than or equal to 100000"),
        ("eval.episodes=1e9", "eval.episodes should be less than or equal to 1000000"),
        ("--config-path outputs/old --config-name config", "command=rerun"),
        ("--config-dir nowhere", "does not exist"),
        ("~network +network._target_=tests.toys.LooseNetwork", "register_buffer"),
        ("command=rerun", "needs run="),
        ("callbacks=[{_target_:tests.toys.RawNetwork}]", "can't be built"),
        ("-m seed=0,1 algo.lr=1e-3,-1", "algo.lr should be greater than 0"),
    ],
)
def test_bad_input_gets_a_short_message_and_leaves_nothing(cli, tmp_path, line, expected):
    refused = cli(line, status=2, folder="outputs/run")
    assert expected in refused.text
    assert len(refused.text.splitlines()) <= 2
    assert not list(tmp_path.iterdir())


def test_an_env_that_does_not_fit_the_dataset_is_refused(cli, dataset):
    refused = cli(f"algo=cql {dataset('env=cartpole')} env=acrobot", status=2)
    assert "does not fit the env Acrobot-v1" in refused.text


def test_a_preset_has_its_recipe_and_a_bare_id_the_general_one(dataset):
    default, preset, bare = (job(line).settings for line in ("", "env=cartpole", "env.id=CartPole-v1"))
    assert default == preset != bare
    assert job("env=cartpole algo.lr=0.5 train.steps=1e3").settings.algo["lr"] == 0.5
    dqn, ddqn = (job(f"algo={name}").settings.algo for name in ("dqn", "ddqn"))
    assert {key for key in dqn if dqn[key] != ddqn[key]} == {"name", "double"}
    data = dataset("env=cartpole")
    baseline, cql = (job(f"algo={name} env=cartpole {data}").settings.algo for name in ("ddqn", "cql"))
    assert {key for key in baseline if baseline[key] != cql[key]} == {"name", "_target_"}


TEXT = "# @package _global_\n# 실험\ndefaults:\n  - override /algo: ddqn\nalgo:\n  lr: 3e-4\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("mine", TEXT.partition("\n")[2].encode()),
        ("cql_cartpole", TEXT.encode()),
    ],
    ids=["as Notepad saves it", "without the header", "named like a built-in"],
)
def test_a_users_experiment(cli, tmp_path, name, content):
    (tmp_path / "내 설정/experiment").mkdir(parents=True)
    (tmp_path / f"내 설정/experiment/{name}.yaml").write_bytes(content)
    run = cli(f"experiment={name} --config-dir '내 설정' {SMALL}", folder="결과 폴더/a=b")
    algo = yaml.safe_load((run.folder / "config.yaml").read_text())["algo"]
    assert (algo["name"], algo["lr"]) == ("ddqn", 3e-4)
    cli("command=resume 'run=결과 폴더/a=b' train.steps=110")
    assert result(run.folder)["env_steps"] == 110


BRIEF = "algo.batch_size=4 train.warmup=4 train.steps=12 eval.episodes=1 eval.every=0 eval.max_steps=5"


def choices(group):
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


@pytest.mark.parametrize("choice", [f"{group}={name}" for group in ("env", "network") for name in choices(group)])
def test_every_env_and_network_runs(cli, choice):
    run = cli(f"algo=cql {choice} {BRIEF} train.every=4 replay.size=99")
    assert result(run.folder)["updates"] > 0


@pytest.mark.figures
@pytest.mark.parametrize("name", [name for name in choices("experiment") if name != "search"])
def test_every_experiment_runs(cli, dataset, name):
    # Small stand-ins for the datasets, which take long to make or need a download.
    stand_ins = {
        "cql_cartpole": "env=cartpole",
        "cql_atari": "env=atari",
        "mujoco": "env=hopper",
        "reacher": "env.id=Reacher-v5",
        "distribution_shift": "env=pendulum",
        "lower_bound": "env.id=rl_runner/RandomMDP-v0",
        "finetune": "env=cartpole",
    }
    data = dataset(stand_ins[name], steps=20 if name == "cql_atari" else 200) if name in stand_ins else ""
    extra = "finetune.steps=10" * (name == "finetune") + "dataset=hopper_medium" * (name == "mujoco")
    run = cli(f"experiment={name} {data} {extra} seed=0 {BRIEF} engine.mode=eager")
    assert {result(folder)["status"] for folder in jobs_of(run.folder)} == {"finished"}


@pytest.mark.parametrize("name", choices("dataset"))
def test_every_dataset_preset_is_valid(cli, name):
    preset = yaml.safe_load(cli(f"dataset={name} --cfg job", status=0).text)["dataset"]
    for overrides in (preset["make"] or {}).values():
        assert job(" ".join(overrides)).settings.env.id


def test_a_dataset_is_made_once(cli):
    recipe = """ "dataset.make.train=['train.steps=9']" "dataset.make.collect=['collect.steps=50']" """
    line = f"{SMALL} experiment=cql_cartpole {recipe}"
    first, second = cli(line), cli(line)
    assert "Making the dataset" in first.text
    assert "Making the dataset" not in second.text
    assert "50 steps" in second.text


def test_help_answers_without_torch():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rl_runner", "--help"], capture_output=True, text=True
    )
    assert "algo=cql dataset.id=" in done.stdout
    assert "hydra" in done.stderr
    assert "torch" not in done.stderr


def test_training_imports_no_library_of_reports_or_tables():
    script = (
        "import sys, rl_runner.workflows.train; print(*{'pandas', 'scipy', 'matplotlib', 'duckdb'} & set(sys.modules))"
    )
    assert not subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip()


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = "from rl_runner.cli import launch, main; assert 'site/rl_runner/conf' in str(launch.CONF); main.main()"
    command = [sys.executable, "-c", script, "-m", "seed=0,1", *SMALL.split()]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}, check=True)
    assert len(list(tmp_path.glob("outputs/*/report/report.html"))) == 1
