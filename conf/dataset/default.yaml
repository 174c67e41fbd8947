id: null  # a Minari id, a dataset's folder, or a list to mix; set, it makes training offline
fraction: 1.0  # of each dataset's episodes; the same ones for every seed
standardize: true  # scale features, other than pixels, by the data's mean and deviation
make: null  # {train: [overrides], collect: [overrides]}: how to make the dataset if it is absent
