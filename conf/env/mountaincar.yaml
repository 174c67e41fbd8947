defaults: [default, _self_]

id: MountainCar-v0
recipe:
  algo: {lr: 2.0e-3, lr_decay: 0.98, gamma: 0.99, n_step: 5, target_every: 300, epsilon_end: 0.02, epsilon_fraction: 0.2}
  network: {hidden: [128, 128], layer_norm: true}
  train: {steps: 150000, every: 4}
