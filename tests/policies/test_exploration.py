"""Where a new policy's actions fall."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import torchpg
from tests.helpers import VECTOR
from torchpg.learning.directions import Evidence

RANGE = Box(0, 1000, (1,), np.float64)


def first_actions(space, count=1500, **options):
    policy = torchpg.PolicyOptions(**options)
    agent = torchpg.Agent(VECTOR, space, policy=policy, model=torchpg.MLP([8]), compile=False)
    return np.array([agent.act(np.ones(4), learn=False) for _ in range(count)])


def test_a_wide_range_is_explored_as_the_unit_one_is():
    unit = first_actions(Box(-1, 1, (1,), np.float64))
    assert unit.min() == -1 and unit.max() == 1
    np.testing.assert_allclose(first_actions(RANGE), 500 + 500 * unit)


@pytest.mark.parametrize("options", [{}, {"scale": "exp"}, {"squash": True}])
def test_a_safe_start_is_in_the_actions_own_units(options):
    actions = first_actions(RANGE, initial_action=200, initial_std=5, **options)
    assert actions.mean() == pytest.approx(200, abs=0.6)
    assert actions.std() == pytest.approx(5, rel=0.08)


@pytest.mark.parametrize("scale", ["exp", "softplus"])
def test_the_deviation_never_exceeds_its_cap_and_can_always_come_back_down(scale):
    policy = torchpg.GaussianPolicy(scale=scale, max_std=20)
    policy.bind(RANGE)
    for raw in (-3.0, 0.0, 0.5, 4.0):
        output = torch.tensor([0.0, raw], requires_grad=True)
        std = policy.statistics(output)["std"]
        std.backward()
        assert 0 < std <= 20.0001 and output.grad[1] != 0


def test_the_default_network_starts_in_the_middle_at_two_fifths_of_the_radius():
    actions = first_actions(RANGE)
    assert actions.mean() == pytest.approx(500, abs=20)
    assert actions.std() == pytest.approx(0.4 * 500, rel=0.08)


def test_initial_probabilities_set_a_softmax_policys_start():
    options = torchpg.PolicyOptions(initial_probabilities=[0.95, 0.05])
    agent = torchpg.Agent(VECTOR, Discrete(2), policy=options)
    np.testing.assert_allclose(agent.probabilities(np.ones(4)), [0.95, 0.05], rtol=1e-6)


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (RANGE, {"initial_action": 2000}, "lies outside"),
        (RANGE, {"initial_std": 0}, "above 0"),
        (RANGE, {"initial_std": 9, "max_std": 2}, "exceeds"),
        (RANGE, {"initial_action": [1, 2]}, "must be one number"),
        (RANGE, {"scale": "tanh"}, "exp or softplus"),
        (Box(0, np.inf, (1,)), {"squash": True}, "bounded"),
        (Discrete(2), {"max_std": 1}, "does not apply"),
    ],
)
def test_impossible_options_are_named(space, options, message):
    with pytest.raises(ValueError, match=message):
        first_actions(space, **options)


def test_the_bonus_pulls_a_mean_back_only_from_beyond_the_bounds():
    policy = torchpg.GaussianPolicy()
    policy.bind(Box(-1, 1, (2,)))
    output = torch.tensor([0.9, 1.5, 0.0, 0.0], requires_grad=True)
    policy.exploration(output).backward()
    assert output.grad.tolist() == pytest.approx([0, -2 * 0.5 / 2, 1, 1])


@pytest.mark.parametrize(("share", "slope"), [(0.5, 1), (0.1 / np.e, 1 + 2 * 100)])
def test_with_no_resets_the_bonus_holds_the_deviation_near_a_tenth_of_its_start(share, slope):
    """With A = μ, ∂ log π/∂ log σ is −1, and ∂H/∂ log σ is 1 + 200·log(σ₀/10σ) below the floor."""
    policy = torchpg.PolicyOptions(scale="exp", initial_std=50)
    agent = torchpg.Agent(VECTOR, RANGE, policy=policy, objective=torchpg.Average(), compile=False)
    output = torch.tensor([0.0, np.log(share)], requires_grad=True)
    evidence = Evidence(torch.zeros(1), torch.tensor(1.0), None, torch.tensor(0.01))
    agent.engine.learner.direction.objective(agent.policy, output, evidence).backward()
    assert float(output.grad[1]) == pytest.approx(-1 + 0.01 * slope, rel=1e-4)
