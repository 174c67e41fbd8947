# @package _global_
label: prioritised
replay: {prioritised: true}
