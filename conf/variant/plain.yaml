# @package _global_
label: plain
