defaults: [default, _self_]

id: MinAtar/Breakout-v1
recipe:  # these games step fast, so fresh steps are cheaper than more updates
  train: {steps: 2000000, warmup: 5000, envs: 16, every: 16}
