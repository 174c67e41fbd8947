# One value for a state and an action.
defaults: [default, _self_]

action_input: true
