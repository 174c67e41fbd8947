# @package _global_
# One-step DQN with the LunarLander preset, which has layer norm, and the same with one switch flipped at a time.
defaults:
  - override /env: lunarlander

algo: {n_step: 1}
train: {steps: 100000}
eval: {episodes: 10, every: 20000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: plain,double,n_step,dueling,prioritised,quantiles,soft_target,no_layer_norm
      seed: range(5)
