"""The layout of an observation: its leaves, packed into one vector, then flattened.

A *packed* observation holds each `Box` value and each category's number. The *flat* observation
spells categories out as one-hot vectors, and equals `gymnasium.spaces.flatten`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

Path = tuple[str | int, ...]


class Leaf(NamedTuple):
    """One array of an observation: where it is, and where it goes in the packed vector."""

    path: Path
    space: Any
    slots: slice

    @property
    def categories(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The first value and the number of values of each entry, if the leaf is categorical."""
        if isinstance(self.space, spaces.Discrete):
            return np.ravel(self.space.start), np.ravel(self.space.n)
        if isinstance(self.space, spaces.MultiDiscrete):
            return self.space.start.ravel(), self.space.nvec.ravel()
        return None


def _walk(space: Space, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts: Any = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, part in parts:
            yield from _walk(part, (*path, key))
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield path, space
    else:
        raise ValueError(
            f"The observation space holds a {type(space).__name__}, which has no fixed size as a "
            "vector. Wrap the environment so that it gives Box, Discrete, MultiDiscrete or "
            "MultiBinary observations, alone or in a Tuple or Dict."
        )


class Flatten(nn.Module):
    """Maps a packed observation of `space` to the flat one, in float64."""

    source: Tensor
    category: Tensor
    one_hot: Tensor
    measured: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.leaves: list[Leaf] = []
        self.packed_size = 0
        columns: list[tuple[int, float, bool, bool]] = []
        for path, part in _walk(space, ()):
            slots = slice(self.packed_size, self.packed_size + int(np.prod(part.shape)))
            leaf = Leaf(path, part, slots)
            self.leaves.append(leaf)
            self.packed_size = slots.stop
            if leaf.categories is None:
                measured = isinstance(part, spaces.Box)
                columns += [(i, 0, False, measured) for i in range(slots.start, slots.stop)]
                continue
            for slot, (first, count) in enumerate(zip(*leaf.categories, strict=True), slots.start):
                columns += [(slot, int(first) + k, True, False) for k in range(count)]
        if not columns:
            raise ValueError(f"The observation space {space} is empty. Use Discrete(1) for none.")

        table = torch.tensor(columns, dtype=torch.float64)
        self.register_buffer("source", table[:, 0].long())
        self.register_buffer("category", table[:, 1].clone())
        self.register_buffer("one_hot", table[:, 2].bool())
        self.register_buffer("measured", table[:, 3].bool())  # What a normaliser may rescale.
        self.size = len(columns)
        self.any_one_hot = bool(self.one_hot.any())
        self.any_measured = bool(self.measured.any())
        self.all_measured = bool(self.measured.all())
        self.box: Any = spaces.flatten_space(space)

    def forward(self, packed: Tensor) -> Tensor:
        if not self.any_one_hot:
            return packed
        spread = packed if self.packed_size == 1 else packed.index_select(0, self.source)
        return torch.where(self.one_hot, (spread == self.category).to(packed.dtype), spread)

    def random(self, rng: np.random.Generator) -> Tensor:
        """A plausible packed observation, for trying a module or a build."""
        packed = np.empty(self.packed_size)
        for leaf in self.leaves:
            size = leaf.slots.stop - leaf.slots.start
            if leaf.categories is not None:
                first, count = leaf.categories
                packed[leaf.slots] = first + rng.integers(count)
                continue
            box: Any = spaces.flatten_space(leaf.space)
            low, high = box.low.astype(float), box.high.astype(float)
            low, high = (
                np.maximum(low, np.minimum(high, 3) - 6),
                np.minimum(high, np.maximum(low, -3) + 6),
            )
            values = low + (high - low) * rng.random(size)
            packed[leaf.slots] = values if box.dtype.kind == "f" else values.round()
        return torch.from_numpy(packed)
