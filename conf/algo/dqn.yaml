defaults: [keys/common, keys/target, keys/discrete, _self_]

_target_: rl_runner.algos.q_learning.QLearning
name: dqn  # shown in logs and reports
double: false  # the target network both picks and values the next action
