"""Fitted Q evaluation of a policy that is known only by its actions."""

from functools import cached_property

import torch
from torch import Tensor

from rl_runner.algos.base import Tensors, Weights
from rl_runner.algos.fitted_q import FittedQ
from rl_runner.networks.functional import Functional, Params

ADVANTAGE_SCALE = 0.1  # of a reward against a return, roughly


class TrainedPolicyQ(FittedQ):
    """The policy's action follows the network's inputs in the features, so policies of any kind share a batch.

    Targets are held within hyper["lowest"] and hyper["highest"], the sums that the data's rewards allow: without
    that, the value of an action that the data never takes has no floor.
    """

    def act(self, weights: Weights, features: Tensor) -> Tensor:
        action = features[:, self.problem.inputs :]
        return action[:, 0].long() if self.problem.discrete else action

    def choices(self, weights: Weights, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.act(weights, features)[None], torch.ones_like(features[:, :1])

    def q(self, params: Params, features: Tensor, actions: Tensor) -> Tensor:
        """For continuous actions, Q(s, a) = V(s) + u(s) (a - pi(s)) + w(s) (a^2 - pi(s)^2).

        One action changes a return so little that a network of the pair would blur it, and blur adds up over a horizon.
        """
        inputs, own = features[:, : self.problem.inputs], self.act({}, features)
        if self.problem.discrete:
            return super().q(params, inputs, actions)
        outputs = self.q_network(params, inputs)  # [batch, 1 + 2 A]
        differences = torch.cat([actions - own, actions.square() - own.square()], dim=-1)  # [choices, batch, 2 A]
        return outputs[:, 0] + ADVANTAGE_SCALE * (differences * outputs[:, 1:]).sum(-1)

    @cached_property
    def q_network(self) -> Functional:
        if self.problem.discrete:
            return super().q_network
        return Functional(lambda: self.network.make(self.problem.inputs, 1 + 2 * self.problem.actions))

    def bounded(self, y: Tensor, hyper: Tensors) -> Tensor:
        return y.clamp(hyper["lowest"], hyper["highest"])
