defaults: [dqn, _self_]

name: ddqn  # shown in logs and reports
double: true  # the online network picks the next action
