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
BLOCK = 16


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
    if rows > 1 or columns == 1 or b.stride(-1) != 1 or inner < 2 * BLOCK:
        return products.sum(-2)
    # Down a column, each addition would wait for the last, and each load would miss the cache.
    # So go along the rows, a block of them at a time.
    whole = inner - inner % BLOCK
    first, *rest = products[..., :whole, :].unflatten(-2, (-1, BLOCK)).unbind(-2)
    total = stored(sum(rest, first)).sum(-2)
    return total if whole == inner else total + products[..., whole:, :].sum(-2)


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
    aten.take.default: lambda x, index: x.reshape(-1)[index.reshape(-1)].reshape(index.shape),
    aten.convolution.default: convolution,
    aten.convolution_backward.default: convolution_backward,
}
