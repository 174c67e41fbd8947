"""Train d3rlpy's continuous CQL on arrays, and save its policy: learn_d3rlpy ARRAYS OUT SEED UPDATES SETTINGS"""

import json
import sys

import d3rlpy
import numpy as np
import torch
from d3rlpy.algos import CQLConfig
from d3rlpy.models import VectorEncoderFactory


def main(arrays: str, out: str, seed: int, updates: int, settings: dict) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    d3rlpy.seed(seed)
    dataset, encoder = d3rlpy.dataset.MDPDataset(**np.load(arrays)), VectorEncoderFactory(settings["network.hidden"])
    algo = CQLConfig(
        critic_learning_rate=settings["algo.lr"],
        actor_learning_rate=settings["algo.actor_lr"],
        temp_learning_rate=settings["algo.temperature_lr"],
        alpha_learning_rate=0.0,  # no Lagrange multiplier
        actor_encoder_factory=encoder,
        critic_encoder_factory=encoder,
        conservative_weight=2 * settings["algo.alpha"],  # its squared error has no half
        n_action_samples=settings["algo.samples"],
    ).create()
    algo.build_with_dataset(dataset)
    for _ in range(updates):
        algo.update(dataset.sample_transition_batch(algo.batch_size))
    algo.save_policy(out)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), json.loads(sys.argv[5]))
