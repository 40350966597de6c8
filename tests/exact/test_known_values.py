"""Values that are published, or that follow from a line of algebra."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

from torchpg import exact


def load(name):
    return exact.FiniteMDP.from_env(gym.make(f"torchpg/{name}-v0"))


def everywhere(mdp, *probabilities):
    return [probabilities] * mdp.num_states


@pytest.mark.parametrize("p", [0.05, 0.5, 2 - math.sqrt(2), 0.95])
def test_short_corridor_value_is_the_closed_form(p):
    mdp = load("ShortCorridor")
    value = exact.objective(mdp, everywhere(mdp, 1 - p, p), 1.0)
    assert value.item() == pytest.approx((2 * p - 4) / (p * (1 - p)), abs=1e-10)


def test_short_corridor_is_best_played_at_random():
    mdp = load("ShortCorridor")
    best = exact.optimal_policy(mdp, 1.0)
    assert best[:, 1].tolist() == pytest.approx([2 - math.sqrt(2)] * 3, abs=1e-6)
    assert exact.objective(mdp, best, 1.0).item() == pytest.approx(-11.656854, abs=1e-6)


def test_short_corridor_takes_three_steps_for_a_policy_that_sees_the_state():
    mdp = load("ShortCorridor")
    assert exact.optimal_policy(mdp, 1.0, by_state=True).tolist() == [[0, 1], [1, 0], [0, 1]]


def test_short_corridor_gradient_at_even_odds_is_two():
    mdp, policy = load("ShortCorridor"), nn.Linear(1, 2, bias=False)
    nn.init.zeros_(policy.weight)
    assert exact.objective(mdp, policy, 1.0).item() == pytest.approx(-12)
    gradient = exact.policy_gradient(mdp, policy, 1.0)
    assert gradient["weight"].flatten().tolist() == pytest.approx([-2, 2])


def test_access_control_gains_are_the_known_ones():
    mdp = load("AccessControl")
    policies = [exact.optimal_policy(mdp, None), everywhere(mdp, 0.5, 0.5), everywhere(mdp, 0, 1)]
    gains = [exact.objective(mdp, policy, None).item() for policy in policies]
    assert gains == pytest.approx([2.747642, 1.698242, 2.181413], abs=1e-6)


def test_river_swim_is_best_swum_to_the_right():
    mdp = load("RiverSwim")
    best = exact.optimal_policy(mdp, None)
    assert best.tolist() == [[0, 1]] * 6
    assert exact.objective(mdp, best, None).item() == pytest.approx(0.428622, abs=1e-6)
    assert exact.objective(mdp, everywhere(mdp, 1, 0), None).item() == pytest.approx(0.005)


def test_two_loops_pay_a_fifth_and_two_fifths():
    mdp = load("TwoLoops")
    policies = [everywhere(mdp, 1, 0), everywhere(mdp, 0, 1), exact.optimal_policy(mdp, None)]
    gains = [exact.objective(mdp, policy, None).item() for policy in policies]
    assert gains == pytest.approx([0.2, 0.4, 0.4])


@pytest.mark.parametrize(("gamma", "loop"), [(0.5, 0), (0.8408, 0), (0.8410, 1), (0.99, 1)])
def test_discounting_picks_the_worse_loop_below_the_threshold(gamma, loop):
    assert exact.optimal_policy(load("TwoLoops"), gamma)[0, loop] == 1


@pytest.mark.parametrize("lam", [0.0, 0.5, 1.0])
def test_boyan_chain_weights_are_the_known_ones(lam):
    mdp = load("BoyanChain")
    weights = exact.lstd_fixed_point(mdp, everywhere(mdp, 1), mdp.inputs, 1.0, lam)
    assert weights.tolist() == pytest.approx([-24, -16, -8, 0], abs=1e-9)


def test_random_walk_values_are_linear():
    mdp = load("RandomWalk")
    values = exact.state_values(mdp, everywhere(mdp, 1), 1.0)
    assert_close(values, (torch.arange(1, 20).double() - 10) / 10)


def test_random_walk_visits_fall_linearly_from_the_middle():
    mdp = load("RandomWalk")
    expected = 10 - (torch.arange(1, 20).double() - 10).abs()
    assert_close(exact.visit_counts(mdp, everywhere(mdp, 1), 1.0), expected)
    assert_close(exact.stationary_distribution(mdp, everywhere(mdp, 1)), expected / 100)


class SharedGo(nn.Module):
    def __init__(self):
        super().__init__()
        self.go = nn.Parameter(torch.zeros((), dtype=torch.float64))

    def forward(self, _):
        return torch.stack([torch.zeros_like(self.go), self.go])[None]


def test_dropping_gamma_to_the_t_reverses_the_gradient():
    transitions = np.zeros((2, 2, 2))
    transitions[0, 1, 1] = 1
    mdp, policy = exact.FiniteMDP(transitions, [[1, 0], [0, 1.6]], [1, 0]), SharedGo()
    assert exact.policy_gradient(mdp, policy, 0.5)["go"].item() == pytest.approx(-0.05)

    slope_of_policy = torch.tensor([-0.25, 0.25]).double()
    undiscounted = exact.visit_counts(mdp, policy, 1.0)
    biased = undiscounted @ exact.action_values(mdp, policy, 0.5) @ slope_of_policy
    assert biased.item() == pytest.approx(0.05)
