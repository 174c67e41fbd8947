defaults: [default, _self_]

id: [mujoco/hopper/medium-v0, mujoco/hopper/expert-v0]
