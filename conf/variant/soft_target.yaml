# @package _global_
label: soft target
algo: {target_every: 1, tau: 0.01}
