# @package _global_
# On narrow data, offline SAC trusts the values of actions that it never saw. CQL holds them down.
defaults:
  - override /algo: cql  # so that the command line can set its keys
  - override /dataset: pendulum_narrow

algo: {gamma: 0.95, lr: 1.0e-3, actor_lr: 1.0e-3, temperature_lr: 1.0e-3, batch_size: 128, tau: 0.02, samples: 4}
network: {hidden: [64, 64]}
train: {steps: 10000}
report: {x: algo.alpha}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algo: sac,cql
      algo.alpha: 0.03,0.3,3
      seed: range(10)
