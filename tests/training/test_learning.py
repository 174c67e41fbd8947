"""Short runs through the command line whose outcome is known."""

import itertools
import json
import os
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch

from rl_runner import load_policy
from rl_runner.datasets.writing import RawEpisode, write_dataset
from tests.support import SMALL, checkpoint, curve, result, toy, weights

FAST = "algo.lr=0.05 algo.lr_decay=0.9 algo.target_every=5 train.every=1 engine.mode=traced"


def written(path, actions, action_space):
    """A dataset of one episode that names no env."""
    observations = np.random.default_rng(0).normal(size=(len(actions) + 1, 2)).astype(np.float32)
    episode = RawEpisode(observations, np.array(actions), np.ones(len(actions)), True)
    space = gym.spaces.Box(-np.inf, np.inf, (2,))
    write_dataset(str(path), [episode], space, action_space, env_spec=None, reference_scores=None, description="")
    return f"dataset.id={path}"


@pytest.mark.parametrize("offline", [False, True])
def test_a_truncation_is_bootstrapped_through(cli, dataset, offline):
    source = dataset(toy("OneState")) + f" {toy('OneState')}" if offline else toy("OneState")
    outcome = result(
        cli(f"{SMALL} {source} {FAST} network.hidden=[] algo.gamma=0.9 train.steps=800 engine.mode=traced").folder
    )
    assert outcome["value_estimate"] == pytest.approx(10, abs=0.1)
    assert outcome["value_bias"] is None  # no state of a 5-step episode has its return known


def test_a_warm_up_without_the_network_acts_as_at_epsilon_1(cli):
    def actions(overrides):
        folder = cli(f"{SMALL} {toy('Pictures')} train.steps=40 train.envs=2 {overrides}").folder
        [piece] = (folder / "checkpoints").glob("replay-*.pt")
        return torch.load(piece)["columns"]["actions"].tolist()

    at_random = actions("train.warmup=2 algo.epsilon_end=1")
    greedy_later = actions("train.warmup=20 algo.epsilon_start=0 algo.epsilon_end=0")
    assert greedy_later[:20] == at_random[:20] and greedy_later[20:] != at_random[20:]


def test_the_value_bias_counts_states_whose_return_is_known(cli):
    run = cli(f"{SMALL} {toy('OneState')} {FAST} algo.gamma=0.5 env.max_episode_steps=8 train.steps=300")
    outcome = result(run.folder)  # 0.5^7 < 0.01, so the states with 7 and 8 steps left count
    assert outcome["value_obtained"] == pytest.approx(2 - (2**-6 + 2**-7) / 2)
    assert outcome["value_bias"] == pytest.approx(outcome["value_estimate"] - outcome["value_obtained"], abs=1e-5)


@pytest.mark.parametrize("envs", [1, 4])
def test_the_target_is_copied_every_so_many_updates_across_resumes(cli, envs):
    run = cli(f"{SMALL} train.envs={envs} train.every=4 algo.target_every=10 train.steps=56")
    copied = []
    for steps in (56, 60, 64):  # 9, 10 and 11 updates
        cli(f"command=resume run={run.folder} train.steps={steps}")
        agent = checkpoint(run.folder).learner["agent"]
        copied.append(all(torch.equal(agent["target"][key], value) for key, value in agent["weights"]["q"].items()))
    assert copied == [False, True, False]
    assert (result(run.folder)["env_steps"], result(run.folder)["updates"]) == (64, 11)


def test_discrete_actions_keep_their_start(cli, dataset):
    for source in ("", dataset(toy("Shifted"))):
        run = cli(f"{SMALL} {toy('Shifted')} {source} {FAST} algo.gamma=0 train.steps=300")
        assert result(run.folder)["return_mean"] == 5
        assert load_policy(run.folder)(np.zeros(3, np.float32)) == -1


def test_box_actions_are_learnt_in_the_envs_units(cli):
    size = "network.hidden=[32,32] train.warmup=300 train.steps=1200 engine.mode=traced"
    rates = "algo.lr=0.02 algo.actor_lr=0.01 algo.lr_decay=0.9 algo.temperature=0.1 algo.batch_size=64"
    run = cli(f"{SMALL} algo=sac {toy('Lopsided')} {rates} {size}")
    action = load_policy(run.folder)(np.zeros(3, np.float32))
    assert action[0] == pytest.approx(75, abs=7)
    assert action[1] == pytest.approx(-2, abs=0.3)


def test_logged_actions_on_the_bounds_give_finite_losses(cli, tmp_path):
    data = written(tmp_path / "edges", np.float32([[-1], [1], [1.000001]]), gym.spaces.Box(-1, 1, (1,)))
    run = cli(f"{SMALL} algo=cql {data} algo.bc_warmup=50")
    assert np.isfinite([value for _, value in curve(run.folder, "loss/actor")]).all()
    assert run.text.count("no rollouts") == 1
    assert "env.id" in run.text
    assert (result(run.folder)["status"], result(run.folder)["return_mean"]) == ("finished", None)


def test_a_datasets_evaluation_spec_is_used_and_logged(cli, dataset, tmp_path):
    data, path = dataset("env=mountaincar"), tmp_path / "data0/data/metadata.json"
    metadata = json.loads(path.read_text())
    metadata["eval_env_spec"] = json.dumps(json.loads(metadata["env_spec"]) | {"max_episode_steps": 7})
    path.write_text(json.dumps(metadata))
    run = cli(f"{SMALL} algo=cql {data}")
    assert (result(run.folder)["return_mean"], result(run.folder)["normalized_score"]) == (-7, None)
    assert "evaluation spec" in (run.folder / "train.log").read_text()


def test_the_declared_action_space_decides(cli, tmp_path):
    box = written(tmp_path / "box", np.float32([[20], [30]]), gym.spaces.Box(0, 50, (1,)))
    assert "actor" in checkpoint(cli(f"{SMALL} algo=cql {box}").folder).policy["weights"]
    four = written(tmp_path / "four", [0, 1, 2], gym.spaces.Discrete(4))
    assert len(checkpoint(cli(f"{SMALL} algo=cql {four}").folder).policy["weights"]["q"]["network.output.bias"]) == 4


@pytest.mark.parametrize(
    "env",
    [
        "env.id=FrozenLake-v1",
        "env.id=Blackjack-v1",
        toy("Nested"),
        toy("Wordy") + " env.drop=[mission]",
        toy("Pictures"),
        toy("PicturesContinuous"),
        "env.id=CartPole-v1 env.frame_stack=3",
        "env.id=Taxi-v4 env.action_mask=true",
    ],
)
def test_each_kind_of_space_trains_offline_then_online(cli, dataset, env):
    run = cli(f"{SMALL} algo=cql {dataset(env)} {env} train.steps=10 finetune.steps=60 log.every=1")
    outcome = result(run.folder)
    assert outcome["return_mean"] is not None
    assert outcome["env_steps"] == 60
    assert outcome["updates"] > 10
    assert [step for step, _ in curve(run.folder, "speed/updates_per_second")] == list(range(1, 71))


def test_a_mask_holds_in_acting_and_in_the_target(cli):
    run = cli(f"{SMALL} {toy('Masked')} env.action_mask=true {FAST} algo.lr=0.02 algo.gamma=0.5 train.steps=600")
    # Were the untrained action 0 in the max, the values would be about -1.
    assert result(run.folder)["value_estimate"] == pytest.approx(-2, abs=0.1)
    assert load_policy(run.folder)(np.zeros(3), np.int8([0, 0, 1])) == 2


@pytest.mark.parametrize("env", ["env=cartpole", toy("GlobalNoise")])
def test_one_seed_gives_one_result_however_often_it_is_evaluated(cli, env):
    first, again, other_intervals, other_seed = (
        weights(cli(f"{SMALL} {env} {extra}").folder)
        for extra in ("", "", "eval.every=7 log.every=13 checkpoint.every=11", "seed=1")
    )
    assert torch.equal(first, again)
    assert torch.equal(first, other_intervals)
    assert not torch.equal(first, other_seed)


def test_a_policy_needs_only_its_folder(cli, dataset, tmp_path):
    env = toy("Vector") + " env.kwargs.offset=1000"
    run = cli(f"{SMALL} algo=cql {dataset(env)} {env}")
    observations = 1000 + np.random.default_rng(0).uniform(-1, 1, (50, 3))
    actions = list(map(load_policy(run.folder), observations))
    shutil.rmtree(tmp_path / "data0")
    assert list(map(load_policy(shutil.move(run.folder, tmp_path / "다른 곳")), observations)) == actions
    assert set(actions) == {0, 1}


def test_evaluation_is_capped_in_an_env_that_never_ends(cli):
    run = cli(f"{SMALL} {toy('Endless')}")
    assert run.text.count("capped at 10,000 steps") == 1
    assert result(run.folder)["episode_length"] == 10_000


def test_runaway_values_get_one_warning(cli, dataset):
    data = f"{dataset(toy('Vector'), steps=10)} {toy('Vector')}"
    reckless = "algo.lr=0.3 algo.target_every=1 network.hidden=[32,32] network.layer_norm=false"
    run = cli(f"{SMALL} algo=cql algo.alpha=0 algo.double=false {data} {reckless} train.steps=300")
    assert run.text.count("it is diverging") == 1


def test_a_non_finite_loss_fails_the_run_and_keeps_its_last_good_checkpoint(cli):
    run = cli(f"{SMALL} algo.lr=1e30 checkpoint.every=10", status=1)
    assert (result(run.folder)["status"], checkpoint(run.folder).step) == ("failed", 20)
    assert "NaN or infinite" in result(run.folder)["error"]
    assert weights(run.folder).isfinite().all()


def test_a_run_starts_from_another_runs_weights(cli):
    first = cli(SMALL)
    assert torch.equal(
        weights(cli(f"{SMALL} seed=5 train.init_from={first.folder} train.steps=10").folder), weights(first.folder)
    )
    assert "network.hidden=[16]" in cli(f"{SMALL} network.hidden=[8] train.init_from={first.folder}", status=2).text


def test_a_users_network_needs_only_a_yaml_file(cli, tmp_path):
    (tmp_path / "mine/network").mkdir(parents=True)
    (tmp_path / "mine/network/fourier.yaml").write_text("_target_: tests.toys.FourierNetwork\nwidth: 8\n")
    line = f"--config-dir mine network=fourier {SMALL.replace('network.hidden=[16]', '')}"
    trained, untrained = (
        checkpoint(cli(f"{line} train.steps={steps}").folder).policy["weights"]["q"] for steps in (100, 10)
    )
    assert torch.equal(trained["network.frequencies"], untrained["network.frequencies"])
    assert not torch.equal(trained["network.output.weight"], untrained["network.output.weight"])


SHARED = ["algo.n_step=3", "replay.prioritised=true", "algo.max_grad_norm=0.01", "network.layer_norm=true"]
DISCRETE = [*SHARED, "algo.tau=0.1", "network.dueling=true", "algo.quantiles=5"]
OTHERS = {
    "algo=dqn": [
        "replay.enabled=false",
        "algo.fixed_target=false",
        "algo.reward_clip=[0,0.5]",
        "network=state_action",
        "algo.optimiser=rmsprop",
        "precision=bf16",
    ],
    "algo=cql": [f"algo.penalty={penalty}" for penalty in ("rho", "down_up", "push_down")],
    "algo=cql env=pendulum": ["algo.penalty=rho", "algo.max_q_backup=true", "algo.bc_warmup=3", "precision=bf16"],
}
BRIEF = f"{SMALL} train.steps=30 train.every=1 algo.target_every=3 eval.episodes=0 engine.mode=eager"
BRIEF += " variant=textbook"


def outcomes(cli, base, switch_sets):
    return [tuple(weights(cli(f"{BRIEF} {base} {' '.join(switches)}").folder).tolist()) for switches in switch_sets]


@pytest.mark.parametrize("algo", ["dqn", "cql", "cql env=pendulum"])
def test_all_switches_train_together_and_each_one_counts(cli, algo):
    switches = [*SHARED, "algo.tau=0.1"] if "pendulum" in algo else DISCRETE
    found = outcomes(cli, f"algo={algo}", [switches, *itertools.combinations(switches, len(switches) - 1)])
    assert len(set(found)) == len(found)


@pytest.mark.parametrize("base", OTHERS)
def test_each_other_setting_changes_the_result(cli, base):
    found = outcomes(
        cli,
        f"{base} algo.optimiser=sgd",
        [[], *([other] for other in OTHERS[base] if "down_up" not in other)],
    )
    assert len(set(found)) == len(found)


@pytest.mark.skipif("RL_RUNNER_TEST_DATA" not in os.environ, reason="RL_RUNNER_TEST_DATA names no recorded data")
@pytest.mark.parametrize("name", ["D4RL/door/human-v2", "recorded/pendulum/replay-v0"])
def test_recorded_datasets_train(cli, monkeypatch, name):
    monkeypatch.setenv("MINARI_DATASETS_PATH", os.environ["RL_RUNNER_TEST_DATA"] + "/minari")
    outcome = result(cli(f"{SMALL} algo=cql dataset.id={name} train.steps=20").folder)
    assert (outcome["status"], outcome["updates"], outcome["normalized_score"]) == ("finished", 20, None)
