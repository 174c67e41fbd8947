# @package _global_
label: no penalty
algo: {alpha: 0.0}
