"""Stable-Baselines3: A2C for speed, and PPO for the time to a return."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
from bursts import Burst, timed
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

from torchpg.training.environment import make_environment

A2C_STEPS = 100

# From hyperparams/ppo.yml of RL Baselines3 Zoo (github.com/DLR-RM/rl-baselines3-zoo, commit
# 00128b5), which tuned HalfCheetah on v3. `steps` matters only where a schedule runs over it.
ZOO: dict[str, dict[str, Any]] = {
    "CartPole-v1": {
        "n_envs": 8,
        "steps": 100_000,
        "n_steps": 32,
        "batch_size": 256,
        "gae_lambda": 0.8,
        "gamma": 0.98,
        "n_epochs": 20,
        "learning_rate": lambda remaining: 1e-3 * remaining,
        "clip_range": lambda remaining: 0.2 * remaining,
    },
    "Pendulum-v1": {
        "n_envs": 4,
        "n_steps": 1024,
        "gamma": 0.9,
        "learning_rate": 1e-3,
        "use_sde": True,
        "sde_sample_freq": 4,
    },
    "HalfCheetah-v5": {
        "n_envs": 1,
        "normalize": True,
        "n_steps": 512,
        "gamma": 0.98,
        "learning_rate": 2.0633e-05,
        "ent_coef": 0.000401762,
        "clip_range": 0.1,
        "n_epochs": 20,
        "gae_lambda": 0.92,
        "max_grad_norm": 0.8,
        "vf_coef": 0.58096,
        "policy_kwargs": {
            "log_std_init": -2,
            "ortho_init": False,
            "activation_fn": nn.ReLU,
            "net_arch": {"pi": [256, 256], "vf": [256, 256]},
        },
    },
}


def start_a2c(env: str) -> Burst:
    """With our networks' size and normalisers. It keeps its default of one update in five steps."""
    world = VecNormalize(DummyVecEnv([lambda: make_environment(env)]))
    model = A2C("MlpPolicy", world, policy_kwargs={"net_arch": [128, 128]}, seed=0, device="cpu")
    model.set_logger(Logger(None, []))
    return timed(lambda: model.learn(A2C_STEPS, reset_num_timesteps=False), A2C_STEPS)


def train_ppo(name: str, make: Callable[[], gym.Env], seed: int) -> None:
    """Train until the environment raises, or the schedules run out."""
    settings = dict(ZOO[name])
    world = DummyVecEnv([make] * settings.pop("n_envs"))
    if settings.pop("normalize", False):
        world = VecNormalize(world, gamma=settings["gamma"])
    steps = settings.pop("steps", 10**12)
    model = PPO("MlpPolicy", world, seed=seed, device="cpu", **settings)
    model.set_logger(Logger(None, []))
    model.learn(steps)
