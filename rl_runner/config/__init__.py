"""From a composed Hydra config to validated settings and built components."""
