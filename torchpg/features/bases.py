"""Dense bases: Fourier, radial and polynomial."""

import itertools
import math
from dataclasses import dataclass

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from torchpg.features.base import Features, UnitCube, check_size
from torchpg.options import check_count, check_number


def _grid(points: int, dimensions: int) -> Tensor:
    """Every vector of `dimensions` whole numbers below `points`, one a column."""
    rows = list(itertools.product(range(points), repeat=dimensions))
    return torch.tensor(rows, dtype=torch.float64).T.contiguous()


@dataclass
class Fourier(Features):
    """φ_c = cos(π c·x) for every c in {0, …, order}^d, with x scaled to [0, 1]."""

    order: int = 3
    low: list[float] | None = None
    high: list[float] | None = None

    def __post_init__(self) -> None:
        check_count("model.order", self.order)

    def build(self, space: Box) -> nn.Module:
        cube, dimensions = UnitCube(space, self.low, self.high), space.shape[0]
        what = f"A Fourier basis of order {self.order} in {dimensions} dimensions"
        check_size((self.order + 1) ** dimensions, what, "Lower its order, or use tiles.")
        return _Cosines(cube, math.pi * _grid(self.order + 1, dimensions))


class _Cosines(nn.Module):
    frequencies: Tensor

    def __init__(self, cube: UnitCube, frequencies: Tensor) -> None:
        super().__init__()
        self.cube = cube
        self.register_buffer("frequencies", frequencies)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cos(self.cube(x).clamp(0, 1) @ self.frequencies)


@dataclass
class RBF(Features):
    """φ_c = exp(−‖x − c‖²/2σ²) on a grid of `centers` a dimension; σ is `width` grid spacings."""

    centers: int = 6
    width: float = 0.6
    low: list[float] | None = None
    high: list[float] | None = None

    def __post_init__(self) -> None:
        check_count("model.centers", self.centers, low=2)
        check_number("model.width", self.width, above=True)

    def build(self, space: Box) -> nn.Module:
        cube, dimensions = UnitCube(space, self.low, self.high), space.shape[0]
        what = f"A grid of {self.centers} centers in {dimensions} dimensions"
        check_size(self.centers**dimensions, what, "Use fewer centers, or tiles.")
        spacing = 1 / (self.centers - 1)
        return _Bumps(cube, spacing * _grid(self.centers, dimensions), spacing * self.width)


class _Bumps(nn.Module):
    centers: Tensor
    sharpness: Tensor

    def __init__(self, cube: UnitCube, centers: Tensor, width: float) -> None:
        super().__init__()
        self.cube = cube
        self.register_buffer("centers", centers)
        self.register_buffer("sharpness", torch.tensor(0.5 / width**2, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        offsets = self.cube(x).clamp(0, 1)[..., None] - self.centers
        return torch.exp(-self.sharpness * offsets.square().sum(-2))


@dataclass
class Polynomial(Features):
    """Every product of at most `degree` observation values, the constant 1 first."""

    degree: int = 2

    def __post_init__(self) -> None:
        check_count("model.degree", self.degree)

    def size(self, space: Box) -> int:
        return math.comb(space.shape[0] + self.degree, self.degree)

    def build(self, space: Box) -> nn.Module:
        check_size(self.size(space), f"A polynomial of degree {self.degree}", "Lower its degree.")
        terms = itertools.combinations_with_replacement(range(space.shape[0] + 1), self.degree)
        return _Products(torch.tensor(list(terms)).T.contiguous())


class _Products(nn.Module):
    factors: Tensor

    def __init__(self, factors: Tensor) -> None:
        super().__init__()
        self.register_buffer("factors", factors)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.pad(x, (1, 0), value=1.0)[:, self.factors].prod(1)
