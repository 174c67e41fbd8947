defaults: [default, _self_]

id: mujoco/walker2d/medium-v0
