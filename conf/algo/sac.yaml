defaults: [keys/common, keys/target, keys/continuous, _self_]

_target_: rl_runner.algos.actor_critic.ActorCritic
name: sac  # shown in logs and reports
entropy_backup: true  # offline too, unlike CQL
