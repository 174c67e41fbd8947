"""SBX's DQN and SAC."""

from collections.abc import Sequence

import flax.linen as nn
import jax
from sbx import DQN, SAC
from sbx.dqn import policies

from benchmarks.peers.job import Job
from benchmarks.peers.sb3_api import dqn_arguments, shared_arguments, time_learning


class QNetwork(nn.Module):
    hidden: Sequence[int]
    actions: int

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.hidden:
            x = nn.relu(nn.Dense(width)(x))
        return nn.Dense(self.actions)(x)


def time_dqn(job: Job) -> None:
    # Its own network reads only the first width of `net_arch`, so it can't be 120x84.
    policies.QNetwork = lambda n_actions, **_: QNetwork(tuple(job.workload.hidden), n_actions)
    model = DQN("MlpPolicy", job.workload.env, **dqn_arguments(job))

    def compile_the_rest() -> None:
        """The first updates need not have reached a greedy action or a target copy."""
        model.predict(model.observation_space.sample()[None], deterministic=True)
        jax.block_until_ready(DQN.soft_update(model.tau, model.policy.qf_state))

    time_learning(job, "sbx-rl", model, compile_the_rest)


def time_sac(job: Job) -> None:
    policy = {"net_arch": list(job.workload.hidden)}
    time_learning(job, "sbx-rl", SAC("MlpPolicy", job.workload.env, policy_kwargs=policy, **shared_arguments(job)))


if __name__ == "__main__":
    job = Job.from_argument()
    (time_sac if job.workload.continuous else time_dqn)(job)
