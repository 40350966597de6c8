"""Rewrites that suit a graph to batch size one, so that the compiler can fuse all of it.

Library calls (BLAS, oneDNN) cost more than such small products, and stop an outer product from
fusing into the trace and weight update. So products are spelt out as multiply and sum.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

aten = torch.ops.aten
SMALL = 2**19  # Multiplications in a matrix product, above which a library call wins.
BLOCK = 8


def stored(x: Tensor) -> Tensor:
    """The same values, which the compiler must store once rather than recompute at each use."""
    return x.as_strided(x.shape, x.stride())


def matmul(a: Tensor, b: Tensor) -> Any:
    rows, inner, columns = *a.shape[-2:], b.shape[-1]
    if inner == 1:
        return a * b
    if min(rows, columns) > 1 and a.numel() * columns > SMALL:
        return NotImplemented
    products = a[..., None] * b[..., None, :, :]
    if columns > 1 and b.stride(-1) == 1 and inner > 2 * BLOCK and inner % BLOCK == 0:
        # Down a column, each addition would wait for the last. Add rows a block at a time.
        parts = products.unflatten(-2, (-1, BLOCK)).unbind(-2)
        products = sum(parts[1:], parts[0])
    return products.sum(-2)


def addmm(bias: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Any:
    product = matmul(a, b) if beta == alpha == 1 else NotImplemented
    return product if product is NotImplemented else bias + product


def layer_norm(
    x: Tensor, shape: list[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """In two plain sums, which are several times faster here than Welford's running variance."""
    axes, share = list(range(-len(shape), 0)), 1 / math.prod(shape)
    x = stored(x)
    mean = x.sum(axes, keepdim=True) * share
    inverse_std = ((x - mean).square().sum(axes, keepdim=True) * share + eps).rsqrt()
    y = (x - mean) * inverse_std
    y = y if weight is None else y * weight
    return y if bias is None else y + bias, mean, inverse_std


def clamp(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    """As selections, which are one instruction each. A NaN in `x` still comes through."""
    x = x if low is None else torch.where(low > x, low, x)
    return x if high is None else torch.where(high < x, high, x)


def _patches(x: Tensor, kernel: Any, stride: list[int], padding: list[int]) -> Tensor:
    """[1, C, H, W] to [C·kh·kw, H′, W′]."""
    x = pad(x[0], (padding[-1], padding[-1], padding[0], padding[0])) if any(padding) else x[0]
    windows = x.unfold(1, kernel[0], stride[0]).unfold(2, kernel[1], stride[1])
    return stored(windows.permute(0, 3, 4, 1, 2).flatten(0, 2).contiguous())


def _is_small(
    x: Tensor, weight: Tensor, stride: Any, dilation: Any, transposed: bool, groups: int
) -> bool:
    plain = (
        x.dim() == 4
        and len(stride) == 2
        and len(x) == groups == 1
        and not transposed
        and set(dilation) == {1}
    )
    return plain and weight.numel() * x[0, 0].numel() // math.prod(stride) <= SMALL


def convolution(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Any, dilation: Any,
    transposed: bool, output_padding: Any, groups: int,
) -> Any:  # fmt: skip
    if not _is_small(x, weight, stride, dilation, transposed, groups):
        return NotImplemented
    patches = _patches(x, weight.shape[2:], stride, padding)
    y = (weight.flatten(1) @ patches.flatten(1)).reshape(1, -1, *patches.shape[1:])
    return y if bias is None else y + bias[:, None, None]


def convolution_backward(
    upstream: Tensor, x: Tensor, weight: Tensor, bias_shape: Any, stride: Any, padding: Any,
    dilation: Any, transposed: bool, output_padding: Any, groups: int, wanted: list[bool],
) -> Any:  # fmt: skip
    kernel = weight.shape[2:]
    margin = [side - 1 - amount for side, amount in zip(kernel, padding, strict=False)]
    if not _is_small(x, weight, stride, dilation, transposed, groups):
        return NotImplemented
    if wanted[0] and (set(stride) != {1} or min(margin) < 0):
        return NotImplemented
    patches = _patches(x, kernel, stride, padding).flatten(1)
    gradients = (
        lambda: torch.conv2d(upstream, weight.flip(2, 3).transpose(0, 1), padding=margin),
        lambda: (upstream[0].flatten(1) @ patches.T).reshape(weight.shape),
        lambda: upstream.sum((0, 2, 3)),
    )
    return tuple(
        gradient() if want else None for gradient, want in zip(gradients, wanted, strict=True)
    )


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.mm.default: matmul,
    aten.bmm.default: matmul,
    aten.addmm.default: addmm,
    aten.mv.default: lambda a, x: (a * x).sum(1),
    aten.dot.default: lambda a, b: (a * b).sum(),
    aten.native_layer_norm.default: layer_norm,
    aten.clamp.Tensor: clamp,
    aten.convolution.default: convolution,
    aten.convolution_backward.default: convolution_backward,
}


def store_broadcast_operands(graph: torch.fx.Graph) -> None:
    """Store what is broadcast, in its user's dtype, or it is recomputed for every row or element."""
    done: dict[tuple[torch.fx.Node, torch.dtype], torch.fx.Node] = {}

    def emit(operator: Any, operand: torch.fx.Node, *args: Any) -> torch.fx.Node:
        with graph.inserting_after(operand if operand.op != "placeholder" else first.prev):
            node = graph.call_function(operator, (operand, *args))
        node.meta["val"] = operator(operand.meta["val"], *args)
        return node

    def store(operand: torch.fx.Node, dtype: torch.dtype) -> torch.fx.Node:
        if (operand, dtype) not in done:
            node = operand
            if operand.meta["val"].dtype != dtype:
                node = emit(torch.ops.prims.convert_element_type.default, node, dtype)
            if not _is_input(node):
                value = node.meta["val"]
                node = emit(aten.as_strided.default, node, list(value.shape), list(value.stride()))
            done[operand, dtype] = node
        return done[operand, dtype]

    first = next(node for node in graph.nodes if node.op != "placeholder")
    for node in list(graph.nodes):
        result = node.meta.get("val")
        pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
        if not pointwise or not isinstance(result, Tensor) or result.numel() < 16:
            continue
        for operand in node.all_input_nodes:
            value = operand.meta["val"]
            is_literal = operand.op != "placeholder" and not operand.all_input_nodes
            if 4 * value.numel() <= result.numel() and not is_literal:
                real = value.is_floating_point() and result.is_floating_point()
                node.replace_input_with(
                    operand, store(operand, result.dtype if real else value.dtype)
                )


def _is_input(node: Any) -> bool:
    """Whether `node` is an input of the graph, or a view of one."""
    while getattr(node.target, "is_view", False):
        node = node.args[0]
    return node.op == "placeholder"
