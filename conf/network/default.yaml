_target_: rl_runner.networks.standard.Network
hidden: auto  # widths of the dense layers; [] is linear
convolutions: auto  # [filters, kernel, stride] for each layer; auto follows the image's size
activation: relu  # or tanh, silu, elu
layer_norm: auto  # before each dense layer's activation
dueling: false  # discrete actions: Q = V + A - mean A
action_input: false  # discrete actions: map (state, action) to one value, not a state to a value an action
