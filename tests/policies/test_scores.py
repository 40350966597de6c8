"""Autograd's scores against the closed forms."""

import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from torch import nn

import torchpg
from tests.helpers import VECTOR
from torchpg import BernoulliPolicy, GaussianPolicy, SoftmaxPolicy

BOUNDED = Box(np.float32([0, -3]), np.float32([10, 1]))
POLICIES = {
    "softmax": (SoftmaxPolicy, Discrete(5)),
    "several softmaxes": (SoftmaxPolicy, MultiDiscrete([[2, 3], [4, 5]])),
    "bernoulli": (BernoulliPolicy, MultiBinary(3)),
    "gaussian": (GaussianPolicy, BOUNDED),
    "softplus": (lambda: GaussianPolicy(scale="softplus"), BOUNDED),
    "squashed": (lambda: GaussianPolicy(squash=True), BOUNDED),
    "capped": (lambda: GaussianPolicy(max_std=0.1, initial_action=[2, 0]), BOUNDED),
}


def bound(name):
    make, space = POLICIES[name]
    policy = make()
    return policy, policy.bind(space)


def autograd_score(policy, x, action):
    return torch.autograd.grad(
        policy.log_prob(policy(x[None])[0], action), list(policy.parameters())
    )


@pytest.mark.parametrize("name", POLICIES)
@pytest.mark.parametrize("seed", range(3))
def test_every_policy_matches_its_closed_form_through_a_network(name, seed):
    torch.manual_seed(seed)
    policy, outputs = bound(name)
    policy.network = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, outputs))
    assert torchpg.check_score(policy, torch.randn(4)) < 1e-10


@pytest.mark.parametrize("name", POLICIES)
def test_samples_follow_the_density_that_is_scored(name):
    """The score has mean zero, and −log π has mean H, only under the distribution itself."""
    policy, outputs = bound(name)
    rng = np.random.default_rng(0)
    output = torch.tensor(rng.normal(size=outputs) / 2)
    actions = torch.vmap(policy.sample, (None, 0))(
        output, torch.tensor(policy.noise(rng, 20_000, outputs))
    )
    scores = torch.vmap(policy.output_score, (None, 0))(output, actions)
    assert (scores.mean(0).abs() < 4 * scores.std(0) / math.sqrt(20_000)).all()
    if name != "squashed":
        surprise = -torch.vmap(policy.log_prob, (None, 0))(output, actions)
        assert surprise.mean().item() == pytest.approx(policy.entropy(output).item(), abs=0.04)


@pytest.mark.parametrize("seed", range(5))
def test_the_softmax_score_over_state_action_features(seed):
    torch.manual_seed(seed)
    mixing, x = torch.randn(3, 4, 6, dtype=torch.float64), torch.randn(4, dtype=torch.float64)
    network = torchpg.StateActionLinear(lambda s: torch.einsum("bi,aij->baj", s, mixing).sin(), 6)
    nn.init.normal_(network.double().weight)
    (score,) = autograd_score(SoftmaxPolicy(network), x, torch.tensor(seed % 3))
    closed = torchpg.softmax_score(network.weight, network.features(x[None])[0], seed % 3)
    torch.testing.assert_close(score, closed, rtol=0, atol=1e-10)


class Squares(nn.Module):
    def forward(self, x):
        return x[:, :3].square()


@pytest.mark.parametrize("seed", range(5))
def test_the_gaussian_score_with_separate_features_for_mean_and_deviation(seed):
    torch.manual_seed(seed)
    mean, scale = nn.Linear(4, 2, bias=False), nn.Linear(3, 2, bias=False)
    policy = GaussianPolicy(torchpg.MeanAndScale(mean, nn.Sequential(Squares(), scale))).double()
    x, action = torch.randn(4, dtype=torch.float64), torch.randn(2, dtype=torch.float64)
    closed = torchpg.gaussian_score(mean.weight, scale.weight, x, x[:3].square(), action)
    torch.testing.assert_close(autograd_score(policy, x, action), closed, rtol=0, atol=1e-10)


def test_a_gaussian_score_by_hand():
    output = torch.tensor([1, math.log(2)], requires_grad=True)
    GaussianPolicy().log_prob(output, torch.tensor([5.0])).backward()
    assert output.grad.tolist() == pytest.approx([1, 3])


def test_the_squashed_density_is_that_of_tanh_of_a_normal():
    normal = torch.distributions.Normal(torch.tensor(0.3), torch.tensor(-0.2).exp())
    squashed = torch.distributions.TransformedDistribution(
        normal, torch.distributions.TanhTransform()
    )
    found = GaussianPolicy(squash=True).log_prob(torch.tensor([0.3, -0.2]), torch.tensor([0.9]))
    torch.testing.assert_close(found, squashed.log_prob(torch.tensor(0.9).tanh()))


def test_a_uniform_multi_discrete_policy_has_log_probability_minus_log_120():
    policy, outputs = bound("several softmaxes")
    found = policy.log_prob(torch.zeros(outputs), torch.tensor([1, 2, 0, 4]))
    assert found.item() == pytest.approx(-math.log(120))


def test_check_score_catches_a_wrong_density():
    class Wrong(GaussianPolicy):
        def log_prob(self, output, action):
            return super().log_prob(output, action) + output[-1]

    with pytest.raises(AssertionError, match="differs from the closed form"):
        torchpg.check_score(Wrong(nn.Linear(4, 2)), np.ones(4))


def test_check_score_takes_plain_modules_and_an_agents_policy():
    agent = torchpg.Agent(VECTOR, BOUNDED, compile=False)
    assert torchpg.check_score(agent.policy, np.arange(4.0)) < 1e-10
    assert torchpg.check_score(nn.Linear(4, 3), np.ones(4)) < 1e-10
    assert torchpg.check_score(nn.Linear(4, 4), np.ones(4), BOUNDED) < 1e-10
