# @package _global_
# Offline CQL with no download: the dataset is made on first use.
defaults:
  - override /algo: cql
  - override /dataset: cartpole_noisy
