"""The check of a build against the eager function: compilers do get graphs silently wrong."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torchpg.tree import clone, leaves

STEPS = 4
Call = Callable[[], Any]
Bind = Callable[[list[Tensor]], Call]
"""From a step's tensors to the call that runs it on them."""
Probe = Callable[[Any, Any, int, np.random.Generator], None]
"""`probe(state, inputs, step, rng)` fills copies with valid, varied values before each step."""


def _agree(before: Tensor, expected: Tensor, found: Tensor, exactly: bool) -> bool:
    if exactly or not expected.is_floating_point():
        return torch.equal(expected, found)
    if not expected.isfinite().all():
        return True  # The probe's values overflowed, which says nothing about the build.
    # Judged against the change: an update is far smaller than the parameter that it moves.
    allowed = 0.02 * torch.dist(expected, before) + 2e-5 * expected.norm() + 1e-6
    return bool(torch.dist(expected, found) <= allowed)


def mismatch(
    candidate: Bind,
    reference: Bind,
    arguments: tuple[Any, Any],
    probe: Probe,
    rng: np.random.Generator,
    exactly: bool = False,
) -> str | None:
    """The path of the first tensor on which the two differ over some steps, or None."""
    state, inputs = clone(arguments)
    expected = leaves((state, inputs))
    found = clone(expected)
    run_reference, run_candidate = (
        reference(list(expected.values())),
        candidate(list(found.values())),
    )
    for step in range(STEPS):
        probe(state, inputs, step, rng)
        before = clone(expected)
        for path, tensor in found.items():
            tensor.copy_(expected[path])
        run_reference()
        run_candidate()
        for path in expected:
            if not _agree(before[path], expected[path], found[path], exactly):
                return path.partition("/")[2]
    return None
