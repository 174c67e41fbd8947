"""Making envs, spaces as tensors, and episode boundaries."""
