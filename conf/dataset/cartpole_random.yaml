defaults: [default, _self_]

id: rl-runner/cartpole/random-v0
make:
  collect: [env=cartpole, collect.steps=20000]
