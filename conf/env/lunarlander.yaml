defaults: [default, _self_]

id: LunarLander-v3
recipe:
  algo: {lr: 1.0e-3, lr_decay: 0.95, gamma: 0.995, n_step: 3, target_every: 100, epsilon_end: 0.05, epsilon_fraction: 0.15}
  network: {hidden: [128, 128], layer_norm: true}
  train: {steps: 200000, every: 4}
