"""Between Gymnasium's values and the kernel's tensors. Kernels check nothing, so these do.

The common cases cost a fraction of a microsecond: they write through NumPy and memoryviews.
"""

from collections.abc import Callable
from math import hypot
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

from torchpg.features.spaces import Flatten, Leaf

LARGEST = float(np.finfo(np.float32).max)
SHORT = 32  # Up to this length, Python's hypot is a quicker check than NumPy's dot.


def cells(tensor: Tensor) -> Any:
    """The tensor's memory as a flat sequence of Python numbers."""
    return tensor.numpy().reshape(-1).data


def dtype_of(space: Space) -> torch.dtype:
    return torch.from_numpy(np.zeros(1, space.dtype)).dtype


def _numbers(value: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(value.detach() if isinstance(value, Tensor) else value)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"The {what} is {value!r:.200}, but it must be real numbers.")
    return array


def write_checked(target: np.ndarray, value: Any, what: str) -> None:
    """Copy `value`, which must have the shape of `target` and be finite, even as a float32."""
    array = _numbers(value, what)
    if array.shape != target.shape and not array.size == target.size == 1:
        hint = (
            " A vector environment needs one agent a copy."
            if array.shape[1:] == target.shape
            else ""
        )
        raise ValueError(
            f"The {what} has shape {array.shape}, but it must be {target.shape}.{hint}"
        )
    target[...] = array.reshape(target.shape)
    if not (abs(target) <= LARGEST).all():
        bad = target.ravel()[np.argmin(abs(target).ravel() <= LARGEST)]
        raise ValueError(f"The {what} holds {bad}, but it must be finite, even as a float32.")


def array_writer(target: np.ndarray, what: str) -> Callable[[Any], None]:
    """`write_checked` for one target, with a short cut for arrays that are plainly fine."""
    shape, flat, ndarray = target.shape, target.reshape(-1), np.ndarray
    values, short, vdot = flat.data, target.size <= SHORT, np.vdot

    def write(value: Any) -> None:
        if type(value) is ndarray and value.shape == shape and value.dtype.num <= 12:  # Real.
            target[...] = value
            if (hypot(*values) if short else vdot(flat, flat)) < LARGEST:
                return
        write_checked(target, value, what)

    return write


def _leaf_writer(leaf: Leaf, packed: np.ndarray) -> Callable[[Any], None]:
    what = "observation" + "".join(f"[{key!r}]" for key in leaf.path)
    target = packed[leaf.slots].reshape(leaf.space.shape)
    write = array_writer(target, what)
    if leaf.categories is None:
        return write
    first, count = leaf.categories
    single = isinstance(leaf.space, spaces.Discrete)
    members = range(int(first[0]), int(first[0] + count[0])) if single else range(0)
    cell = packed[leaf.slots].data

    def write_category(value: Any) -> None:
        if isinstance(value, int | np.integer) and int(value) in members:
            cell[0] = int(value)
            return
        write(value)
        index = target.ravel() - first
        if not ((index >= 0) & (index < count) & (index % 1 == 0)).all():
            raise ValueError(f"The {what} is {value}, which is not in {leaf.space}.")

    return write_category


def observation_writer(flatten: Flatten, packed: Tensor) -> Callable[[Any], None]:
    """A function that packs an observation into `packed`, or raises ValueError."""
    writers = [(leaf.path, _leaf_writer(leaf, packed.numpy())) for leaf in flatten.leaves]
    if not writers[0][0]:
        return writers[0][1]

    def write(observation: Any) -> None:
        for path, write_leaf in writers:
            value = observation
            try:
                for key in path:
                    value = value[key]
            except (LookupError, TypeError):
                where = "".join(f"[{key!r}]" for key in path)
                raise ValueError(f"The observation has no {where}, which its space has.") from None
            write_leaf(value)

    return write


def action_reader(space: Space, command: Tensor) -> Callable[[], Any]:
    """A function that returns `command` as a new member of `space`."""
    if isinstance(space, spaces.Discrete) and command.dtype == torch.int64:
        return command.numpy().item
    view, dtype = command.numpy().reshape(space.shape or ()), space.dtype
    return lambda: view.astype(dtype)


def read_mask(mask: Any, space: Space, size: int) -> np.ndarray:
    """One flag for each action. For `MultiDiscrete`, a mask is flat or a tuple, as in Gymnasium."""
    if not size:
        raise ValueError(f"Action masks need Discrete or MultiDiscrete actions, not {space}.")

    def flat(part: Any) -> np.ndarray:
        if isinstance(part, tuple | list) and len(part):
            return np.concatenate([flat(x) for x in part])
        return _numbers(part, "action mask").ravel()

    values = flat(mask)
    flags = values.astype(bool)
    if len(values) != size or (flags != values).any():
        raise ValueError(f"The action mask is {mask!r:.200}, but it must be {size} zeros and ones.")
    if isinstance(space, spaces.MultiDiscrete):
        sizes = space.nvec.ravel().astype(int)
        allowed = np.logical_or.reduceat(flags, sizes.cumsum() - sizes).all()
    else:
        allowed = flags.any()
    if not allowed:
        raise ValueError("The action mask allows no action. At least one must be 1.")
    return flags
