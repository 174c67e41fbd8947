import random
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np
import psutil
import pytest
import torch
from gymnasium.spaces import Box
from gymnasium.wrappers import ClipReward, TransformReward

from rl_runner.core import machine
from rl_runner.envs import worker
from rl_runner.envs.batch import open_envs, or_raise, worker_count
from rl_runner.envs.stepping import RawStepper
from rl_runner.envs.toy import ScaleReward
from tests.envs.habits import play, source


@pytest.fixture
def started():
    """Opens a batch, with each slot reset with its own number as the seed."""
    opened = []

    def start(found, slots, workers=0, **options):
        found = replace(found, settings=found.settings.model_copy(update={"workers": workers}))
        opened.append(open_envs(found, max(slots) + 1, **options))
        or_raise(opened[-1].reset({slot: slot for slot in slots}))
        return opened[-1]

    yield start
    for envs in opened:
        envs.close()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"observation": np.array([np.nan])}, "the observation [nan], which holds nan"),
        ({"observation": np.array([np.inf])}, "the observation [inf]"),
        ({"observation": np.zeros(2)}, "the observation [0. 0.], which has the shape (2,)"),
        ({"space": Box(0, 255, (8, 8), np.uint8), "observation": np.full((8, 8), 0.5)}, "the observation [[0.5"),
        ({"reward": -np.inf}, "the reward -inf"),
        ({"reward": None}, "the reward None"),
        ({"reward": [1, 2]}, "the reward [1, 2]"),
    ],
)
def test_a_bad_value_is_shown_whenever_it_comes(started, given, message):
    envs = started(source("Gives", kwargs={"after": 30, **given}, max_episode_steps=40), [0])
    play(envs, [0], 29)
    assert f"At step 30 of an episode, habits/Gives-v0 gave {message}" in str(envs.step({0: 0})[0])


@pytest.mark.parametrize("reward", [np.array([2.0]), [2], np.float32(2), torch.tensor([2.0])])
def test_a_reward_may_come_in_a_container(started, reward):
    assert started(source("Gives", kwargs={"reward": reward}), [0]).step({0: 0})[0][1] == 2


def test_returns_are_the_envs_own_and_rewards_the_wrappers(started):
    wrappers = [partial(ScaleReward, factor=1000), partial(ClipReward, max_reward=50)]
    envs = started(source("CartPole-v1", wrappers, max_episode_steps=3), [0])
    _, reward, ending = play(envs, [0], 5)[0][2]
    assert (reward, ending.episode_return, envs.returns([0])) == (50, 3, {0: 2})


def test_a_wrapper_that_weighs_objectives_gives_the_return(started):
    found = source("Gives", [partial(TransformReward, func=sum)], {"reward": [1, 2]})
    assert play(started(found, [0]), [0], 20)[0][19][2].episode_return == 60


@pytest.mark.parametrize(
    ("name", "kwargs", "generator"),
    [
        ("Global", {"draw": "random.random"}, "python"),
        ("Global", {"draw": "numpy.random.standard_normal"}, "numpy"),
        ("Global", {"draw": "torch.rand"}, "torch"),
        ("RarelyGlobal", {}, "python"),
        ("GlobalWhenMade", {}, "numpy"),
    ],
)
def test_an_env_that_draws_globally_acts_as_when_alone_and_across_a_resume(started, name, kwargs, generator):
    found = source(name, kwargs=kwargs, max_episode_steps=35)
    assert (found.generators, found.is_exclusive) == ((generator,), False)
    ours = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    alone, among = started(found, [1]), started(found, [0, 1])
    first, together = play(alone, [1], 103), play(among, [0, 1], 103)
    assert first[1] == together[1] != together[0]
    assert first[1][:35] != first[1][36:71]

    resumed = open_envs(found, 2)
    assert resumed.set_state(among.get_state([1]))[1].tolist() == first[1][-1][0]
    assert play(resumed, [1], 40) == play(alone, [1], 40)
    assert ours == (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist())


def test_a_mask_for_each_part_allows_their_combinations(started):
    found = source("TwoDials", action_mask=True)
    assert started(found, [0]).step({0: 0})[0][0][1:].tolist() == [1, 1, 0, 1, 1, 0]
    (_, mask), _, _ = started(found, [0], stepper=RawStepper).step({0: np.array([0, 0])})[0]
    assert found.actions.masks_from_env(mask).tolist() == [1, 1, 0, 1, 1, 0]


@pytest.mark.parametrize("fork", [True, False])
def test_workers_give_the_same_bits_and_resume_exactly(started, monkeypatch, fork):
    found, slots = source("Global", kwargs={"draw": "random.random"}), range(3)
    monkeypatch.setattr(worker, "_should_fork", lambda: fork)
    here, there = started(found, slots), started(found, slots, workers=2)
    assert play(there, slots, 30) == play(here, slots, 30)
    states = there.get_state(slots)
    assert states == here.get_state(slots)
    there.close([0])
    or_raise(there.set_state({0: states[0]}))
    assert play(there, slots, 30) == play(here, slots, 30)


@pytest.mark.parametrize(
    ("how", "cause"),
    [("raise", "the simulator broke"), ("exit", "called exit(0)"), ("crash", "SIGKILL"), ("hang", "env.timeout")],
)
def test_an_env_that_fails_in_a_worker_fails_alone(started, how, cause):
    found = source("Faulty", kwargs={"how": how, "at": 25}, max_episode_steps=30, timeout=1)
    here, there = started(found, [0, 2]), started(found, [0, 1, 2], workers=1)
    play(here, [0, 2], 57), play(there, [0, 1, 2], 57)
    results, expected = there.step({0: 0, 1: 1, 2: 0}), here.step({0: 0, 2: 0})
    assert cause in str(results.pop(1))
    np.testing.assert_equal(results, expected)
    assert play(there, [0, 2], 10) == play(here, [0, 2], 10)


def test_an_episode_that_is_lost_with_a_neighbour_is_not_silently_replaced(started):
    envs = started(source("Faulty", kwargs={"how": "crash", "at": 0, "repeatable": False}), [0, 1], workers=1)
    assert "can't be replayed" in str(envs.step({0: 1, 1: 0})[1])


def test_workers_step_while_the_caller_works(started, tmp_path):
    (answer := tmp_path / "answer").touch()  # for the env's check
    envs = started(source("Answered", kwargs={"file": str(answer)}, timeout=5), [0, 1], workers=2)
    answer.unlink()
    assert or_raise(envs.step({0: 0, 1: 0}, meanwhile=answer.touch))[1][1] == 7


def test_an_error_in_a_worker_keeps_its_traceback(started):
    error = started(source("Faulty"), [0], workers=1).step({0: 1})[0]
    assert isinstance(error, RuntimeError)
    assert "in misbehave" in error.__notes__[0]


def test_the_caller_is_told_what_it_waits_for_and_closing_ends_the_workers():
    told, before = [], set(psutil.Process().children())
    with closing(open_envs(source("CartPole-v1", workers=2), 3, told.append)) as envs:
        envs.reset({2: 0, 0: 0, 1: 0})
        assert (told, len(set(psutil.Process().children()) - before)) == ([2, 0, 1, -1], 2)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("seconds", "waits", "slots", "count"),
    [(1e-5, False, 8, 0), (2e-3, False, 8, 4), (2e-3, True, 8, 8), (2e-3, True, 1, 0), (2e-3, True, 500, 64)],
)
def test_auto_gives_workers_to_slow_envs(monkeypatch, seconds, waits, slots, count):
    monkeypatch.setattr(machine, "cores", lambda: 4)
    assert (
        worker_count(replace(source("CartPole-v1", workers="auto"), step_seconds=seconds, waits=waits), slots) == count
    )
