"""The softmax policy, for `Discrete` and `MultiDiscrete` actions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Discrete, MultiDiscrete
from torch import Tensor, nn

from torchpg.policies.base import Policy

MASKED = -1e30  # Finite, so that 0·log 0 comes out as 0.


class SoftmaxPolicy(Policy):
    """π(a) ∝ exp(output_a), independently for each entry of a `MultiDiscrete` action.

    An action is the vector of the chosen indices, counted from 0.
    """

    start: Tensor
    prior: Tensor | None

    def __init__(
        self,
        network: nn.Module | None = None,
        initial_probabilities: Sequence[float] | None = None,
    ) -> None:
        super().__init__(network)
        self.sizes: list[int] | None = None
        prior = None
        if initial_probabilities is not None:
            given = np.asarray(initial_probabilities, dtype=float)
            if given.ndim != 1 or not (np.isfinite(given) & (given > 0)).all():
                raise ValueError(
                    f"policy.initial_probabilities is {initial_probabilities}, but it must list a "
                    "probability above 0 for each action."
                )
            prior, self.starts_at_zero = torch.tensor(np.log(given)), True
        self.register_buffer("prior", prior, persistent=False)

    def bind(self, space: Space) -> int:
        self._require(space, Discrete, MultiDiscrete)
        given: Any = space
        self.sizes = np.ravel(given.n if isinstance(space, Discrete) else given.nvec).tolist()
        self.register_buffer("start", torch.tensor(np.ravel(given.start)).long(), persistent=False)
        self.mask_size = sum(self.sizes)
        if self.prior is not None and len(self.prior) != self.mask_size:
            raise ValueError(
                f"policy.initial_probabilities has {len(self.prior)} values, but there are "
                f"{self.mask_size} actions."
            )
        return self.mask_size

    def forward(self, x: Tensor) -> Tensor:
        output = self.network(x)
        return output if self.prior is None else output + self.prior.to(output.dtype)

    def _groups(self, output: Tensor) -> Sequence[Tensor]:
        return output.split(self.sizes) if self.sizes and len(self.sizes) > 1 else [output]

    def _log_probabilities(self, output: Tensor) -> Tensor:
        return torch.cat([group.log_softmax(0) for group in self._groups(output)])

    def one_hot(self, output: Tensor, action: Tensor) -> Tensor:
        """True at the outputs that `action` chose."""
        groups = zip(self._groups(output), action.reshape(-1), strict=True)
        return torch.cat([torch.arange(len(group)) == index for group, index in groups])

    def probabilities(self, output: Tensor) -> Tensor:
        return self._log_probabilities(output).exp()

    def noise(self, rng: np.random.Generator, rows: int, outputs: int) -> np.ndarray:
        return rng.gumbel(size=(rows, outputs))

    def sample(self, output: Tensor, noise: Tensor) -> Tensor:
        return self.mode(output + noise)

    def mode(self, output: Tensor) -> Tensor:
        return torch.stack([group.argmax() for group in self._groups(output)])

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        return (self._log_probabilities(output) * self.one_hot(output, action)).sum()

    def entropy(self, output: Tensor) -> Tensor:
        log_probabilities = self._log_probabilities(output)
        return -(log_probabilities.exp() * log_probabilities).sum()

    def output_score(self, output: Tensor, action: Tensor) -> Tensor:
        """1[a = A] − π(a)."""
        return self.one_hot(output, action).to(output.dtype) - self.probabilities(output)

    def to_environment(self, action: Tensor) -> Tensor:
        return action + self.start

    def restrict(self, output: Tensor, mask: Tensor) -> Tensor:
        return torch.where(mask, output, MASKED)
