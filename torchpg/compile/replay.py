"""Running a graph with no compiler: a fixed list of library calls on fixed buffers.

Shapes never change, so views and constants are made once, and nothing is allocated for the
arithmetic. Most of that goes through NumPy: see `arrays.py`.
"""

from collections import defaultdict
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from torchpg.compile.arrays import ARITHMETIC, find
from torchpg.compile.check import Call

aten = torch.ops.aten

FILLS = (aten.ones_like.default, aten.zeros_like.default, aten.full_like.default)
NUMPY_TYPES = (torch.float32, torch.float64, torch.int64, torch.bool)


def _owner(node: Any) -> Node:
    """The node whose memory `node` is a view of, or writes into."""
    while node.op == "call_function" and (
        node.target in (getitem, aten._unsafe_view.default)
        or any(result.alias_info for result in node.target._schema.returns)
    ):
        node = node.args[0]
    return node


class _Plan:
    def __init__(self, module: GraphModule, tensors: list[Tensor]) -> None:
        nodes = [node for node in module.graph.nodes if node.op == "call_function"]
        inputs = module.graph.find_nodes(op="placeholder")
        self.values: dict[Node, Any] = {n: x.detach() for n, x in zip(inputs, tensors, strict=True)}
        self.calls: list[Call] = []
        self._free: dict[Any, list[Tensor]] = defaultdict(list)
        self._casts: dict[tuple[Node, torch.dtype], np.ndarray] = {}
        last_use = {_owner(x): node for node in nodes for x in node.all_input_nodes}
        writes = [n for n in nodes if n.target is not getitem and n.target._schema.is_mutable]
        written = {_owner(node) for node in writes}
        constant: set[Node] = set()

        for node in nodes:
            owners = {_owner(x) for x in node.all_input_nodes}
            args, kwargs = map_arg((node.args, node.kwargs), self.values.__getitem__)
            call: Any = partial(node.target, *args, **kwargs)
            if node in writes:
                self._casts.clear()
                self.values[node] = args[0]
                is_copy = node.target is aten.copy_.default
                self.calls.append(_copier(*args[:2]) if is_copy else call)
            elif _owner(node) is not node:
                self.values[node] = call()
            elif (owners <= constant or node.target in FILLS) and node not in written:
                self.values[node] = call()
                constant.add(node)
            else:
                self._compute(node, args, kwargs, call)
            for owner in owners - constant:
                value = self.values[owner]
                if last_use[owner] is node and owner.op != "placeholder" and torch.is_tensor(value):
                    self._free[value.shape, value.stride(), value.dtype].append(value)

    def _buffer(self, like: Any) -> Any:
        if not isinstance(like, Tensor):
            return like and [self._buffer(part) for part in like]
        free = self._free[like.shape, like.stride(), like.dtype]
        return (
            free.pop() if free else torch.empty_strided(like.shape, like.stride(), dtype=like.dtype)
        )

    def _array(self, operand: Any, dtype: torch.dtype) -> np.ndarray:
        """An operand in the result's dtype, since NumPy is slow to mix them."""
        if not isinstance(operand, Node):
            return torch.tensor(operand, dtype=dtype).numpy()
        value = self.values[operand]
        if value.dtype != dtype and (operand, dtype) not in self._casts:
            cast = torch.empty_like(value, dtype=dtype)
            self.calls.append(_copier(cast, value))
            self._casts[operand, dtype] = cast.numpy()
        return value.numpy() if value.dtype == dtype else self._casts[operand, dtype]

    def _compute(self, node: Node, args: Any, kwargs: Any, call: Call) -> None:
        out = self.values[node] = self._buffer(node.meta["val"])
        tensors = [
            x for x in (*map(self.values.get, node.all_input_nodes), out) if torch.is_tensor(x)
        ]
        plain = not kwargs and all(x.dtype in NUMPY_TYPES for x in tensors)
        if plain and node.target in ARITHMETIC and len(args) <= 2 and out.is_floating_point():
            operands = [self._array(operand, out.dtype) for operand in node.args]
            self.calls.append(partial(ARITHMETIC[node.target], *operands, out=out.numpy()))
        elif plain and (function := find(node.target, args)):
            self.calls.append(partial(function, *_as_arrays(args), out=_as_arrays(out)))
        elif node.target is aten._to_copy.default:
            self.calls.append(_copier(out, args[0]))
        elif isinstance(out, Tensor):
            self.calls.append(lambda: out.copy_(call()))
        else:
            used = [user.args[1] for user in node.users]
            self.calls.append(lambda: [out[i].copy_(x) for i, x in enumerate(call()) if i in used])


def _as_arrays(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_arrays(item) for item in value]
    return value.numpy() if isinstance(value, Tensor) else value


def _copier(target: Tensor, source: Tensor) -> Call:
    if target.dtype in NUMPY_TYPES and source.dtype in NUMPY_TYPES:
        return partial(target.numpy().__setitem__, ..., source.numpy())
    return partial(target.copy_, source)


def replay(module: GraphModule, tensors: list[Tensor]) -> Call:
    """The call that runs `module` on `tensors`."""
    parameters = [x for x in tensors if isinstance(x, nn.Parameter)]
    plans: dict[tuple[int, ...], list[Call]] = {}

    def run() -> None:
        addresses = tuple(map(Tensor.data_ptr, parameters))  # A user may assign to `.data`.
        with torch.inference_mode(), np.errstate(all="ignore"):
            if addresses not in plans:
                plans.clear()
                plans[addresses] = _Plan(module, tensors).calls
            for call in plans[addresses]:
                call()

    return run
