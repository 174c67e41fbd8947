# @package _global_
# What replay, the fixed target, depth and reward clipping each do for DQN.
defaults:
  - override /env: cartpole

eval: {episodes: 10}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      variant: plain,no_replay,no_fixed_target,linear,large_rewards,large_rewards_clipped,prizes,prizes_clipped
      seed: range(10)
