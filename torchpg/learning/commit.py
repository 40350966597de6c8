"""Applying increments: at once, or summed over a window and released by a mask."""

from typing import Any

import torch
from torch import Tensor

from torchpg.tree import Params, Rows


def commit(values: Params, increments: dict[str, Any]) -> dict[str, Any]:
    """Add each increment to its value."""
    return values | {
        key: change if isinstance(change, Rows) else values[key] + change
        for key, change in increments.items()
    }


def hold(held: Params, increments: Params, release: Tensor) -> tuple[Params, Params]:
    """The increments to apply now, which are zero until `release`, and those still held."""
    totals = {key: held[key] + increments[key] for key in increments}
    return (
        {key: torch.where(release, total, 0.0) for key, total in totals.items()},
        held | {key: torch.where(release, 0.0, total) for key, total in totals.items()},
    )
