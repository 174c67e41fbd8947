# @package algo
double: auto  # the online network picks the next action, and the target network values it
fixed_target: auto  # false: bootstrap from the online network
loss: auto  # huber or squared, for a scalar head
quantiles: auto  # above 1: QR-DQN
epsilon_start: auto  # the chance of a random action at first,
epsilon_end: auto  # and at last,
epsilon_fraction: auto  # reached after this share of the env steps
recipe:
  discrete:
    # Huber plays down rare terminations, and let CartPole's values run to 800.
    algo: {double: true, fixed_target: true, loss: squared, quantiles: 1, epsilon_end: 0.02, epsilon_fraction: 0.2}
  discrete online:
    algo: {epsilon_start: 1.0}
  discrete online tabular:  # nothing generalises between states, so each must be visited
    algo: {epsilon_fraction: 0.5}
  discrete online small_image:
    algo: {epsilon_fraction: 0.1, epsilon_end: 0.05}
  discrete online large_image:
    algo: {epsilon_fraction: 0.1, epsilon_end: 0.01}
  discrete offline:  # for fine-tuning
    algo: {epsilon_start: 0.1}
