import pytest
import torch
from gymnasium.spaces import Box

import torchpg
from torchpg.networks.conv import ChannelsFirst


@pytest.mark.parametrize("inputs", [1, 4, 9, 376])
def test_sparse_weights_leave_no_unit_without_an_input(inputs):
    torch.manual_seed(0)
    network = torchpg.MLP()(inputs, 2)
    layers = [network[i] for i in (0, 3, 6)]
    if inputs <= 3:  # Only then is there a bias, and only in the first layer.
        assert 0 < layers[0].bias.abs().max() <= inputs**-0.5
        layers[0].bias.data.zero_()
    for layer, size in zip(layers, (inputs, 128, 128), strict=True):
        responses = layer(torch.eye(size))
        assert responses.any(0).all() and responses.abs().max() <= size**-0.5
        assert not layer.bias.any()
    density = torch.cat([layer.weight.flatten() for layer in layers]).ne(0).float().mean()
    assert 0.04 < density < 0.065


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_a_new_network_tells_an_input_from_its_double(inputs):
    """LayerNorm(W·x) alone would not, and a pendulum's energy is such a radius."""
    torch.manual_seed(0)
    hidden, x = torchpg.MLP()(inputs, 1)[:3], torch.ones(1, inputs)
    assert (hidden(x) - hidden(2 * x)).norm() > 0.1 * hidden(x).norm()


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((10, 10, 4), (4, 10, 10)),
        ((3, 8, 9), (3, 8, 9)),
        ((4, 10, 10, 7), (28, 10, 10)),
        ((5, 6), (1, 5, 6)),
        ((10, 10, 10), (10, 10, 10)),
    ],
)
def test_any_image_layout_becomes_channels_first(shape, expected):
    assert ChannelsFirst(shape)(torch.zeros(1, *shape)).shape[1:] == expected


def test_a_channels_last_image_keeps_its_pixels_in_place():
    image = torch.rand(1, 6, 5, 3)
    assert torch.equal(ChannelsFirst((6, 5, 3))(image), image.permute(0, 3, 1, 2))


def test_large_images_get_a_strided_network():
    network = torchpg.Conv().build(Box(0, 255, (96, 96, 3)), 5)
    assert network(torch.zeros(1, 96, 96, 3)).shape == (1, 5)
    assert sum(p.numel() for p in network.parameters()) < 200_000
