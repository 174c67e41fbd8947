# @package _global_
label: quantiles
algo: {quantiles: 16}
