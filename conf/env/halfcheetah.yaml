defaults: [default, _self_]

id: HalfCheetah-v5
recipe:
  train: {steps: 1000000, warmup: 5000}  # the general continuous recipe is SAC's for MuJoCo
