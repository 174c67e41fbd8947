defaults: [default, _self_]

id: rl-runner/pendulum/narrow-v0
make:  # fifty episodes of one trained policy, with little noise
  train: [algo=sac, env=pendulum, eval.episodes=0]
  collect: [collect.noise=0.05, collect.steps=10000]
