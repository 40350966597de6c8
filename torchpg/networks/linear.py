"""Modules that are linear in their parameters. All start at zero."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from torchpg.features.base import SparseMap
from torchpg.networks.initialization import zero_


@dataclass
class Linear:
    """Linear in the observation. By default it has a bias, unless the observation is one-hot."""

    bias: bool | None = None

    def has_bias(self, one_hot: bool) -> bool:
        return not one_hot if self.bias is None else self.bias


class FeatureLinear(nn.Module):
    """W·φ(x), for a fixed map φ with `size` features."""

    def __init__(self, features: nn.Module, size: int, outputs: int) -> None:
        super().__init__()
        self.features = features
        self.linear = zero_(nn.Linear(size, outputs, bias=False))

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(self.features(x).to(self.linear.weight.dtype))


class Table(nn.Module):
    """W·φ(x) for a sparse φ: the sum of the rows of W that are on."""

    def __init__(self, features: SparseMap, outputs: int) -> None:
        super().__init__()
        self.features = features
        self.weight = nn.Parameter(torch.zeros(features.size, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.weight[self.features.indices(x)].sum(-2)


class StateActionLinear(nn.Module):
    """Preferences θᵀφ(s,a). `features` maps observations [batch, d] to [batch, actions, size]."""

    def __init__(self, features: Callable[[Tensor], Tensor], size: int) -> None:
        super().__init__()
        self.features = features
        self.weight = nn.Parameter(torch.zeros(size))

    def forward(self, x: Tensor) -> Tensor:
        return self.features(x) @ self.weight


class MeanAndScale(nn.Module):
    """A Gaussian policy's network from two modules, so that μ and σ can have different features."""

    def __init__(self, mean: nn.Module, scale: nn.Module) -> None:
        super().__init__()
        self.mean, self.scale = mean, scale

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.mean(x), self.scale(x)], -1)
