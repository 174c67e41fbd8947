# @package _global_
label: no layer norm
network: {layer_norm: false}
