# Double DQN or SAC, as the action space asks, plus the penalty. The other form's keys must stay at auto.
defaults: [keys/common, keys/target, keys/discrete, keys/continuous, _self_]

_target_: rl_runner.algos.conservative.cql
name: cql  # shown in logs and reports
alpha: auto  # the loss is alpha * gap + TD loss, as in the paper
penalty: entropy  # CQL(H); or rho, down_up, push_down
gradient_samples: auto  # continuous: candidates, drawn by their weights, that carry the gap's gradient; null is all
lagrange_threshold: auto  # continuous: learn alpha so that the gap stays near this; null keeps it fixed
lagrange_lr: auto  # continuous: the learning rate of log alpha
recipe:
  discrete:
    algo: {alpha: time_limit}  # the limit over 250, held between 0.2 and 1
  continuous:
    # alpha is the square of the action's dimensions over 12, held between 0.25 and 3
    algo: {alpha: dimensions, gradient_samples: 1, lagrange_threshold: null, lagrange_lr: 3.0e-4}
