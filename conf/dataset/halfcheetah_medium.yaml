defaults: [default, _self_]

id: mujoco/halfcheetah/medium-v0
