# @package _global_
label: rewards x1000, clipped
env:
  wrappers: [{_target_: rl_runner.envs.toy.ScaleReward, factor: 1000}]
algo: {reward_clip: [-1, 1]}
