# @package _global_
label: no replay
replay: {enabled: false}
