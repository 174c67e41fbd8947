# Dense layers alone, even for images.
defaults: [default, _self_]

convolutions: []
