# @package _global_
# The CQL paper's Table 1, on Minari's public datasets, with CORL's recipe. It needs a GPU and a network.
defaults:
  - override /algo: cql  # so that the command line can set its keys

network: {hidden: [256, 256, 256]}
train: {steps: 1000000}
eval: {episodes: 10}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algo: bc,sac,cql
      dataset: hopper_medium,hopper_medium_expert,halfcheetah_medium,halfcheetah_medium_expert,walker2d_medium,walker2d_medium_expert
      algo.actor_lr: 3e-5  # here, because bc has no such key
      seed: range(3)
