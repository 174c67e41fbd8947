# @package _global_
label: push down only
algo: {alpha: 0.2, penalty: push_down}
