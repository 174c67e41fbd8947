"""TorchRL's CQL losses in the leanest loop around them: one backward pass and one fused Adam."""

import numpy as np
import torch
from tensordict import TensorDict
from tensordict.nn import CudaGraphModule, NormalParamExtractor, TensorDictModule
from torch import Tensor, nn
from torchrl.data import Categorical
from torchrl.modules import MLP, ProbabilisticActor, QValueActor, TanhNormal, ValueOperator
from torchrl.objectives import CQLLoss, DiscreteCQLLoss, HardUpdate, SoftUpdate

from benchmarks.peers.job import Job
from benchmarks.peers.timing import configure_torch, time_updates
from benchmarks.workloads import ACTOR_LEARNING_RATE, ALPHA, GAMMA, SAMPLES, SETTLING_UPDATES


def load_transitions(job: Job) -> TensorDict:
    with np.load(job.arrays) as file:
        arrays = {name: torch.from_numpy(array) for name, array in file.items()}
    ended = arrays["terminals"][:, None]
    after = {"observation": arrays["next_observations"], "reward": arrays["rewards"][:, None]}
    after |= {"done": ended, "terminated": ended}
    fields = {"observation": arrays["observations"], "action": arrays["actions"], "next": after}
    return TensorDict(fields, len(ended), device=job.device)


def network(job: Job, inputs: int, outputs: int) -> MLP:
    return MLP(inputs, outputs, num_cells=job.workload.hidden, activation_class=nn.ReLU, device=job.device)


class Discrete:
    """Its target is plain DQN's, so it does one forward pass fewer than d3rlpy and we do."""

    def __init__(self, job: Job) -> None:
        workload = job.workload
        q = QValueActor(network(job, workload.observations, workload.actions), spec=Categorical(workload.actions))
        self.loss = DiscreteCQLLoss(q, loss_function="smooth_l1", action_space="categorical")
        self.target = HardUpdate(self.loss, value_network_update_interval=workload.target_every)
        self.groups = [{"params": list(self.loss.parameters()), "lr": job.lr}]

    def total(self, batch: TensorDict) -> Tensor:
        losses = self.loss(batch)
        return 2 * losses["loss_qvalue"] + ALPHA * losses["loss_cql"]  # it halves the Huber loss


class Continuous:
    def __init__(self, job: Job) -> None:
        observations, actions = job.workload.observations, job.workload.actions
        gaussian = nn.Sequential(network(job, observations, 2 * actions), NormalParamExtractor())
        bound = torch.ones(actions, device=job.device)  # on the device, or a CUDA graph would have to copy it
        actor = ProbabilisticActor(
            TensorDictModule(gaussian, ["observation"], ["loc", "scale"]),
            in_keys=["loc", "scale"],
            distribution_class=TanhNormal,
            distribution_kwargs={"low": -bound, "high": bound, "safe_tanh": False},
        )
        critic = ValueOperator(network(job, observations + actions, 1), in_keys=["observation", "action"])
        self.loss = loss = CQLLoss(
            actor,
            critic,
            loss_function="l2",
            target_entropy=-actions,
            min_q_weight=2 * ALPHA,  # its squared error has no half
            num_random=SAMPLES,
        )
        self.target = SoftUpdate(loss, tau=job.workload.tau)
        self.groups = [
            {"params": list(loss.qvalue_network_params.parameters()), "lr": job.lr},
            {"params": [*loss.actor_network_params.parameters(), loss.log_alpha], "lr": ACTOR_LEARNING_RATE},
        ]

    def total(self, batch: TensorDict) -> Tensor:
        """Term by term, because `forward` also computes a cloning loss that is not used."""
        td, _ = self.loss.q_loss(batch)
        gap, _ = self.loss.cql_loss(batch)
        actor, sampled = self.loss.actor_loss(batch)
        temperature, _ = self.loss.alpha_loss(sampled)
        return td + gap + actor + temperature


def main(job: Job) -> None:
    configure_torch(job)
    data, on_gpu = load_transitions(job), job.device == "cuda"
    cql = Continuous(job) if job.workload.continuous else Discrete(job)
    cql.loss.make_value_estimator(gamma=GAMMA)
    optimiser = torch.optim.Adam(cql.groups, fused=True, capturable=on_gpu)
    total = torch.compile(cql.total) if on_gpu else cql.total

    def descend() -> None:
        # Indexing on the device is faster than its replay buffer, and a CUDA graph can hold it.
        batch = data[torch.randint(len(data), (job.workload.batch_size,), device=job.device)]
        optimiser.zero_grad()
        total(batch).backward()
        optimiser.step()

    step = CudaGraphModule(descend, warmup=SETTLING_UPDATES // 2) if on_gpu else descend

    def update() -> None:
        step()
        cql.target.step()  # outside the graph: a periodic copy counts in Python

    time_updates(job, "torchrl", update)


if __name__ == "__main__":
    main(Job.from_argument())
