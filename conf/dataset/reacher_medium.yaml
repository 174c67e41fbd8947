defaults: [default, _self_]

id: rl-runner/reacher/medium-v0
make:  # a SAC policy that is stopped early, as for D4RL's medium data; needs the mujoco extra
  train: [algo=sac, env.id=Reacher-v5, "network.hidden=[64,64]", algo.batch_size=128, train.steps=5000, eval.episodes=0]
  collect: [collect.noise=0.1, collect.steps=20000]
