defaults: [default, _self_]

id: rl-runner/cartpole/noisy-v0
make:  # a briefly trained DQN that acts at random half of the time
  train: [env=cartpole, train.steps=12000, eval.episodes=0]
  collect: [collect.noise=0.5, collect.steps=30000]
