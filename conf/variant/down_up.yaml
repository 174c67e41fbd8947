# @package _global_
label: push down and up
algo: {alpha: 0.2, penalty: down_up}
