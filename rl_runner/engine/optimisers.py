"""Optimisers as pure functions, because `torch.optim` takes no learning rate per member."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

Params = dict[str, Tensor]
Moments = dict[str, tuple[Tensor, ...]]
Rule = Callable[..., tuple[Tensor, tuple[Tensor, ...]]]
OptimiserName = Literal["adam", "rmsprop", "sgd"]


def adam(grad: Tensor, mean: Tensor, square: Tensor, *, step: Tensor, eps: float) -> tuple[Tensor, tuple]:
    mean = 0.9 * mean + 0.1 * grad
    square = 0.999 * square + 0.001 * grad * grad
    # Both bias corrections are folded into scalars, which leaves one division for each weight.
    mean_bias, root_square_bias = 1 - 0.9**step, (1 - 0.999**step).sqrt()
    return root_square_bias / mean_bias * mean / (square.sqrt() + eps * root_square_bias), (mean, square)


def rmsprop(grad: Tensor, mean: Tensor, square: Tensor, *, step: Tensor, eps: float) -> tuple[Tensor, tuple]:
    """Centred, with decay 0.95, as in the Nature DQN."""
    mean = 0.95 * mean + 0.05 * grad
    square = 0.95 * square + 0.05 * grad * grad
    variance = (square - mean * mean).clamp(min=0)  # rounding can take it below zero
    return grad / (variance.sqrt() + eps), (mean, square)


def sgd(grad: Tensor, *, step: Tensor, eps: float) -> tuple[Tensor, tuple]:
    return grad, ()


RULES: dict[str, Rule] = {"adam": adam, "rmsprop": rmsprop, "sgd": sgd}


@dataclass(frozen=True)
class Optimiser:
    name: OptimiserName = "adam"
    eps: float = 1e-8

    def initial_moments(self, params: Params) -> Moments:
        count = 0 if self.name == "sgd" else 2
        return {key: tuple(torch.zeros_like(param) for _ in range(count)) for key, param in params.items()}

    def step(self, params: Params, grads: Params, moments: Moments, lr: Tensor, step: Tensor) -> tuple[Params, Moments]:
        """`step` counts from 1."""
        stepped, new_moments = {}, {}
        for key, param in params.items():
            direction, new_moments[key] = RULES[self.name](grads[key], *moments[key], step=step, eps=self.eps)
            stepped[key] = param - lr * direction
        return stepped, new_moments


def clip_norm(grads: Params, max_norm: Tensor) -> Params:
    norm = torch.stack([grad.square().sum() for grad in grads.values()]).sum().sqrt()
    scale = (max_norm / (norm + 1e-6)).clamp(max=1)
    return {key: scale * grad for key, grad in grads.items()}
