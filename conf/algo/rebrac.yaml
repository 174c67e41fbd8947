# TD3+BC's update, with a penalty in the critics' target too.
# The two weights are the most cautious of the published ones, Walker2d medium's.
defaults: [td3_bc, _self_]

name: rebrac  # shown in logs and reports
actor_q: min  # the actor climbs the smaller critic
q_weight: 1.0  # of Q / mean |Q| in the actor's loss
actor_bc: 0.05  # the paper's beta 1
critic_bc: 0.1  # the paper's beta 2
bc_distance: sum  # over the action's dimensions
