# @package _global_
label: rewards x1000
env:
  wrappers: [{_target_: rl_runner.envs.toy.ScaleReward, factor: 1000}]
