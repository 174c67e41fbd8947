defaults: [keys/common, _self_]

_target_: rl_runner.algos.cloning.Cloning
name: bc  # shown in logs and reports
lr: 1.0e-3  # supervised learning takes a higher rate than the offline recipes give
