defaults: [default, _self_]

id: [mujoco/halfcheetah/medium-v0, mujoco/halfcheetah/expert-v0]
