# @package _global_
# On narrow data, offline SAC trusts the values of actions that it never saw. CQL holds them down.
defaults:
  - override /algo: cql  # so that the command line can set its keys
  - override /dataset: pendulum_narrow

# The papers' plain algorithms, with alpha in the env's own reward units.
algo: {gamma: 0.95, batch_size: 128, actor_lr: 1.0e-3, lr_decay: 0.0, n_step: 1, reward_scale: 1.0, temperature: 1.0,
  gradient_samples: null}
network: {hidden: [64, 64], layer_norm: false}
train: {steps: 10000}
report: {x: algo.alpha}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algo: sac,cql
      algo.alpha: 0.03,0.3,3
      seed: range(10)
