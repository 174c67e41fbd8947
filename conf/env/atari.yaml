defaults: [default, _self_]

id: ALE/Pong-v5
recipe:
  algo: {loss: huber, lr: 1.0e-4, lr_decay: 0.0, batch_size: 32, n_step: 3, optimiser_eps: 1.5e-4, reward_clip: [-1, 1], target_every: 500, epsilon_end: 0.01, epsilon_fraction: 0.1}
  train: {steps: 10000000, warmup: 20000, every: 4}
  replay: {size: 1000000}
  eval: {epsilon: 0.01, max_steps: 27000}
