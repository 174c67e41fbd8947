"""A SAC actor from an NPZ file, as a callable for `command=collect collect.policy=npz_actor.act`.

ACTOR names the file: two ReLU layers (w0, b0, w1, b1) and two heads (w_mean, b_mean, w_log_std, b_log_std).
"""

import os

import numpy as np

layers = dict(np.load(os.environ["ACTOR"]))


def act(observation: np.ndarray) -> np.ndarray:
    hidden = observation.astype(np.float32)
    for name in "01":
        hidden = np.maximum(layers[f"w{name}"] @ hidden + layers[f"b{name}"], 0)
    mean = layers["w_mean"] @ hidden + layers["b_mean"]
    log_std = np.clip(layers["w_log_std"] @ hidden + layers["b_log_std"], -20, 2)
    return np.tanh(mean + np.exp(log_std) * np.random.standard_normal(len(mean))).astype(np.float32)
