"""The pendulum swing-up of Degris, Pilarski and Sutton (2012)."""

import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from torchpg.envs.tensor import TensorTask

MAX_SPEED = 78.54
MAX_TORQUE = 2.0


class SwingUp(TensorTask):
    """A pendulum with too little torque to lift itself. The state is (θ, ω), with θ = 0 upright.

    ω ← clip(0.99·ω + 9.8·sin θ + u, ±78.54), θ ← wrap(θ + 0.01·ω), R = cos θ.
    """

    noise_size = 1
    continuing = True

    def __init__(self) -> None:
        high = np.array([math.pi, MAX_SPEED], dtype=np.float32)
        self.observation_space = Box(-high, high)
        self.action_space = Box(-MAX_TORQUE, MAX_TORQUE, (1,))

    def reset(self, noise: Tensor) -> Tensor:
        return torch.stack([noise.new_full((), math.pi / 2), noise.new_zeros(())])

    def step(self, state: Tensor, action: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        angle, speed = state.unbind()
        # `alpha` saves an operation, and eagerly each one costs more than its arithmetic.
        speed = action[0].add(speed, alpha=0.99).add(angle.sin(), alpha=9.8)
        speed = speed.clamp(-MAX_SPEED, MAX_SPEED)
        angle = angle.add(speed, alpha=0.01)
        angle = angle.sub((angle / math.tau).round(), alpha=math.tau)
        return torch.stack([angle, speed]), angle.cos(), torch.zeros((), dtype=torch.bool)

    def observe(self, state: Tensor) -> Tensor:
        return state.float()
