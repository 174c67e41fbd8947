# @package _global_
label: dueling
network: {dueling: true}
