"""Train Stable-Baselines3's DQN with rl-baselines3-zoo's values for an env: learn_zoo ENV SEED FILE

With a fourth argument, EPISODES, it prints the mean return of the policy in FILE instead.
"""

import sys

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

CARTPOLE = {
    **{"learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000},
    **{"train_freq": 256, "gradient_steps": 128, "target_update_interval": 10},
    **{"exploration_final_eps": 0.04, "exploration_fraction": 0.16},
}
LANDER = {
    **{"learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50_000, "learning_starts": 0},
    **{"train_freq": 4, "gradient_steps": 4, "target_update_interval": 250},
    **{"exploration_final_eps": 0.1, "exploration_fraction": 0.12},
}
RECIPES = {"CartPole-v1": (50_000, CARTPOLE), "Acrobot-v1": (100_000, LANDER), "LunarLander-v3": (100_000, LANDER)}

if __name__ == "__main__":
    env, seed, file, *episodes = sys.argv[1:]
    torch.set_flush_denormal(True)
    if episodes:
        print(evaluate_policy(DQN.load(file), make_vec_env(env, 20, seed=int(seed)), int(episodes[0]))[0])
    else:
        steps, arguments = RECIPES[env]
        policy = {"net_arch": [256, 256], "optimizer_kwargs": {"fused": True}}
        DQN("MlpPolicy", env, policy_kwargs=policy, seed=int(seed), device="cpu", **arguments).learn(steps).save(file)
