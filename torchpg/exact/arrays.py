"""A caller's arrays, checked and turned into float64 tensors."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

Array = Tensor | ArrayLike

# Wide enough for probabilities that were computed in float32.
SUM_TOLERANCE = 1e-6


def as_array(name: str, values: Any, **axes: int | None) -> Tensor:
    """`values` as a finite tensor with the named axes; a size of None is free."""
    wanted = ", ".join(axis if size is None else f"{size} {axis}" for axis, size in axes.items())
    try:
        if not isinstance(values, Tensor):
            values = torch.from_numpy(np.array(values, dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} is not an array of numbers ({error}). Give it the shape [{wanted}]."
        ) from None
    if values.ndim != len(axes) or any(
        found == 0 or size not in (None, found)
        for found, size in zip(values.shape, axes.values(), strict=True)
    ):
        raise ValueError(f"{name} has shape {list(values.shape)}. Give it the shape [{wanted}].")
    if not values.isfinite().all():
        raise ValueError(f"{_first(name, ~values.isfinite())} is not finite. Set it to a number.")
    return values.double()


def as_probabilities(name: str, values: Tensor, *, leaky: bool = False) -> Tensor:
    """`values` with the rounding taken out of its sums along the last axis.

    Each sum must be 1, or with `leaky` at most 1.
    """
    if (values < 0).any():
        raise ValueError(f"{_first(name, values < 0)} is negative. Set it to a probability.")
    totals = values.detach().sum(-1)
    whole = (totals - 1).abs() <= SUM_TOLERANCE
    wrong = ~whole & (totals > 1) if leaky else ~whole
    if wrong.any():
        raise ValueError(
            f"{_first(name, wrong)} sums to {totals[wrong][0]:.7g}, so it cannot be "
            f"probabilities. Make it sum to {'at most 1' if leaky else '1'}."
        )
    return values / torch.where(whole, totals, 1.0).unsqueeze(-1)


def _first(name: str, found: Tensor) -> str:
    return f"{name}{found.nonzero()[0].tolist() or ''}"
