"""Learning does not depend on the units of rewards or observations."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import torchpg
from tests.helpers import linear, textbook, weight
from torchpg.learning.normalizers import Moments, observe


def trained(compiled, objective, scale=1.0, offset=0.0, stretch=1.0, shift=0.0):
    rule = torchpg.Bounded(0.01, 0.01)
    agent = textbook(compiled, objective=objective, optimizer=rule, normalize=True)
    xs = np.random.default_rng(0).normal(size=(201, 4))
    for x, x_next in pairwise(xs):
        action = agent.act(stretch * x + shift)
        agent.update(scale * (x[0] * action + x[1]) + offset, stretch * x_next + shift)
    return agent


@pytest.mark.parametrize("objective", [torchpg.Discounted(0.9), torchpg.Average()])
@pytest.mark.parametrize("units", [{"scale": 1e6}, {"scale": 1e-6}, {"stretch": 1e3, "shift": 5e4}])
def test_units_do_not_change_what_is_learned(compiled, objective, units):
    plain, scaled = trained(compiled, objective), trained(compiled, objective, **units)
    assert abs(weight(plain.policy)).max() > 0.01
    np.testing.assert_allclose(weight(scaled.policy), weight(plain.policy), atol=1e-7)


def test_a_reward_offset_moves_only_the_average_reward(compiled):
    plain, raised = (trained(compiled, torchpg.Average(), offset=c) for c in (0.0, 100.0))
    np.testing.assert_allclose(weight(raised.policy), weight(plain.policy), atol=1e-7)
    assert raised.average_reward == pytest.approx(plain.average_reward + 100)


@pytest.mark.parametrize("objective", [torchpg.Discounted(0.9), torchpg.Average()])
@pytest.mark.parametrize("reward", [0.0, 1e-6, 1e6])
def test_constant_rewards_and_observations_divide_by_nothing(compiled, objective, reward):
    agent = textbook(compiled, objective=objective, optimizer=torchpg.Bounded(), normalize=True)
    for _ in range(50):
        agent.act(np.full(4, 3.0))
        agent.update(reward, np.full(4, 3.0))
    assert np.isfinite(list(agent.pop_metrics().values())).all()
    assert agent.average_reward == (reward if objective.centering else 0)


def test_one_step_episodes_are_normalised_by_the_observations_that_were_acted_on():
    agent = textbook(False, Discrete(2), policy=linear(4, 2), normalize=True)
    for x in 1000 + np.random.default_rng(0).normal(size=(300, 4)):
        agent.update(float(agent.act(x) == (x[0] > 1000)), np.zeros(4), terminated=True)
    assert [agent.act(np.array([v, 1e3, 1e3, 1e3]), greedy=True) for v in (999, 1001)] == [0, 1]


def test_running_moments_equal_the_batch_ones():
    xs = 1e6 + torch.randn(200, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    moments = Moments.empty(3)
    for x in xs:
        moments = observe(moments, x)
    torch.testing.assert_close(
        (moments.mean, moments.variance), (xs.mean(0), xs.var(0, correction=0))
    )


def test_values_are_reported_in_the_environments_units():
    agent = torchpg.Agent(Discrete(1), Discrete(1), model=torchpg.Linear(), compile=False)
    for _ in range(200):
        agent.act(0)
        agent.update(500.0, 0, terminated=True)
    assert agent.value(0) == pytest.approx(500, rel=0.1)


def test_the_default_linear_critic_outlasts_a_run_of_outliers():
    space = Box(-np.inf, np.inf, (4,), np.float64)
    agent = torchpg.Agent(space, Discrete(2), model=torchpg.Linear())
    rng = np.random.default_rng(0)
    calm, wild = rng.normal(size=(100_000, 4)), np.outer(np.tile([1, -1], 50), np.full(4, 6.0))
    for here, there in pairwise(np.vstack([calm, wild])):
        agent.act(here)
        agent.update(rng.normal(), there)
    assert abs(agent.value(wild[0])) < 100  # The rewards have mean 0, and values a spread of 7.


@pytest.mark.parametrize("normalize", [False, True])
def test_an_average_reward_that_is_set_before_the_first_step_is_kept(normalize):
    options = {"model": torchpg.Linear(), "objective": torchpg.Average(0.01), "compile": False}
    agent = torchpg.Agent(Discrete(2), Discrete(2), normalize=normalize, **options)
    agent.average_reward = 5
    agent.act(0)
    agent.update(1.0, 1)
    assert agent.average_reward == pytest.approx(5 + 0.01 * (1 - 5))
