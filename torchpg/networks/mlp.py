"""The default network."""

from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn

from torchpg.networks.initialization import sparse_, zero_
from torchpg.options import check_count

FEW, NARROW = 3, 64  # Inputs.


class NarrowLinear(nn.Module):
    """`nn.Linear` with its weight stored [in, out], so that few inputs still fill SIMD vectors."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(inputs, outputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


def activation(shape: int | list[int]) -> list[nn.Module]:
    return [nn.LayerNorm(shape, elementwise_affine=False), nn.LeakyReLU()]


def initialize_(network: nn.Sequential) -> nn.Sequential:
    """Sparse weights and zero biases."""
    layers = [
        layer for layer in zero_(network) if hasattr(layer, "bias") and layer.bias is not None
    ]
    sparse_([x.weight.T if isinstance(x, NarrowLinear) else x.weight for x in layers])  # type: ignore[misc]
    return network


@dataclass
class MLP:
    """Blocks of Linear, LayerNorm without affine and LeakyReLU, then a linear output."""

    hidden: list[int] = field(default_factory=lambda: [128, 128])

    def __post_init__(self) -> None:
        for width in self.hidden:
            check_count("Each width in model.hidden", width, low=2)

    def layers(self, inputs: int, outputs: int) -> list[nn.Module]:
        sizes = [inputs, *self.hidden]
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise(sizes):
            narrow = not layers and fan_in < NARROW
            layers += [
                (NarrowLinear if narrow else nn.Linear)(fan_in, fan_out),
                *activation(fan_out),
            ]
        return [*layers, nn.Linear(sizes[-1], outputs)]

    def __call__(self, inputs: int, outputs: int) -> nn.Module:
        layers = self.layers(inputs, outputs)
        network = initialize_(nn.Sequential(*layers))
        # LayerNorm(W·x) is the same for x and 2x. With few inputs, that hides much of the state.
        if inputs <= FEW and isinstance(first := layers[0], NarrowLinear):
            nn.init.uniform_(first.bias, -(inputs**-0.5), inputs**-0.5)
        return network
