"""Feature maps, and learning over them."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import torchpg
from tests.helpers import feed, learned, ready, tensors

SQUARE = Box(0, 1, (2,), np.float64)
MAPS = [
    torchpg.Tiles(),
    torchpg.Tiles(size=64, wrap=[0]),
    torchpg.Fourier(),
    torchpg.RBF(),
    torchpg.Polynomial(),
]


def phi(features, *points, space=SQUARE):
    return features.build(space)(torch.tensor(points, dtype=torch.float64))


@pytest.mark.parametrize("features", MAPS)
def test_every_map_is_finite_outside_its_bounds_and_on_a_flat_dimension(features):
    space = Box(np.array([0.0, 2.0]), np.array([1.0, 2.0]), dtype=np.float64)
    values = phi(features, [0, 2], [1, 2], [-1e30, 5], [7.25, -1e30], space=space)
    assert values.isfinite().all() and values.any(1).all()
    if isinstance(features, torchpg.Tiles):
        assert values.sum(1).tolist() == [11] * 4


@pytest.mark.parametrize("kind", [torchpg.Tiles, torchpg.Fourier, torchpg.RBF])
def test_unbounded_dimensions_are_named_with_the_key_that_bounds_them(kind):
    env = gym.make("CartPole-v1")
    with pytest.raises(ValueError, match=r"\[1, 3\].*model\.low"):
        torchpg.Agent(env.observation_space, env.action_space, model=kind())
    agent = torchpg.Agent(
        env.observation_space, env.action_space, model=kind(low=[-3] * 4, high=[3] * 4)
    )
    assert agent.probabilities(np.zeros(4)).tolist() == [0.5, 0.5]


def test_tiles_are_shared_in_proportion_to_nearness():
    """Along the first axis the ten tilings' edges are 0.01 apart; the bias is always shared."""
    start, *others = phi(torchpg.Tiles(), *([0.505 + d, 0.505] for d in (0, 0.01, 0.04, 0.1)))
    assert [int(start @ other) for other in others] == [10, 7, 1]


def test_wrapped_tiles_join_the_two_ends():
    for wrap, shared in (([0], 10), (None, 1)):
        low, high = phi(torchpg.Tiles(wrap=wrap), [0.005, 0.505], [0.995, 0.505])
        assert low @ high == shared


def test_hashed_tiles_collide_no_more_than_chance():
    points = torch.rand(20_000, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    distinct = len(torchpg.Tiles().build(SQUARE).indices(points).unique())
    hashed = torchpg.Tiles(size=4096).build(SQUARE).indices(points)
    assert 0 <= hashed.min() <= hashed.max() < 4096
    assert len(hashed.unique()) > 0.97 * 4096 * (1 - np.exp(-distinct / 4096))


def test_dense_bases_by_hand():
    fourier = np.cos(np.pi * np.array([0, 0.5, 0.25, 0.75]))
    np.testing.assert_allclose(phi(torchpg.Fourier(1), [0.25, 0.5])[0], fourier, atol=1e-12)
    bumps = np.exp(-np.array([0.0625, 1.0625, 0.5625, 1.5625]) / 0.5)
    np.testing.assert_allclose(phi(torchpg.RBF(2, width=0.5), [0.25, 0])[0], bumps)
    assert phi(torchpg.Polynomial(), [2, 3])[0].tolist() == [1, 2, 3, 4, 6, 9]


def test_a_basis_too_large_to_build_is_refused_at_once():
    with pytest.raises(ValueError, match="limit is 65,536"):
        torchpg.Fourier().build(Box(0, 1, (40,)))


class DenseTiles(torchpg.Features):
    """The same features as a plain module, which hides that they are sparse."""

    def build(self, space):
        return nn.Sequential(torchpg.Tiles(4, 3, size=32).build(space))


@pytest.mark.parametrize("actions", [Discrete(3), Box(-1, 1, (1,))], ids=["softmax", "gaussian"])
def test_sparse_traces_learn_what_dense_ones_do(compiled, actions):
    options = {
        "algo": torchpg.ActorCritic(0.5, variance_scaled=False),
        "optimizer": torchpg.SGD(0.003, 0.02),
    }
    sparse = torchpg.Agent(
        SQUARE, actions, model=torchpg.Tiles(4, 3, size=32), compile=compiled, **options
    )
    dense = torchpg.Agent(SQUARE, actions, model=DenseTiles(), compile=False, **options)
    for agent in (ready(sparse, compiled), dense):
        feed(agent, 150)
    close = {"rtol": 1e-4, "atol": 1e-5}
    torch.testing.assert_close(
        sparse.policy.network.weight.T, dense.policy.network.linear.weight, **close
    )
    torch.testing.assert_close(sparse.critic.weight.T, dense.critic.linear.weight, **close)
    torch.testing.assert_close(
        sparse.traces["critic.weight"].T, dense.traces["critic.linear.weight"], **close
    )
    expected = dense.pop_metrics()
    for role, size in {"actor": 0.003, "critic": 0.02}.items():  # A table reports one step's size.
        expected[f"{role}_update_norm"] = (
            size * expected["td_error"] * expected[f"{role}_trace_norm"]
        )
    assert sparse.pop_metrics() == pytest.approx(expected, rel=1e-3)


def test_what_a_sparse_step_rewrites_does_not_grow_with_the_table():
    def trace_sizes(size):
        state = tensors(torchpg.Agent(SQUARE, Discrete(2), model=torchpg.Tiles(size=size)))
        return {
            k: x.shape for k, x in state.items() if k.startswith(("state/actor", "state/critic"))
        }

    assert trace_sizes(2**12) == trace_sizes(2**20)


@pytest.mark.parametrize(
    "options",
    [
        {"model": torchpg.Tiles(3, 3), "algo": torchpg.Natural()},
        {"model": torchpg.Fourier(2), "critic": torchpg.LSTDCritic(torchpg.Tiles(2, 3))},
        {
            "model": torchpg.RBF(3),
            "critic": torchpg.LSTDCritic(torchpg.Polynomial()),
            "algo": torchpg.Reinforce(),
        },
    ],
)
def test_compiled_equals_eager_over_feature_maps(options):
    agents = [
        ready(torchpg.Agent(SQUARE, Discrete(2), compile=c, **options), c) for c in (False, True)
    ]
    assert feed(agents[0], 100) == feed(agents[1], 100)
    torch.testing.assert_close(*map(learned, agents), rtol=1e-4, atol=1e-5)
