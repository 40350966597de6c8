"""The Bernoulli policy, for `MultiBinary` actions."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import MultiBinary
from torch import Tensor
from torch.nn.functional import logsigmoid

from torchpg.policies.base import Policy


class BernoulliPolicy(Policy):
    """Each bit is 1 with probability sigmoid(output), independently."""

    def bind(self, space: Space) -> int:
        self._require(space, MultiBinary)
        shape: Any = space.shape
        return int(np.prod(shape))

    def noise(self, rng: np.random.Generator, rows: int, outputs: int) -> np.ndarray:
        return rng.logistic(size=(rows, outputs))

    def sample(self, output: Tensor, noise: Tensor) -> Tensor:
        return self.mode(output + noise)

    def mode(self, output: Tensor) -> Tensor:
        return (output > 0).to(output.dtype)

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        return logsigmoid((2 * action - 1) * output).sum()

    def entropy(self, output: Tensor) -> Tensor:
        on, off = logsigmoid(output), logsigmoid(-output)
        return -(on.exp() * on + off.exp() * off).sum()

    def output_score(self, output: Tensor, action: Tensor) -> Tensor:
        """A − Pr(A = 1)."""
        return action - output.sigmoid()
