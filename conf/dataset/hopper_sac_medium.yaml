defaults: [default, _self_]

id: rl-runner/hopper/medium-v0
make:  # a SAC policy that is stopped part-way, as for D4RL's medium data; needs the mujoco extra
  train: [algo=sac, env.id=Hopper-v5, algo.lr_decay=0, train.steps=70000, eval.episodes=0, engine.threads=1]
  collect: [collect.noise=0.1, collect.steps=400000]
