# @package _global_
# The mujoco experiment's comparison, on a task that two cores finish in minutes.
defaults:
  - override /algo: cql  # so that the command line can set its keys
  - override /dataset: reacher_medium

algo: {gamma: 0.95, lr: 1.0e-3, batch_size: 128}
network: {hidden: [64, 64]}
train: {steps: 10000}
eval: {episodes: 50, every: 2000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:  # with the keys that bc lacks
      algo: bc,sac,cql
      algo.actor_lr: 1e-3
      algo.temperature_lr: 1e-3
      algo.tau: 0.02
      algo.samples: 4
      algo.alpha: 0.3
      seed: range(10)
