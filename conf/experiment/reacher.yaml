# @package _global_
# The mujoco experiment's comparison, on a task that two cores finish in minutes.
defaults:
  - override /algo: cql  # so that the command line can set its keys
  - override /dataset: reacher_medium

algo: {gamma: 0.95, batch_size: 128, lr_decay: 0.9}
network: {hidden: [64, 64]}
train: {steps: 10000}
eval: {episodes: 50, every: 2000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algo: bc,sac,cql
      algo.alpha: 1  # these two are here, because not every algorithm has them
      algo.actor_lr: 1e-3
      seed: range(10)
