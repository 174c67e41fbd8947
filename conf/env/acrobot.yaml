defaults: [default, _self_]

id: Acrobot-v1
recipe:
  algo: {lr: 1.0e-3, lr_decay: 0.98, n_step: 3, target_every: 100, epsilon_end: 0.05, epsilon_fraction: 0.12}
  network: {hidden: [128, 128]}
  train: {steps: 100000, every: 4}
