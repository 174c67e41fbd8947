# @package _global_
label: layer norm
network: {layer_norm: true}
