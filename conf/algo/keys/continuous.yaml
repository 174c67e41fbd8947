# @package algo
actor_lr: auto  # the actor's learning rate
temperature: auto  # the entropy weight at first
temperature_lr: auto  # 0 keeps it fixed
entropy_backup: auto  # count the entropy in the critics' target
max_q_backup: auto  # bootstrap from the best of `samples` next actions
samples: auto  # actions drawn from each proposal, for that and for CQL's gap
bc_warmup: auto  # updates in which the actor clones the data; null is none
