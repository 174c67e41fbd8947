# The Q function that command=evaluate fits to a dataset.
algo:
  name: fqe
  lr: 1.0e-3
  lr_decay: 0.95
  batch_size: 256
  optimiser: adam
  optimiser_eps: 1.0e-8
  max_grad_norm: null
  n_step: 1  # the later actions of a longer window are not the evaluated policy's
  reward_clip: null
  reward_shift: 0.0
  target_every: 1
  tau: 0.03
network:
  _target_: rl_runner.networks.standard.Network
  hidden: [128, 128]
  layer_norm: true  # it keeps values from growing without bound away from the data
