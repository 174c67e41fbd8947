"""Losses for each sample: tensors in, tensors out."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

Penalty = Literal["entropy", "rho", "push_down", "down_up"]


def pick(values: Tensor, action: Tensor) -> Tensor:
    """The rows of [batch, actions, quantiles] at `action`. A mask fuses better than a gather's gradient."""
    chosen = action[:, None] == torch.arange(values.shape[1], device=values.device)
    return torch.where(chosen[..., None], values, 0).sum(1)


def squared(error: Tensor) -> Tensor:
    return 0.5 * error.square()


def huber(error: Tensor) -> Tensor:
    within = error.detach().clamp(-1, 1)  # the slope
    return within * (error - 0.5 * within)


def quantile_huber(quantiles: Tensor, targets: Tensor) -> Tensor:
    """QR-DQN's loss: summed over the predicted quantiles, averaged over the target's."""
    count = quantiles.shape[-1]
    levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
    error = targets[:, None, :] - quantiles[:, :, None]
    asymmetry = torch.where(error < 0, 1 - levels[:, None], levels[:, None])
    return (asymmetry * huber(error)).mean(2).sum(1)


def conservative_gap(penalty: Penalty, values: Tensor, data_value: Tensor, log_weights: Tensor) -> Tensor:
    """CQL's gap, from the values [..., candidates] of all actions or of sampled ones.

    For `entropy`, `log_weights` turns the sum over candidates into one over all actions. For the others
    it is the policy's log-probability of each candidate, up to a constant: rho's for `rho`, else mu's.
    """
    if penalty == "entropy":
        return (values + log_weights).logsumexp(-1) - data_value
    mu = F.softmax(log_weights + values if penalty == "rho" else log_weights, dim=-1).detach()
    pushed_down = (mu * values).sum(-1)
    return pushed_down if penalty == "push_down" else pushed_down - data_value


def importance_log_weights(log_densities: Tensor) -> Tensor:
    """Weights under which a logsumexp over [..., samples] estimates the log of the integral of exp Q."""
    return -log_densities - math.log(log_densities.shape[-1])
