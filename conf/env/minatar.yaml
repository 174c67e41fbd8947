defaults: [default, _self_]

id: MinAtar/Breakout-v1
recipe:
  algo: {lr: 5.0e-4, lr_decay: 0.9, batch_size: 64, n_step: 3, target_every: 250, epsilon_end: 0.05, epsilon_fraction: 0.1}
  train: {steps: 500000, warmup: 5000, every: 4}
  replay: {size: 100000}
