"""The Gaussian policy, clipped or squashed, for `Box` actions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor, nn
from torch.nn.functional import softplus

from torchpg.features.base import UNBOUNDED
from torchpg.policies.base import Policy

MIN_STD, MAX_STD = 1e-6, 1e6
PENALTY = 1.0
TANH_REACH = 2.0  # tanh is flat beyond this.
HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
Values = float | Sequence[float] | None


class GaussianPolicy(Policy):
    """A ~ N(μ, σ²), from d outputs for μ and then d for σ = exp(output) or softplus(output).

    With `rescale`, A is in units where the bounds are ±1. The environment gets A clipped to its
    bounds, or with `squash`, tanh(A) stretched over them; the score uses A itself either way.
    `initial_action`, `initial_std` and `max_std` are in the action's own units.
    """

    mean_offset: Tensor
    scale_offset: Tensor
    ceiling: Tensor
    center: Tensor
    radius: Tensor
    low: Tensor
    high: Tensor
    reach: Tensor

    def __init__(
        self,
        network: nn.Module | None = None,
        scale: str = "exp",
        squash: bool = False,
        rescale: bool = True,
        initial_action: Values = None,
        initial_std: Values = None,
        max_std: Values = None,
    ) -> None:
        super().__init__(network)
        if scale not in ("exp", "softplus"):
            raise ValueError(f"policy.scale is {scale!r}, but it must be exp or softplus.")
        self.scale, self.squash, self.rescale, self.whole = scale, squash, rescale, False
        self.initial_action, self.initial_std, self.max_std = initial_action, initial_std, max_std
        self.usual_std = 1.0 if scale == "exp" else math.log(2)  # That of an output of 0.
        self.starts_at_zero = initial_action is not None or initial_std is not None
        self._keep(mean_offset=0.0, scale_offset=0.0, ceiling=self._output_for(MAX_STD), radius=1.0)

    def _keep(self, **constants: Any) -> None:
        for name, value in constants.items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float64), persistent=False)

    def _output_for(self, std: Any) -> Any:
        return np.log(std) if self.scale == "exp" else std + np.log(-np.expm1(-std))

    def _option(self, key: str, space: Box, default: Any) -> np.ndarray:
        given = getattr(self, key)
        if given is None:
            return default
        values = np.asarray(given, dtype=float).ravel()
        smallest = -np.inf if key == "initial_action" else 0
        if (
            len(values) not in (1, space.low.size)
            or not (np.isfinite(values) & (values > smallest)).all()
        ):
            kind = "number" if smallest else "number above 0"
            raise ValueError(
                f"policy.{key} is {given}, but it must be one {kind}, or {space.low.size} of them."
            )
        return np.broadcast_to(values, space.low.size)

    def bind(self, space: Space) -> int:
        self._require(space, Box)
        assert isinstance(space, Box)
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        bounded = (abs(low) < UNBOUNDED) & (abs(high) < UNBOUNDED)
        if self.squash and not bounded.all():
            raise ValueError(f"policy.squash needs bounded actions, but they are {space}.")
        center, radius = np.zeros_like(low), np.ones_like(low)
        if self.rescale or self.squash:
            lower, upper = np.where(bounded, low, -1), np.where(bounded, high, 1)
            center = ((lower + upper) / 2).clip(low, high)
            radius = np.where(upper > lower, (upper - lower) / 2, 1)

        start = self._option("initial_action", space, center)
        # The bounds may be float32 roundings of the very numbers that the user typed.
        if self.initial_action is not None and not np.allclose(start, start.clip(low, high)):
            raise ValueError(f"policy.initial_action {self.initial_action} lies outside {space}.")
        mean, slope = (start - center) / radius, radius
        if self.squash:
            mean = mean.clip(-0.999, 0.999)
            mean, slope = np.arctanh(mean), radius * (1 - mean**2)
        largest = self._option("max_std", space, MAX_STD * radius) / radius
        std = self._option("initial_std", space, np.minimum(self.usual_std, largest) * slope)
        if (std > largest * radius * (1 + 1e-9)).any():
            raise ValueError(f"policy.initial_std {self.initial_std} exceeds policy.max_std.")
        self._keep(
            mean_offset=mean,
            scale_offset=self._output_for(np.minimum(std / slope, largest)),
            ceiling=self._output_for(largest),
            center=center,
            radius=radius,
            low=low,
            high=high,
            reach=np.array([[-TANH_REACH], [TANH_REACH]])
            if self.squash
            else (np.stack([low, high]) - center) / radius,
        )
        self.whole = not np.issubdtype(space.dtype, np.floating)
        return 2 * low.size

    def _parts(self, output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """μ, the number that sets σ, and that number's slope in the output."""
        mean, raw = output.chunk(2)
        raw, ceiling = raw + self.scale_offset.to(raw.dtype), self.ceiling.to(raw.dtype)
        # Reflected at the ceiling: a clamp has no gradient, and would hold σ there for good.
        over = raw > ceiling
        raw = torch.where(over, 2 * ceiling - raw, raw)
        floor = math.log(MIN_STD)
        slope = torch.where(over, -1.0, 1.0) * (raw >= floor)
        return mean + self.mean_offset.to(mean.dtype), raw.clamp(min=floor), slope

    def mean_and_std(self, output: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw, _ = self._parts(output)
        return mean, raw.exp() if self.scale == "exp" else softplus(raw, threshold=40)

    def noise(self, rng: np.random.Generator, rows: int, outputs: int) -> np.ndarray:
        return rng.standard_normal((rows, outputs // 2))

    def sample(self, output: Tensor, noise: Tensor) -> Tensor:
        mean, std = self.mean_and_std(output)
        return mean + std * noise

    def mode(self, output: Tensor) -> Tensor:
        return self.mean_and_std(output)[0]

    def log_prob(self, output: Tensor, action: Tensor) -> Tensor:
        """With `squash` this is the density of tanh(A); its Jacobian does not change the score."""
        mean, std = self.mean_and_std(output)
        log_density = -0.5 * ((action - mean) / std).square() - std.log() - HALF_LOG_TWO_PI
        if self.squash:
            log_density = log_density - 2 * (math.log(2) - action - softplus(-2 * action))
        return log_density.sum()

    def entropy(self, output: Tensor) -> Tensor:
        """The entropy of A, before clipping or squashing."""
        return (self.mean_and_std(output)[1].log() + HALF_LOG_TWO_PI + 0.5).sum()

    def exploration(self, output: Tensor) -> Tensor:
        """The entropy, less a penalty on a mean beyond the bounds.

        Out there every sample is clipped to one action, so nothing else would bring the mean back.
        """
        mean = self.mode(output)
        lowest, highest = self.reach.to(mean.dtype)
        excess = mean - mean.clamp(lowest, highest)
        return self.entropy(output) - PENALTY * excess.square().mean()

    def output_score(self, output: Tensor, action: Tensor) -> Tensor:
        """(A − μ)/σ² for μ, and ((A − μ)²/σ² − 1)·∂ log σ/∂output for σ."""
        (mean, std), (_, raw, slope) = self.mean_and_std(output), self._parts(output)
        log_slope = slope if self.scale == "exp" else slope * raw.sigmoid() / std
        error = (action - mean) / std
        return torch.cat([error / std, (error.square() - 1) * log_slope])

    def to_environment(self, action: Tensor) -> Tensor:
        action = self.center + self.radius * (action.tanh() if self.squash else action)
        return (action.round() if self.whole else action).clamp(self.low, self.high)

    def statistics(self, output: Tensor) -> dict[str, Tensor]:
        std = self.mean_and_std(output)[1]
        return super().statistics(output) | {"std": (self.radius.to(std.dtype) * std).mean()}
