"""d3rlpy's CQL, updated directly: `fit` adds only logging to this loop."""

from collections.abc import Iterable

import d3rlpy
import numpy as np
import torch
from d3rlpy.algos import CQLConfig, DiscreteCQLConfig
from d3rlpy.models import VectorEncoderFactory
from d3rlpy.optimizers import AdamFactory

from benchmarks.peers.job import Job
from benchmarks.peers.timing import configure_torch, time_updates
from benchmarks.workloads import ACTOR_LEARNING_RATE, ALPHA, GAMMA, SAMPLES


class FusedAdam(AdamFactory):
    def create_optimizer(self, named_modules: Iterable[tuple[str, torch.nn.Module]], lr: float) -> torch.optim.Adam:
        parameters = super().create_optimizer(named_modules, lr).param_groups[0]["params"]
        return torch.optim.Adam(parameters, lr, fused=True)


def make_config(job: Job) -> CQLConfig | DiscreteCQLConfig:
    workload = job.workload
    encoder = VectorEncoderFactory(workload.hidden)
    shared = {"batch_size": workload.batch_size, "gamma": GAMMA, "compile_graph": job.device == "cuda"}
    if not workload.continuous:
        return DiscreteCQLConfig(
            learning_rate=job.lr,
            encoder_factory=encoder,
            optim_factory=FusedAdam(),
            target_update_interval=workload.target_every,
            alpha=ALPHA,
            **shared,
        )
    return CQLConfig(
        critic_learning_rate=job.lr,
        actor_learning_rate=ACTOR_LEARNING_RATE,
        temp_learning_rate=ACTOR_LEARNING_RATE,
        alpha_learning_rate=0.0,  # no Lagrange multiplier
        actor_encoder_factory=encoder,
        critic_encoder_factory=encoder,
        actor_optim_factory=FusedAdam(),
        critic_optim_factory=FusedAdam(),
        temp_optim_factory=FusedAdam(),
        tau=workload.tau,
        conservative_weight=2 * ALPHA,  # its squared error has no half
        n_action_samples=SAMPLES,
        **shared,
    )


def main(job: Job) -> None:
    configure_torch(job)
    d3rlpy.seed(job.seed)
    with np.load(job.arrays) as arrays:
        names = ("observations", "actions", "rewards", "terminals")
        dataset = d3rlpy.dataset.MDPDataset(*(arrays[name] for name in names))
    algo = make_config(job).create("cuda:0" if job.device == "cuda" else "cpu:0")
    algo.build_with_dataset(dataset)
    time_updates(job, "d3rlpy", lambda: algo.update(dataset.sample_transition_batch(job.workload.batch_size)))


if __name__ == "__main__":
    main(Job.from_argument())
