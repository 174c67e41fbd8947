# @package _global_
# Optuna looks for the best mean return over three seeds. It needs the optuna extra.
defaults:
  - override /env: cartpole
  - override /hydra/sweeper: optuna

seeds: 3
train: {steps: 15000}
eval: {every: 0}
hydra:
  mode: MULTIRUN
  sweeper:
    direction: maximize
    n_trials: 16
    n_jobs: 4  # trials that are proposed, and so batched, at once
    sampler: {seed: 0, n_startup_trials: 8}
    params:
      algo.lr: tag(log, interval(1e-4, 1e-1))
      algo.target_every: choice(10, 100, 400)
