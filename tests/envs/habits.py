"""Envs with the habits and the faults that users' envs have."""

import os
import random
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rl_runner.core.settings import EnvSettings
from rl_runner.envs.batch import or_raise
from rl_runner.envs.probing import probe

simulator = SimpleNamespace(clock=0, position=0.0, is_taken=False)


class Cue(gym.Env):
    """Pays 1 for naming the side of the cue. The best return is 20, and chance 10."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Discrete(2)

    def __init__(self, offset=0.0, scale=1.0):
        self.offset, self.scale = offset, scale

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.steps = self.draw(), 0
        return self.show(), {}

    def step(self, action):
        self.steps += 1
        reward, self.side = self.pay(action), self.draw()
        return self.show(), reward, self.ends(), False, {}

    def draw(self):
        return int(self.np_random.integers(2))

    def show(self):
        return np.array([self.offset + self.scale * (2 * self.side - 1)])

    def pay(self, action):
        return float(action == self.side)

    def ends(self):
        return False


class DeclaredNarrow(Cue):
    observation_space = spaces.Box(-np.inf, np.inf, (1,))


class Gives(Cue):
    """From step `after` of an episode on, the observation or the reward that it is told to."""

    def __init__(self, space=Cue.observation_space, after=0, **given):
        super().__init__()
        self.observation_space, self.after, self.given = space, after, given

    def show(self):
        valid = np.zeros(self.observation_space.shape or (), self.observation_space.dtype)
        return self.given.get("observation", valid) if self.steps >= self.after else valid

    def pay(self, action):
        return self.given.get("reward", 0.0) if self.steps >= self.after else 0.0


class OneClock(Cue):
    """Every instance drives one simulator, whose episodes last `length` steps."""

    def __init__(self, length=10):
        super().__init__()
        self.length = length

    def reset(self, **options):
        simulator.clock = 0
        return super().reset(**options)

    def pay(self, action):
        return 1.0

    def ends(self):
        simulator.clock += 1
        return simulator.clock >= self.length


class OneNoisyClock(OneClock):
    def show(self):
        return np.random.default_rng().random(1)


class OnePosition(Cue):
    def show(self):
        simulator.position = simulator.position + self.side if self.steps else 0.0
        return np.array([simulator.position])


class Licensed(Cue):
    """A second instance raises, crashes or waits, until the first is closed, or with `releases=False` for ever."""

    def __init__(self, how="raise", releases=True):
        super().__init__()
        self.releases = releases
        if simulator.is_taken:
            misbehave(how)
        simulator.is_taken = True

    def close(self):
        simulator.is_taken = not self.releases


class CountsItsSteps(Cue):
    total = 0

    def pay(self, action):
        CountsItsSteps.total += 1
        return super().pay(action)


class Unrepeatable(Cue):
    def draw(self):
        return int(np.random.default_rng().integers(2**30))


class Faulty(Cue):
    """Does `how` when it is given action 1 at step `at` of an episode or later."""

    def __init__(self, how="raise", at=0, repeatable=True):
        super().__init__(offset=0.0 if repeatable else np.random.default_rng().random())
        self.how, self.at = how, at

    def pay(self, action):
        if action == 1 and self.steps >= self.at:
            misbehave(self.how)
        return super().pay(action)


class Answered(Cue):
    """Its step ends only once `file` exists."""

    def __init__(self, file):
        super().__init__()
        self.file = file

    def pay(self, action):
        while not Path(self.file).exists():
            time.sleep(0.001)
        return 7.0


class Global(Cue):
    """It has no source to go by."""

    def __init__(self, draw):
        super().__init__()
        module, name = draw.rsplit(".", 1)
        self.function = getattr(sys.modules[module], name)

    def draw(self):
        return float(self.function(1) if self.function.__name__ == "rand" else self.function())


class RarelyGlobal(Cue):
    def show(self):
        return super().show() + (random.random() if self.steps >= 30 else 0)


class GlobalWhenMade(Cue):
    def __init__(self):
        super().__init__(offset=np.random.rand())


class TwoDials(Cue):
    """Both parts of the action must name the side. The second may not be 2."""

    action_space = spaces.MultiDiscrete([2, 3])

    def pay(self, action):
        return float(action[0] == action[1] == self.side)

    def action_masks(self):
        return [True, True, True, True, False]


class TwoSwitches(TwoDials):
    """The second must stay off."""

    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Discrete(2)])

    def pay(self, action):
        assert action[1] == 0
        return float(action[0] == self.side)

    def action_masks(self):
        return [True, True, True, False]


class Shaped(gym.Env):
    """Keeps its arguments."""

    observation_space, action_space = Cue.observation_space, Cue.action_space

    def __init__(self, goal=(0, 0), walls: list[tuple[int, int]] | None = None, sizes=None, shape=None):
        self.goal, self.walls, self.sizes = goal, walls, sizes
        self.frames = np.zeros((2,) + (shape or ()))


class NoSeed(Cue):
    def reset(self):
        return np.zeros(1)


class NoInfo(Cue):
    def reset(self, **options):
        return super().reset(**options)[0]


class FourValues(Cue):
    def step(self, action):
        return self.show(), 0.0, False, {}


class RunningMean(gym.ObservationWrapper):
    mean = 0.0

    def observation(self, observation):
        self.mean += 0.1 * (observation - self.mean)
        return observation - self.mean


class OwnNoise(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.noise = np.random.default_rng(0)

    def observation(self, observation):
        return observation + self.noise.random()


def misbehave(how):
    if how == "exit":
        sys.exit(0)
    if how == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "hang":
        time.sleep(600)
    raise RuntimeError("the simulator broke")


def source(name, wrappers=(), kwargs=None, **settings):
    id = name if "-v" in name else f"{__name__}:habits/{name}-v0"
    return probe(EnvSettings(id=id, kwargs=kwargs or {}, **{"workers": 0} | settings), wrappers)


def play(envs, slots, steps, action=0):
    """For each slot, all that its steps and resets gave."""
    seen = {slot: [] for slot in slots}
    for _ in range(steps):
        for slot, (features, reward, ending) in or_raise(envs.step(dict.fromkeys(slots, action))).items():
            seen[slot].append((features.tolist(), reward, ending))
            if ending:
                seen[slot].append(or_raise(envs.reset({slot: None}))[slot].tolist())
    return seen


for env in [value for value in list(globals().values()) if isinstance(value, type) and issubclass(value, gym.Env)]:
    if not issubclass(env, gym.Wrapper):
        gym.register(f"habits/{env.__name__}-v0", f"{__name__}:{env.__name__}", max_episode_steps=20)
