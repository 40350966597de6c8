"""Tracing a function, autograd included, into a graph in which every tensor is an input."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.overrides import TorchFunctionMode

from torchpg.compile import inductor

READS_VALUES = frozenset(
    ["__bool__", "__int__", "__index__", "__float__", "__array__", "item", "numpy", "tolist"]
)


class NotTraceableError(Exception):
    """The function does something that a graph would get wrong."""


class Graph(NamedTuple):
    module: GraphModule
    """Takes the traced tensors, then `constants`, and writes its results into the former."""
    constants: list[Tensor]


class _RefuseValues(TorchFunctionMode):
    """A value read into Python would be frozen into the graph without any error."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name in READS_VALUES:
            raise NotTraceableError(
                f"it branches on a tensor's value or reads it into Python (Tensor.{name})"
            )
        return func(*args, **(kwargs or {}))


def _has_dynamic_shape(node: torch.fx.Node) -> bool:
    if node.target is torch.ops.aten.index.Tensor:
        indices: Any = node.args[1]
        return any(i is not None and i.meta["val"].dtype == torch.bool for i in indices)
    return torch.Tag.dynamic_output_shape in getattr(node.target, "tags", ())


def trace(function: Callable[[list[Tensor]], None], tensors: list[Tensor]) -> Graph:
    """Record `function`, which writes into `tensors`, as it runs on copies of them."""

    def guarded(copies: list[Tensor]) -> tuple[()]:
        with _RefuseValues():
            function(copies)
        return ()

    module = inductor.record(guarded, [tensor.detach().clone() for tensor in tensors])
    graph = module.graph
    for node in graph.nodes:
        if _has_dynamic_shape(node):
            raise NotTraceableError(f"a tensor's shape depends on data ({node.target})")
    graph.eliminate_dead_code()
    last_input = graph.find_nodes(op="placeholder")[-1]
    inputs: dict[int, torch.fx.Node] = {}
    constants: list[Tensor] = []
    for node in list(graph.nodes):
        if node.op == "get_attr":
            # A constant baked into a cached build would be served, stale, to the next agent.
            constant = attrgetter(node.target)(module)
            if id(constant) not in inputs:
                with graph.inserting_after(last_input):
                    last_input = inputs[id(constant)] = graph.placeholder(f"constant{len(inputs)}")
                constants.append(constant)
            node.replace_all_uses_with(inputs[id(constant)])
            graph.erase_node(node)
    return Graph(GraphModule({}, graph), constants)
