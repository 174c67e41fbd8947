defaults: [default, _self_]

id: Pendulum-v1
recipe:
  algo: {lr: 1.0e-3, actor_lr: 1.0e-3, temperature_lr: 1.0e-3, gamma: 0.98, batch_size: 128, tau: 0.01}
  network: {hidden: [64, 64]}
  train: {steps: 20000, warmup: 1000}
