import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from torchpg import exact

PROBLEMS = [
    ({}, None),
    ({}, 0.9),
    ({"period": 2}, None),
    ({"period": 3}, None),
    ({"period": 3}, 0.9),
    ({"episodic": True}, 0.9),
    ({"episodic": True, "period": 2}, 1.0),
]


def network(seed, inputs=6):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(inputs, 4), nn.Tanh(), nn.Linear(4, 3)).double()


def flat(gradient):
    return torch.cat([value.flatten() for value in gradient.values()])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("options", "gamma"), PROBLEMS)
def test_theorem_equals_autograd_through_the_objective_for_any_baseline(options, gamma, seed):
    mdp, policy = exact.random_mdp(seed=seed, **options), network(seed)
    exact.objective(mdp, policy, gamma).backward()
    expected = {name: parameter.grad for name, parameter in policy.named_parameters()}
    assert flat(expected).norm() > 1e-2
    for baseline in (None, exact.state_values(mdp, policy, gamma), 100 * torch.randn(6)):
        gradient = exact.policy_gradient(mdp, policy, gamma, baseline=baseline)
        assert_close(gradient, expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize(("options", "gamma"), PROBLEMS)
def test_gradient_of_a_table_is_the_slope_along_its_logits(options, gamma):
    mdp = exact.random_mdp(**options)
    logits, direction = torch.tensor(np.random.default_rng(0).normal(size=(2, 6, 3)))
    above, below = (
        exact.objective(mdp, (logits + step * direction).softmax(-1), gamma)
        for step in (1e-5, -1e-5)
    )
    gradient = exact.policy_gradient(mdp, logits.softmax(-1), gamma)["logits"]
    assert_close((gradient * direction).sum(), (above - below) / 2e-5, atol=1e-8, rtol=0)


def test_inputs_replace_the_observations():
    mdp, policy = exact.random_mdp(), network(0, inputs=2)
    inputs = torch.randn(6, 2).double()
    exact.objective(mdp, policy(inputs).softmax(-1), None).backward()
    gradient = exact.policy_gradient(mdp, policy, None, inputs=inputs)
    assert_close(gradient["0.weight"], policy[0].weight.grad)


@pytest.mark.parametrize("function", [exact.policy_gradient, exact.natural_gradient])
def test_a_float32_module_gets_the_float64_answer_even_without_grad_mode(function):
    mdp, policy = exact.random_mdp(), network(0)
    expected = function(mdp, policy, None)
    with torch.no_grad():
        assert_close(function(mdp, policy.float(), None), expected, atol=1e-4, rtol=1e-4)


def test_frozen_parameters_are_left_out_and_unused_ones_get_zero():
    policy = nn.Linear(6, 3)
    policy.bias.requires_grad_(False)
    policy.unused = nn.Parameter(torch.ones(2))
    gradient = exact.policy_gradient(exact.random_mdp(), policy, 0.9)
    assert list(gradient) == ["weight", "unused"]
    assert gradient["unused"].tolist() == [0, 0]
    assert policy.weight.grad is None


@pytest.mark.parametrize("gamma", [None, 0.9])
def test_fisher_matrix_is_the_curvature_of_the_divergence(gamma):
    torch.manual_seed(0)
    mdp, inputs = exact.random_mdp(), torch.randn(6, 2).double()
    policy = nn.Linear(2, 3, bias=False).double()
    table = policy(inputs).softmax(-1).detach()
    weights = exact.visit_counts(mdp, table, gamma)[:, None] * table

    def cross_entropy(theta):
        return -(weights * (inputs @ theta.view(3, 2).T).log_softmax(-1)).sum()

    expected = torch.autograd.functional.hessian(cross_entropy, policy.weight.flatten())
    assert_close(exact.fisher_matrix(mdp, policy, gamma, inputs=inputs), expected)

    gradient = flat(exact.policy_gradient(mdp, policy, gamma, inputs=inputs))
    natural = flat(exact.natural_gradient(mdp, policy, gamma, inputs=inputs))
    assert_close(natural, torch.linalg.pinv(expected, rtol=1e-10) @ gradient)


@pytest.mark.parametrize(("options", "gamma"), PROBLEMS)
def test_natural_gradient_of_a_table_is_its_centred_action_values(options, gamma):
    mdp, table = exact.random_mdp(**options), [[0.2, 0.3, 0.5]] * 6
    values = exact.action_values(mdp, table, gamma)
    natural = exact.natural_gradient(mdp, table, gamma)["logits"]
    assert_close(natural, values - values.mean(-1, keepdim=True))
