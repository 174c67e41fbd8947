"""A Hydra experiment runner for DQN, Double DQN and Conservative Q-Learning."""
