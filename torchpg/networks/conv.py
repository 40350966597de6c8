"""The convolutional network, for images."""

import math
from dataclasses import dataclass, field

from gymnasium import Space
from gymnasium.spaces import Box
from torch import Tensor, nn

from torchpg.networks.mlp import MLP, activation, initialize_
from torchpg.options import check_count

LARGE_FROM = 64  # Pixels on the shorter side.


class ChannelsFirst(nn.Module):
    """Any image layout to [batch, channels, height, width].

    Height and width are the two adjacent axes with the most pixels. The other axes, stacked
    frames among them, become channels.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        axis = max(range(len(shape) - 1), key=lambda i: shape[i] * shape[i + 1])
        self.before, self.after = math.prod(shape[:axis]), math.prod(shape[axis + 2 :])
        self.size = shape[axis : axis + 2]

    def forward(self, x: Tensor) -> Tensor:
        images = x.reshape(-1, self.before, *self.size, self.after)
        return images.permute(0, 1, 4, 2, 3).flatten(1, 2)


@dataclass
class Conv:
    """Convolutions, each with LayerNorm and LeakyReLU, then an MLP.

    By default: one 3×3 layer of 16 channels, or from 64 pixels a side, three layers with
    channels (32, 64, 64), kernels (8, 4, 3) and strides (5, 3, 2).
    """

    channels: list[int] | None = None
    kernels: list[int] | None = None
    strides: list[int] | None = None
    hidden: list[int] = field(default_factory=lambda: [128])

    def __post_init__(self) -> None:
        for key in ("channels", "kernels", "strides", "hidden"):
            for value in getattr(self, key) or ():
                check_count(f"Each value in model.{key}", value)

    def build(self, space: Space, outputs: int) -> nn.Module:
        if not isinstance(space, Box) or len(space.shape) < 2:
            raise ValueError(
                f"model=conv needs images (a Box with 2 or more axes), but the observations are "
                f"{space}. Use model=mlp."
            )
        image = ChannelsFirst(space.shape)
        depth, size = image.before * image.after, list(image.size)
        large = min(size) >= LARGE_FROM and self.channels is None
        channels = self.channels or ([32, 64, 64] if large else [16])
        kernels = self.kernels or ([8, 4, 3] if large else [min(3, *size)] * len(channels))
        strides = self.strides or ([5, 3, 2] if large else [1] * len(channels))
        if not len(channels) == len(kernels) == len(strides):
            raise ValueError(
                f"model.channels {channels}, model.kernels {kernels} and model.strides {strides} "
                "must have one value a layer."
            )
        layers: list[nn.Module] = [image]
        for width, kernel, stride in zip(channels, kernels, strides, strict=True):
            if kernel > min(size):
                raise ValueError(
                    f"A kernel of {kernel} exceeds its {size} input: lower model.kernels."
                )
            size = [(side - kernel) // stride + 1 for side in size]
            layers += [nn.Conv2d(depth, width, kernel, stride), *activation([width, *size])]
            depth = width
        head = MLP(self.hidden).layers(depth * math.prod(size), outputs)
        return initialize_(nn.Sequential(*layers, nn.Flatten(), *head))
