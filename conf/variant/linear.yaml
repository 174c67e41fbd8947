# @package _global_
label: linear
network: {hidden: []}
