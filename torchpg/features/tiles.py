"""Tile coding, with wrap-around and hashing."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from torchpg.features.base import Features, SparseMap, UnitCube
from torchpg.options import check_count

MAX_TABLE = 2**26
HASHED_ABOVE = 2**18
PRIME = 2**31 - 1


@dataclass
class Tiles(Features):
    """`tilings` grids of `tiles` a dimension, offset in the ratio (1, 3, 5, …), and a bias.

    `wrap` lists the dimensions that are angles. `size` hashes the tiles into a table of that many
    entries; without it each tile has its own, up to 2¹⁸ of them.
    """

    tilings: int = 10
    tiles: int = 10
    low: list[float] | None = None
    high: list[float] | None = None
    wrap: list[int] | None = None
    size: int | None = None

    def __post_init__(self) -> None:
        check_count("model.tilings", self.tilings)
        check_count("model.tiles", self.tiles)
        check_count("model.size", self.size, low=2)
        if self.size is not None and self.size > MAX_TABLE:
            raise ValueError(f"model.size is {self.size:,}; the limit is {MAX_TABLE:,}.")

    def build(self, space: Box) -> nn.Module:
        dimensions = range(space.shape[0])
        if not set(self.wrap or ()) <= set(dimensions):
            raise ValueError(
                f"model.wrap is {self.wrap}, but dimensions are 0 to {dimensions[-1]}."
            )
        wraps = [i in (self.wrap or ()) for i in dimensions]
        return _TileCoder(UnitCube(space, self.low, self.high), self, wraps)


class _TileCoder(SparseMap):
    """The bias is one more tiling, whose strides are zero."""

    wraps: Tensor
    offsets: Tensor
    cells: Tensor
    strides: Tensor
    starts: Tensor

    def __init__(self, cube: UnitCube, options: Tiles, wraps: list[bool]) -> None:
        super().__init__()
        self.cube, self.tiles, self.any_wraps = cube, options.tiles, any(wraps)
        # An offset grid needs one more tile to reach the upper bound, unless it wraps.
        cells = [options.tiles + (not wrapped) for wrapped in wraps]
        per_tiling = math.prod(cells)
        exact_size = options.tilings * per_tiling + 1
        self.hashed = options.size is not None or exact_size > HASHED_ABOVE
        self.size = (options.size or HASHED_ABOVE) if self.hashed else exact_size

        tiling = np.arange(options.tilings + 1)
        if self.hashed:
            random = np.random.RandomState(0)  # Its stream is frozen, so saved tables stay valid.
            strides = random.randint(1, PRIME, (len(cells), len(tiling)), dtype=np.int64)
            starts = random.randint(1, PRIME, len(tiling), dtype=np.int64)
        else:
            strides = np.outer(np.cumprod([1, *cells[:-1]]), np.ones_like(tiling))
            starts = tiling * per_tiling
        strides[:, -1] = 0
        offsets = (
            np.outer(2 * np.arange(len(cells)) + 1, tiling) % options.tilings / options.tilings
        )
        self.register_buffer("wraps", torch.tensor(wraps))
        self.register_buffer("offsets", torch.tensor(offsets))
        self.register_buffer("cells", torch.tensor(cells, dtype=torch.float64)[:, None])
        self.register_buffer("strides", torch.tensor(strides))
        self.register_buffer("starts", torch.tensor(starts))

    def indices(self, x: Tensor) -> Tensor:
        unit = self.cube(x)
        if self.any_wraps:
            unit = torch.where(self.wraps, unit - unit.floor(), unit)
        # Written so that NaN, which fails every comparison, lands in the first tile.
        unit = torch.where(unit > 0, unit.clamp(max=1), 0.0)
        cell = (unit[..., None] * self.tiles + self.offsets).floor()
        cell = torch.where(cell < self.cells, cell, cell - self.cells)
        index = self.starts + (cell.long() * self.strides).sum(-2)
        if not self.hashed:
            return index
        mixed = ((index ^ (index >> 15)) & PRIME) * 0x2C1B3C6D & PRIME
        return (mixed * self.size) >> 31
