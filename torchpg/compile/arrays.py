"""PyTorch's commonest operators in NumPy, whose calls on small arrays cost a third as much.

Each takes the operator's arguments, with arrays for tensors, and writes into `out`.
"""

from collections.abc import Callable
from math import sqrt
from typing import Any

import numpy as np
import torch

aten = torch.ops.aten
Array = np.ndarray


def _addmm(bias: Array, a: Array, b: Array, out: Array) -> None:
    np.add(np.matmul(a, b, out=out), bias, out=out)


def _where(condition: Array, a: Array, b: Array, out: Array) -> None:
    out[...] = b
    np.copyto(out, a, where=condition)


def _sum(x: Array, axes: Any, keep: bool = False, *, out: Array) -> None:
    np.add.reduce(x, tuple(axes) if axes and x.ndim else None, out=out, keepdims=keep)


def _log_softmax(x: Array, axis: int, _: bool, out: Array) -> None:
    np.subtract(x, np.logaddexp.reduce(x, axis, keepdims=True), out=out)


def _leaky_relu(x: Array, slope: float = 0.01, *, out: Array) -> None:
    (np.maximum if slope <= 1 else np.minimum)(x, np.multiply(x, slope, out=out), out=out)


def _softplus(x: Array, beta: float = 1, threshold: float = 20, *, out: Array) -> None:
    np.divide(np.logaddexp(0, beta * x), beta, out=out)


def _clamp(x: Array, low: Any = None, high: Any = None, *, out: Array) -> None:
    x = x if low is None else np.maximum(x, low, out=out)
    if high is not None:
        np.minimum(x, high, out=out)


def _leaky_relu_backward(upstream: Array, x: Array, slope: float, _: bool, out: Array) -> None:
    np.copyto(np.multiply(upstream, slope, out=out), upstream, where=x > 0)


def _layer_norm(x: Array, shape: Any, weight: Any, bias: Any, eps: float, out: list[Array]) -> None:
    mean = float(np.add.reduce(x, None)) / x.size
    y = np.subtract(x, mean, out=out[0])
    inverse_std = 1 / sqrt(float(np.vdot(y, y)) / x.size + eps)
    y *= inverse_std
    out[1][...], out[2][...] = mean, inverse_std


def _layer_norm_backward(
    upstream: Array, x: Array, shape: Any, mean: Array, inverse_std: Array, *_: Any, out: Any
) -> None:
    centered, scale = x - mean.item(), inverse_std.item()
    centered *= scale * scale * float(np.vdot(upstream, centered)) / x.size
    centered += float(np.add.reduce(upstream, None)) / x.size
    np.multiply(upstream - centered, scale, out=out[0])


ARITHMETIC: dict[Any, Any] = {
    aten.add.Tensor: np.add,
    aten.sub.Tensor: np.subtract,
    aten.rsub.Scalar: lambda a, b, out: np.subtract(b, a, out=out),
    aten.mul.Tensor: np.multiply,
    aten.mul.Scalar: np.multiply,
    aten.div.Tensor: np.divide,
    aten.div.Scalar: np.divide,
    aten.pow.Tensor_Scalar: np.power,
    aten.abs.default: np.abs,
    aten.neg.default: np.negative,
    aten.sqrt.default: np.sqrt,
    aten.exp.default: np.exp,
    aten.log.default: np.log,
    aten.reciprocal.default: np.reciprocal,
    aten.clamp.Tensor: np.maximum,  # With two arguments, it has only a lower bound.
}
"""These take at most two operands, in the result's dtype."""

OTHERS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(getattr(aten, name), overload): function
        for name, function in {
            "gt": np.greater,
            "ge": np.greater_equal,
            "lt": np.less,
            "le": np.less_equal,
            "eq": np.equal,
            "ne": np.not_equal,
        }.items()
        for overload in ("Scalar", "Tensor")
    },
    aten.mm.default: lambda a, b, out: (np.multiply if len(b) == 1 else np.matmul)(a, b, out=out),
    aten.addmm.default: _addmm,
    aten.where.self: _where,
    aten.clamp.default: _clamp,
    aten.sum.default: lambda x, out: np.add.reduce(x, None, out=out),
    aten.mean.default: lambda x, out: np.divide(np.add.reduce(x, None), x.size, out=out),
    aten.leaky_relu.default: _leaky_relu,
    aten.softplus.default: _softplus,
    aten._log_softmax.default: _log_softmax,
    aten.sum.dim_IntList: _sum,
    aten.cat.default: lambda parts, axis=0, *, out: np.concatenate(parts, axis, out=out),
    aten.index_select.default: lambda x, axis, index, out: x.take(index, axis, out),
    aten.argmax.default: lambda x, axis=None, keep=False, *, out: x.argmax(
        axis, out, keepdims=keep
    ),
    aten.leaky_relu_backward.default: _leaky_relu_backward,
    aten.native_layer_norm.default: _layer_norm,
    aten.native_layer_norm_backward.default: _layer_norm_backward,
}


def find(operator: Any, args: Any) -> Callable[..., Any] | None:
    """The entry of `OTHERS` for this call, if it has one that covers these arguments."""
    if operator is aten.softplus.default and len(args) > 2 and args[2] < 20:
        return None  # `_softplus` ignores the threshold, which from 20 up changes only rounding.
    if operator is aten.native_layer_norm.default:
        x, shape, *affine = args[:4]
    elif operator is aten.native_layer_norm_backward.default:
        x, shape, affine = args[1], args[2], args[5:7]
    else:
        return OTHERS.get(operator)
    plain = x.numel() == np.prod(shape) and all(part is None for part in affine)
    return OTHERS[operator] if plain else None
