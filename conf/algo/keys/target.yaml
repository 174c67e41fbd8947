# @package algo
target_every: auto  # updates between two moves of the target network
tau: auto  # how far each move goes: 1 is a copy, 0.005 a soft update
