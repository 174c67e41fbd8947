# @package _global_
# The CQL paper's Table 1, with today's baselines, on data from our own SAC. Every algorithm has its defaults.
defaults:
  - override /algo: cql  # so that the command line can set its keys

eval: {episodes: 50, every: 0}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      algo: bc,sac,cql,iql,td3_bc,rebrac
      dataset: hopper_sac_medium,hopper_sac_medium_replay,halfcheetah_sac_medium,halfcheetah_sac_medium_replay,walker2d_sac_medium,walker2d_sac_medium_replay
      seed: range(3)
