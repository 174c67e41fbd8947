defaults: [default, _self_]

id: rl-runner/random-mdp/uniform-v0
make:
  collect: [env.id=rl_runner/RandomMDP-v0, collect.steps=100000]
