"""Running statistics that free learning from the units of observations and rewards."""

from typing import NamedTuple

import torch
from torch import Tensor

CLIP = 10.0


def zero() -> Tensor:
    return torch.zeros((), dtype=torch.float64)


class Moments(NamedTuple):
    """Kept in float64: in float32, late increments vanish."""

    samples: Tensor
    mean: Tensor
    variance: Tensor

    @classmethod
    def empty(cls, *shape: int) -> "Moments":
        return cls(zero(), *(torch.zeros(shape, dtype=torch.float64) for _ in range(2)))


def observe(moments: Moments, x: Tensor) -> Moments:
    """Welford's update of the mean and variance."""
    count = moments.samples + 1
    mean = moments.mean + (x - moments.mean) / count
    variance = moments.variance + ((x - moments.mean) * (x - mean) - moments.variance) / count
    return Moments(count, mean, variance)


def standardize(moments: Moments, x: Tensor) -> Tensor:
    """(x − mean)/deviation, clipped; 0 for an entry that has never varied."""
    scaled = ((x - moments.mean) / moments.variance.sqrt()).clamp(-CLIP, CLIP)
    return torch.where(moments.variance > 0, scaled, 0.0)


class RewardScaler(NamedTuple):
    """The spread of u = memory·u + R − R̄, which rewards are divided by."""

    recent: Tensor
    moments: Moments
    origin: Tensor
    """The first reward, where rewards are centred: R̄ is counted from it, so offsets cancel."""

    @classmethod
    def empty(cls) -> "RewardScaler":
        return cls(zero(), Moments.empty(), zero())


def reward_scale(moments: Moments) -> Tensor:
    """The deviation of u, kept from collapsing when u is nearly constant. 0 if u has only been 0.

    The floor is a share of u's own mean, as a fixed one would swamp small rewards.
    """
    share = (1 / moments.samples).clamp(1e-4, 1)
    return (moments.variance + share * moments.mean.square()).sqrt()
