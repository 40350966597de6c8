"""The interface of a policy."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import Space
from torch import Tensor, nn


class Policy(nn.Module, ABC):
    """A network, and a distribution given by its output vector for one observation.

    Every method that takes `output` is pure tensor code, so that it compiles. An *action* is
    what was sampled and is scored; `to_environment` turns it into what the environment gets.
    A policy built without a network gets one from the agent's model.
    """

    network: Any
    #: The number of entries in an action mask, or 0 if the policy takes none.
    mask_size = 0
    #: True if an output of zero is a chosen starting point, so the last layer must start at zero.
    starts_at_zero = False

    def __init__(self, network: nn.Module | None = None) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x)

    @abstractmethod
    def bind(self, space: Space) -> int:
        """Fit the policy to an action space, and return how many outputs its network must have."""

    @abstractmethod
    def noise(self, rng: np.random.Generator, rows: int, outputs: int) -> np.ndarray:
        """Random numbers for `rows` calls of `sample`, given the network's number of outputs."""

    @abstractmethod
    def sample(self, output: Tensor, noise: Tensor) -> Tensor:
        """An action drawn from π, as a function of one row of noise."""

    @abstractmethod
    def mode(self, output: Tensor) -> Tensor:
        """The greedy action."""

    @abstractmethod
    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        """log π(action), a scalar."""

    @abstractmethod
    def entropy(self, output: Tensor) -> Tensor:
        """H(π), a scalar."""

    def exploration(self, output: Tensor) -> Tensor:
        """What actor-critic's entropy bonus raises."""
        return self.entropy(output)

    def output_score(self, output: Tensor, action: Tensor) -> Tensor:
        """∂ log π(action)/∂output in closed form. Only `check_score` needs it."""
        raise NotImplementedError(f"{type(self).__name__} has no closed form: add output_score.")

    def to_environment(self, action: Tensor) -> Tensor:
        """The member of the action space that `action` stands for, in any shape and dtype."""
        return action

    def restrict(self, output: Tensor, mask: Tensor) -> Tensor:
        """The output that gives probability 0 to the actions where `mask` is false."""
        return output

    def statistics(self, output: Tensor) -> dict[str, Tensor]:
        """Scalars to report, as means over each logging window."""
        return {"entropy": self.entropy(output)}

    def _require(self, space: Space, *kinds: type) -> None:
        if not isinstance(space, kinds):
            names = " or ".join(kind.__name__ for kind in kinds)
            raise ValueError(f"{type(self).__name__} needs {names} actions, but they are {space}.")
