# Linear function approximation; tabular, for a Discrete observation.
defaults: [default, _self_]

hidden: []
convolutions: []
