# @package _global_
label: clipped
env: {id: rl_runner/Prizes-v0}
train: {steps: 5000}
algo: {gamma: 0.5, reward_clip: [-1, 1]}
