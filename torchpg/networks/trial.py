"""A trial call of a module, to learn what it does before learning depends on it."""

import copy
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from torchpg.tree import clone

MODULE_INTERNALS = frozenset(vars(nn.Module()))
# An RNN caches references to whichever weights it was last called with.
CACHES = frozenset({"_flat_weights", "_flat_weight_refs"})


class Trial(NamedTuple):
    shape: tuple[int, ...]
    """The shape in which the module takes its input."""
    python_state: list[str]
    """Plain attributes that a call changes, which a compiled graph would freeze."""


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, np.ndarray):
        return np.array_equal(before, after)
    if isinstance(before, Tensor):
        return isinstance(after, Tensor) and torch.equal(before, after)
    if isinstance(before, dict) and isinstance(after, dict):
        return _same(list(before.values()), list(after.values()))
    if isinstance(before, list | deque) and isinstance(after, list | deque):
        return len(before) == len(after) and all(map(_same, before, after))
    return before is after or (isinstance(before, int | float | str | set) and before == after)


def _snapshot(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.detach().clone()
    return copy.copy(value) if isinstance(value, list | dict | set | deque | np.ndarray) else value


@contextmanager
def _undone(module: nn.Module, changed: list[str]) -> Iterator[None]:
    """Let calls work on copies of the plain attributes, and list those that they change."""
    saved = []
    for part in module.modules():
        own = {k: v for k, v in vars(part).items() if k not in MODULE_INTERNALS | CACHES}
        saved.append((part, own))
        vars(part).update({key: _snapshot(value) for key, value in own.items()})
    try:
        yield
    finally:
        for part, own in saved:
            for key in vars(part).keys() - MODULE_INTERNALS - CACHES:
                after = vars(part).pop(key)
                if key not in own or not _same(own[key], after):
                    changed.append(f"{type(part).__name__}.{key}")
            vars(part).update(own)


def try_module(
    role: str, module: nn.Module, x: Tensor, shapes: list[tuple[int, ...]], outputs: int
) -> Trial:
    """Find the first of `shapes` in which `module` maps `x` to `outputs` numbers, or refuse it."""
    for part in module.modules():
        if (
            hasattr(part, "track_running_stats")
            and "Batch" in type(part).__name__
            and part.training
        ):
            raise ValueError(
                f"The {role} has a {type(part).__name__} in training mode, which cannot work on "
                "one sample at a time. Use LayerNorm, or freeze its statistics with .eval()."
            )
    problem = ""
    for shape in shapes:
        changed: list[str] = []
        with torch.random.fork_rng(devices=[]), _undone(module, changed):
            random_state = torch.get_rng_state()
            try:
                output = functional_call(
                    module, clone(dict(module.named_buffers())), x.reshape(shape)
                )
            except Exception as error:
                problem = f"it fails on an input of shape {shape}: {error}"
                continue
            if not torch.equal(random_state, torch.get_rng_state()):
                raise ValueError(
                    f"The {role} draws random numbers, as dropout does, so the gradient would not "
                    "belong to the output that was used. Remove the dropout, or call .eval()."
                )
        if isinstance(output, Tensor) and output.numel() == outputs:
            return Trial(shape, changed)
        found = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        problem = f"its output is {found}"
    raise ValueError(
        f"The {role} must map a batch of one observation, {shapes[-1]}, to (1, {outputs}), "
        f"but {problem}."
    )
