defaults: [default, _self_]

id: rl-runner/walker2d/medium-v0
make:  # a SAC policy that is stopped part-way, as for D4RL's medium data; needs the mujoco extra
  train: [algo=sac, env.id=Walker2d-v5, algo.lr_decay=0, train.steps=80000, eval.episodes=0, engine.threads=1]
  collect: [collect.noise=0.1, collect.steps=400000]
