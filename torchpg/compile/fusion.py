"""Which values a kernel stores, and which it recomputes in the loops that use them.

Vectors and scalars are stored. Matrices are not: then a weight's gradient, trace, step rule and
update become one loop, which passes over that memory once.
"""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

aten = torch.ops.aten
MATRIX = 256  # Elements, from which a pass over a tensor costs more than recomputing it.
CHEAP = 4  # Operations that are quicker to repeat than to store.
SLOW = {getattr(aten, name).default for name in ("reciprocal", "sqrt", "rsqrt", "exp", "log")}
GATHERS = {aten.cat.default, aten.constant_pad_nd.default, aten.index.Tensor}


def _is_pointwise(node: Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ()) or (
        node.target is torch.ops.prims.convert_element_type.default
    )


def _source(node: Any) -> Node:
    while getattr(node.target, "is_view", False):
        node = node.args[0]
    return node


def _uses(node: Node) -> int:
    return sum(_uses(user) if _source(user) is not user else 1 for user in node.users)


def _is_matrix(value: Tensor) -> bool:
    return value.numel() >= MATRIX and sum(size > 1 for size in value.shape) > 1


def _emit(graph: Graph, operator: Any, operand: Node, *args: Any) -> Node:
    anchor = graph.find_nodes(op="placeholder")[-1] if operand.op == "placeholder" else operand
    with graph.inserting_after(anchor):
        node = graph.call_function(operator, (operand, *args))
    node.meta["val"] = operator(operand.meta["val"], *args)
    return node


def _store(graph: Graph, node: Node) -> None:
    """`as_strided` needs real memory, so it is a public way to make the compiler store a value."""
    value = node.meta["val"]
    stored = _emit(graph, aten.as_strided.default, node, list(value.shape), list(value.stride()))
    node.replace_all_uses_with(stored, lambda user: user is not stored)


def plan_stores(graph: Graph) -> None:
    converted: dict[tuple[Node, torch.dtype], Node] = {}
    broadcast: set[Node] = set()
    computed = [
        n for n in graph.nodes if _is_pointwise(n) and isinstance(n.meta.get("val"), Tensor)
    ]
    for node in computed:
        result = node.meta["val"]
        for operand in node.all_input_nodes:
            value = operand.meta["val"]
            if value.numel() == result.numel():
                continue
            if value.dtype == torch.float64 and result.dtype == torch.float32:
                if (operand, result.dtype) not in converted:
                    convert = torch.ops.prims.convert_element_type.default
                    converted[operand, result.dtype] = _emit(graph, convert, operand, result.dtype)
                node.replace_input_with(operand, converted[operand, result.dtype])
            else:
                broadcast.add(_source(operand))

    work: dict[Node, set[Node]] = {}  # The operations that each use of a value would repeat.
    for node in computed:
        value = node.meta["val"]
        steps = {node}.union(*(work.get(_source(x), ()) for x in node.all_input_nodes))
        slow = any(step.target in SLOW for step in steps)
        reused = _uses(node) > 1 and (slow or (len(steps) > CHEAP and not _is_matrix(value)))
        is_mask = value.dtype == torch.bool and value.numel() > 1  # Very slow to store.
        if (reused or node in broadcast) and not is_mask:
            _store(graph, node)
        else:
            work[node] = steps
    gathered = [n for n in graph.nodes if n in broadcast and n.target in GATHERS]
    for node in (*gathered, *converted.values()):
        _store(graph, node)
