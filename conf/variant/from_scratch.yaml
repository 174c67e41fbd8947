# @package _global_
label: from scratch
defaults:
  - override /algo: ddqn
train: {steps: 20000}
