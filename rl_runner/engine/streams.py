"""Random numbers as a pure function of a seed, a purpose and a position.

No generator is carried along, so a member's numbers don't depend on its neighbours, and a counter is all
that a checkpoint needs.
"""

import math
import random
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

BLOCK_NUMBERS = 2**17  # drawn at once for each member
BLOCK_STEPS = 1024


def generator(seed: int, purpose: str, *position: int) -> np.random.Generator:
    key = (zlib.crc32(purpose.encode()), *position)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def derived_seed(seed: int, purpose: str, *position: int) -> int:
    return int(generator(seed, purpose, *position).integers(2**31))


@contextmanager
def seeded_torch(seed: int, purpose: str) -> Iterator[None]:
    """For code that draws from torch's global generator, as a module's constructor does."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derived_seed(seed, purpose))
        yield


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """For envs and policies that draw from Python's or NumPy's global generator."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class Draw(NamedTuple):
    """What one member needs at one step. Uniform is on [0, 1), integer on [0, 2^62)."""

    kind: Literal["uniform", "normal", "integer"]
    shape: tuple[int, ...]


class Noise:
    """The draws of a block of steps, on the device. A program reads one step's with `at`."""

    def __init__(self, draws: Mapping[str, Draw], seeds: Sequence[int], purpose: str, device: torch.device):
        self.draws, self.seeds, self.purpose = draws, seeds, purpose
        per_step = sum(math.prod(draw.shape) for draw in draws.values())
        self.length = min(BLOCK_STEPS, max(1, BLOCK_NUMBERS // max(1, per_step)))
        self._host = {
            name: np.zeros((len(seeds), self.length, *shape), np.int64 if kind == "integer" else np.float32)
            for name, (kind, shape) in draws.items()
        }
        self.blocks = {name: torch.from_numpy(array).to(device) for name, array in self._host.items()}
        self._block = -1

    def prepare(self, step: int) -> None:
        """Make the blocks cover `step`."""
        if step // self.length == self._block:
            return
        self._block = step // self.length
        for member, seed in enumerate(self.seeds):
            stream = generator(seed, self.purpose, self._block)
            for name, draw in self.draws.items():
                out = self._host[name][member]
                if draw.kind == "integer":
                    out[:] = stream.integers(2**62, size=out.shape)
                elif draw.kind == "normal":
                    stream.standard_normal(dtype=np.float32, out=out)
                else:
                    stream.random(dtype=np.float32, out=out)
        for name, block in self.blocks.items():
            block.copy_(torch.from_numpy(self._host[name]))  # on the CPU these are the same memory

    def at(self, blocks: Mapping[str, Tensor], step: Tensor) -> dict[str, Tensor]:
        """One member's draws at `step`."""
        row = (step % self.length)[None]
        return {name: block[row][0] for name, block in blocks.items()}
