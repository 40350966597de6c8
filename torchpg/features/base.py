"""The interface of a fixed feature map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

MAX_FEATURES = 2**16
UNBOUNDED = 1e30  # Some environments write "no bound" as the largest float32.


class Features(ABC):
    """Options for a fixed map φ of the raw observation.

    As a `model` it gives a linear policy and critic over φ, and as `LSTDCritic.features` it gives
    LSTD its basis. The input never passes through the running normaliser.
    """

    @abstractmethod
    def build(self, space: Box) -> nn.Module:
        """A module from flat observations of `space`, [batch, d], to features, [batch, m]."""


class SparseMap(nn.Module, ABC):
    """A map to `size` features, of which a fixed number are 1 and the rest 0."""

    size: int

    @abstractmethod
    def indices(self, x: Tensor) -> Tensor:
        """The features that are on: [batch, d] to [batch, active], each in [0, size)."""

    def forward(self, x: Tensor) -> Tensor:
        return (self.indices(x)[..., None] == torch.arange(self.size)).sum(-2).to(x.dtype)


class UnitCube(nn.Module):
    """Maps the bounds of `space`, or those given, to [0, 1]. A dimension of no width maps to 0."""

    low: Tensor
    inverse_width: Tensor

    def __init__(
        self, space: Box, low: Sequence[float] | None, high: Sequence[float] | None
    ) -> None:
        super().__init__()
        bounds = []
        for key, given, own in (("low", low, space.low), ("high", high, space.high)):
            bound = np.asarray(own if given is None else given, dtype=float).ravel()
            if len(bound) not in (1, len(own)):
                raise ValueError(
                    f"model.{key} has {len(bound)} values, but the observation has {len(own)}."
                )
            bounds.append(np.broadcast_to(bound, own.shape))
        lower, upper = bounds
        open_ended = np.flatnonzero(~((abs(lower) < UNBOUNDED) & (abs(upper) < UNBOUNDED)))
        if len(open_ended):
            raise ValueError(
                f"These features cover a bounded region, but observation dimensions "
                f"{open_ended.tolist()} are unbounded. Set model.low and model.high (for LSTD, "
                f"critic.features.low and .high) to lists of {len(lower)} numbers."
            )
        if (upper < lower).any():
            raise ValueError(f"model.low {lower.tolist()} exceeds model.high {upper.tolist()}.")
        width = np.where(upper > lower, upper - lower, np.inf)
        self.register_buffer("low", torch.tensor(lower))
        self.register_buffer("inverse_width", torch.tensor(1 / width))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.low) * self.inverse_width


def check_size(count: int, what: str, remedy: str) -> None:
    if count > MAX_FEATURES:
        shown = f"{count:,}" if count < 10**12 else "over a trillion"
        raise ValueError(f"{what} has {shown} features; the limit is {MAX_FEATURES:,}. {remedy}")
