"""Function approximators, and the options that build them."""

from torchpg.networks.conv import Conv
from torchpg.networks.linear import Linear, MeanAndScale, StateActionLinear
from torchpg.networks.mlp import MLP

__all__ = ["MLP", "Conv", "Linear", "MeanAndScale", "StateActionLinear"]
