# General values, for continuous actions, of the keys left at auto.
any:
  algo:
    lr: 1.0e-3
    lr_decay: 0.9
    gamma: 0.99
    optimiser: adam
    optimiser_eps: 1.0e-8
    max_grad_norm: null
    reward_clip: null
    reward_scale: rms
    target_every: 1
    tau: 0.02
  network: {hidden: [128, 128], convolutions: [], layer_norm: true}
  train: {every: 2, updates: 1, envs: 1, standardize: true}
  replay: {size: 1000000}
  eval: {epsilon: 0.0}
online:
  algo: {batch_size: 128, n_step: 3}
  train: {steps: 50000, warmup: 1000}
offline:  # warmup is for fine-tuning
  algo: {gamma: time_limit, lr_decay: 0.98, batch_size: 256, n_step: 5}
  train: {steps: 30000, warmup: 250}
