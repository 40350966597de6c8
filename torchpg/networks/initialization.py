"""Initial weights."""

from typing import TypeVar

import torch
from torch import Tensor, nn

DENSITY = 0.05
Module = TypeVar("Module", bound=nn.Module)


@torch.no_grad()
def zero_(module: Module) -> Module:
    for parameter in module.parameters():
        parameter.zero_()
    return module


@torch.no_grad()
def sparse_(weights: list[Tensor]) -> None:
    """Fill each [out, in, …] weight with U(±1/√in), of which 5% are nonzero overall.

    A layer's density is min(1, c·(in + out)/(in·out)), so small layers are denser, and every unit
    keeps at least one input.
    """
    shapes = [(len(weight), weight[0].numel()) for weight in weights]
    c = max(DENSITY * sum(a * b for a, b in shapes) / sum(a + b for a, b in shapes), 2.0)
    for weight, (outputs, inputs) in zip(weights, shapes, strict=True):
        draws = torch.rand(outputs, inputs)
        density = c * (inputs + outputs) / (inputs * outputs)
        kept = (draws < density) | (draws == draws.amin(1, keepdim=True))
        values = (2 * torch.rand(outputs, inputs) - 1) / inputs**0.5
        weight.copy_((values * kept).reshape(weight.shape))


def zero_output_(network: nn.Module, outputs: int) -> None:
    """Make `network` output zeros, by clearing the last linear layers, which give its outputs."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    while layers and 0 < layers[-1].out_features <= outputs:
        outputs -= zero_(layers.pop()).out_features
