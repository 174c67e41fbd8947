defaults: [default, _self_]

id: CartPole-v1
recipe:
  algo: {lr: 2.0e-3, lr_decay: 0.98, batch_size: 128, gamma: 0.997, n_step: 5, target_every: 100, epsilon_end: 0.05, epsilon_fraction: 0.2}
  network: {hidden: [64, 64], layer_norm: true}
  train: {steps: 50000, warmup: 1000, every: 2}
