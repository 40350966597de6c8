"""Nested tuples and dicts of tensors, which is what all state is."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from torch import Tensor

Params = dict[str, Tensor]
Tree = TypeVar("Tree")


class Rows(NamedTuple):
    """Stands for a table with `values` added to its rows `indices`, without copying the table."""

    indices: Tensor
    values: Tensor


def _children(tree: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(tree, dict):
        return tree.items()
    if isinstance(tree, tuple | list):
        return zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True)
    if tree is None:
        return ()
    raise TypeError(f"State may hold only tensors, in tuples and dicts, but it holds {tree!r}.")


def leaves(tree: Any, path: str = "") -> dict[str, Any]:
    """Every tensor in `tree`, keyed by its path, such as `actor/trace/policy.weight`."""
    if isinstance(tree, Tensor | Rows):
        return {path: tree}
    found: dict[str, Any] = {}
    for key, child in _children(tree):
        found |= leaves(child, f"{path}/{key}" if path else str(key))
    return found


def tree_map(function: Callable[[Tensor], Tensor], tree: Tree) -> Tree:
    """`tree` with `function` applied to each tensor, in the order of `leaves`."""
    node: Any = tree
    if isinstance(node, Tensor):
        return function(node)  # type: ignore[return-value]
    mapped = {key: tree_map(function, child) for key, child in _children(node)}
    if isinstance(node, tuple | list):
        make: Any = getattr(node, "_make", type(node))
        return make(mapped.values())
    return None if node is None else mapped  # type: ignore[return-value]


def clone(tree: Tree) -> Tree:
    return tree_map(lambda leaf: leaf.detach().clone(), tree)


def overwrite(state: Any, new_state: Any) -> None:
    """Write `new_state` into the tensors of `state`."""
    targets = leaves(state)
    changed = {path: new for path, new in leaves(new_state).items() if new is not targets[path]}
    overwritten = {targets[path].untyped_storage().data_ptr() for path in changed}

    def detached(new: Tensor) -> Tensor:
        # A view of other state must be read before that state changes.
        return new.clone() if new.untyped_storage().data_ptr() in overwritten else new

    for path, new in tree_map(detached, changed).items():
        if isinstance(new, Rows):
            targets[path].index_put_((new.indices,), new.values, accumulate=True)
        else:
            targets[path].copy_(new)
