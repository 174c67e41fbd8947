# @package _global_
label: 3-step
algo: {n_step: 3}
