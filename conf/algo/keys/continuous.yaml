# @package algo
actor_lr: auto  # the actor's learning rate
temperature: auto  # the entropy weight at first
temperature_lr: auto  # 0 keeps it fixed
entropy_backup: auto  # count the entropy in the critics' target
max_q_backup: auto  # bootstrap from the best of `samples` next actions
samples: auto  # actions drawn from each proposal, for that and for CQL's gap
bc_warmup: auto  # updates in which the actor clones the data; null is none
recipe:
  continuous:
    algo: {actor_lr: 1.0e-3, temperature: 0.3, temperature_lr: 1.0e-3, max_q_backup: false, samples: 4, bc_warmup: null}
  continuous online:
    algo: {entropy_backup: true}
  continuous offline:
    algo: {entropy_backup: false, actor_lr: 3.0e-4}  # a faster actor outruns the penalty
