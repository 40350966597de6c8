import itertools

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from torchpg import exact

TABLE = np.random.default_rng(0).dirichlet(np.ones(3), size=6)
ONLY_ACTION = [[1.0]] * 3


def chain_of(mdp):
    transitions = np.einsum("sa,sat->st", TABLE, mdp.transitions.numpy())
    return transitions, (TABLE * mdp.rewards.numpy()).sum(-1)


def fork():
    """State 0 falls into state 1, which pays 4 for ever, or into state 2, which pays 8."""
    transitions = [[[0, 0.25, 0.75]], [[0, 1, 0]], [[0, 0, 1]]]
    return exact.FiniteMDP(transitions, [[0], [4], [8]], [1, 0, 0])


@pytest.mark.parametrize(("episodic", "gamma"), [(False, 0.9), (True, 0.9), (True, 1.0)])
def test_discounted_quantities_are_their_series(episodic, gamma):
    mdp = exact.random_mdp(episodic=episodic)
    transitions, rewards = chain_of(mdp)
    series = sum(np.linalg.matrix_power(gamma * transitions, t) for t in range(300))
    values, visits = series @ rewards, mdp.initial.numpy() @ series
    assert np.allclose(exact.state_values(mdp, TABLE, gamma), values)
    assert np.allclose((exact.action_values(mdp, TABLE, gamma).numpy() * TABLE).sum(-1), values)
    assert np.allclose(exact.visit_counts(mdp, TABLE, gamma), visits)
    assert np.allclose(exact.stationary_distribution(mdp, TABLE, gamma), visits / visits.sum())
    assert np.allclose(exact.objective(mdp, TABLE, gamma), mdp.initial.numpy() @ values)


@pytest.mark.parametrize("period", [1, 2, 3, 6])
def test_average_quantities_are_their_limits_over_one_period(period):
    mdp = exact.random_mdp(period=period)
    transitions, rewards = chain_of(mdp)
    assert np.isclose(abs(np.linalg.eigvals(transitions)), 1).sum() == period
    powers = np.stack([np.linalg.matrix_power(transitions, t) for t in range(200)])
    shares = powers[-period:, 0].mean(0)
    values = (powers @ rewards - shares @ rewards).cumsum(0)[-period:].mean(0)
    assert np.allclose(exact.stationary_distribution(mdp, TABLE, None), shares)
    assert np.allclose(exact.objective(mdp, TABLE, None), shares @ rewards)
    assert np.allclose(exact.state_values(mdp, TABLE, None), values)
    assert np.allclose((exact.action_values(mdp, TABLE, None).numpy() * TABLE).sum(-1), values)


def test_several_recurrent_classes_are_weighted_by_the_chance_of_entering_them():
    assert exact.stationary_distribution(fork(), ONLY_ACTION).tolist() == [0, 0.25, 0.75]
    assert exact.objective(fork(), ONLY_ACTION, None).item() == pytest.approx(7)
    assert exact.state_values(fork(), ONLY_ACTION, None).tolist() == pytest.approx([-7, 0, 0])


def test_shares_stay_exact_when_states_are_almost_never_left():
    stay_or_move = [np.eye(4)[[state, (state + 1) % 4]] for state in range(4)]
    mdp = exact.FiniteMDP(stay_or_move, np.zeros((4, 2)), [1, 0, 0, 0])
    policy = [[1, 1e-40 / stay] for stay in (1, 2, 3, 4)]
    assert exact.stationary_distribution(mdp, policy).tolist() == pytest.approx(
        [0.1, 0.2, 0.3, 0.4]
    )
    with pytest.raises(ValueError, match="so rarely"):
        exact.stationary_distribution(mdp, [[1, 1e-320]] * 4)


def test_theorems_that_need_one_recurrent_class_refuse_several_by_name():
    for function in (exact.policy_gradient, exact.natural_gradient):
        with pytest.raises(ValueError, match=r"several recurrent classes \(states 1 and 2"):
            function(fork(), ONLY_ACTION, None)
    with pytest.raises(ValueError, match="several recurrent classes"):
        exact.lstd_fixed_point(fork(), ONLY_ACTION, np.eye(3), 0.9)


def test_an_endless_loop_matters_to_the_total_reward_only_if_it_is_entered():
    arrays = ([[[0, 0]], [[0, 1]]], [[3], [-1]])
    assert exact.objective(exact.FiniteMDP(*arrays, [1, 0]), [[1], [1]], 1.0) == 3
    with pytest.raises(ValueError, match="never terminates from state 1"):
        exact.objective(exact.FiniteMDP(*arrays, [0.5, 0.5]), [[1], [1]], 1.0)


@pytest.mark.parametrize(
    ("episodic", "gamma", "message"),
    [(True, None, "Continuing"), (False, 1.0, "never terminates"), (False, 1.5, "no discount")],
)
def test_an_objective_that_the_mdp_lacks_is_refused(episodic, gamma, message):
    with pytest.raises(ValueError, match=message):
        exact.objective(exact.random_mdp(episodic=episodic), TABLE, gamma)


def best_deterministic(mdp, gamma):
    choices = itertools.product(range(mdp.num_actions), repeat=mdp.num_states)
    tables = (np.eye(mdp.num_actions)[list(choice)] for choice in choices)
    return max(exact.objective(mdp, table, gamma) for table in tables)


@pytest.mark.parametrize(
    ("options", "gamma"), [({}, None), ({"period": 2}, None), ({}, 0.9), ({"episodic": True}, 1.0)]
)
def test_optimal_policy_matches_an_exhaustive_search(options, gamma):
    mdp = exact.random_mdp(4, 3, **options)
    found = exact.objective(mdp, exact.optimal_policy(mdp, gamma), gamma)
    assert_close(found, best_deterministic(mdp, gamma))


@pytest.mark.parametrize("seed", range(10))
def test_optimal_policy_matches_an_exhaustive_search_with_several_classes(seed):
    generator = np.random.default_rng(seed)
    successors = np.maximum(generator.integers(5, size=(5, 2)), [[0], [0], [0], [3], [4]])
    successors[3] = 3
    mdp = exact.FiniteMDP(np.eye(5)[successors], generator.normal(size=(5, 2)), [0.2] * 5)
    found = exact.objective(mdp, exact.optimal_policy(mdp, None), None)
    assert_close(found, best_deterministic(mdp, None))


def test_value_error_weighs_states_by_the_time_spent_in_them():
    mdp = exact.FiniteMDP([[[2 / 3, 1 / 3]], [[1, 0]]], [[0], [0]], [0, 1])
    policy = [[1], [1]]
    assert exact.value_error(mdp, policy, [1, 5], 0.5).item() == pytest.approx(7**0.5)
    assert exact.value_error(mdp, policy, [1, 5], None).item() == pytest.approx(3**0.5)
    assert exact.value_error(mdp, policy, [9, 9], None).item() == pytest.approx(0)


@pytest.mark.parametrize(("episodic", "gamma"), [(False, None), (False, 0.9), (True, 1.0)])
def test_lstd_fixed_point_zeroes_the_expected_td_update(episodic, gamma):
    mdp, lam = exact.random_mdp(episodic=episodic), 0.7
    features = np.random.default_rng(1).normal(size=(6, 2))
    weights = exact.lstd_fixed_point(mdp, TABLE, features, gamma, lam).numpy()
    transitions, rewards = chain_of(mdp)
    restarting = transitions + np.outer(1 - transitions.sum(-1), mdp.initial.numpy())
    shares = np.linalg.matrix_power(restarting, 500)[0]
    if gamma is None:
        assert weights[-1] == pytest.approx(shares @ rewards)
        rewards, weights, gamma = rewards - weights[-1], weights[:-1], 1.0
    errors = rewards + gamma * transitions @ features @ weights - features @ weights
    later = sum(np.linalg.matrix_power(gamma * lam * transitions, k) for k in range(200))
    assert np.allclose(features.T @ (shares * (later @ errors)), 0, atol=1e-12)


def test_average_lstd_with_one_hot_features_gives_the_values_up_to_a_constant():
    mdp = exact.random_mdp(period=2)
    weights = exact.lstd_fixed_point(mdp, TABLE, torch.eye(6), None, 0.5)
    values = exact.state_values(mdp, TABLE, None)
    assert_close(weights[:-1], values - values.mean())


@pytest.mark.parametrize(("gamma", "lam"), [(0.9, 1.5), (None, 1.0)])
def test_traces_that_never_fade_are_refused(gamma, lam):
    with pytest.raises(ValueError, match="lam is"):
        exact.lstd_fixed_point(exact.random_mdp(), TABLE, np.eye(6), gamma, lam)
