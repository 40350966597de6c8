"""MushroomRL's average-reward actor-critic with tile coding, on Gymnasium's pendulum."""

from typing import Any

import numpy as np
import torch
from bursts import Burst, interact, timed
from gymnasium.envs.classic_control import PendulumEnv
from mushroom_rl.algorithms.actor_critic import StochasticAC_AVG
from mushroom_rl.approximators import Regressor
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import StateLogStdGaussianPolicy
from mushroom_rl.utils.spaces import Box


class Agent:
    """Drives the library's agent directly, which spares it the overhead of its own `Core`."""

    def __init__(self, env: PendulumEnv, tilings: int, tiles: int, lam: float) -> None:
        seen, done = (Box(s.low, s.high) for s in (env.observation_space, env.action_space))
        features = Features(
            tilings=Tiles.generate(tilings, [tiles] * 3, seen.low, seen.high + 1e-3)
        )
        mean, log_std = (
            Regressor(LinearApproximator, input_shape=(features.size,), output_shape=(1,))
            for _ in range(2)
        )
        self.agent = StochasticAC_AVG(
            MDPInfo(seen, done, gamma=1.0, horizon=np.inf),
            StateLogStdGaussianPolicy(mean, log_std),
            alpha_theta=1e-4 / tilings,
            alpha_v=0.1 / tilings,
            alpha_r=1e-3,
            lambda_par=lam,
            value_function_features=features,
            policy_features=features,
        )

    def act(self, observation: np.ndarray) -> Any:
        self.pending = observation, self.agent.draw_action(observation)
        return self.pending[1]

    def update(
        self, reward: float, observation: np.ndarray, terminated: bool, truncated: bool
    ) -> None:
        self.agent.fit([(*self.pending, reward, observation, terminated, truncated)])


def start(tilings: int, tiles: int, lam: float) -> Burst:
    torch.set_flush_denormal(True)  # The mode is the thread's, so NumPy's dense traces gain too.
    env = PendulumEnv()
    return timed(interact(env, Agent(env, tilings, tiles, lam)))
