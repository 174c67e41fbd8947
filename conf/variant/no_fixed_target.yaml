# @package _global_
label: no fixed target
algo: {fixed_target: false}
