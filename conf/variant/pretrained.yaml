# @package _global_
label: pre-trained
defaults:
  - override /algo: cql
  - override /dataset: cartpole_noisy
train: {steps: 6000}
finetune: {steps: 20000}
