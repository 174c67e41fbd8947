"""CQL takes its form from the action space."""

from typing import Any

from rl_runner.algos.actor_critic import ActorCritic
from rl_runner.algos.base import Algorithm, Problem
from rl_runner.algos.q_learning import QLearning


def cql(problem: Problem, **settings: Any) -> Algorithm:
    return (QLearning if problem.discrete else ActorCritic)(problem=problem, **settings)
