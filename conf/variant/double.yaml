# @package _global_
label: double
algo: {double: true}
