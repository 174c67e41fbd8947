# @package _global_
label: unclipped
env: {id: rl_runner/Prizes-v0}
train: {steps: 5000}
algo: {gamma: 0.5}
