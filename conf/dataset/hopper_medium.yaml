defaults: [default, _self_]

id: mujoco/hopper/medium-v0
