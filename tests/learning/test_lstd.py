"""LSTD against direct solves in NumPy."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch

import torchpg
from tests.helpers import textbook, weight
from torchpg import exact

M = 8


def stream(steps, episodes):
    rng = np.random.default_rng(0)
    phi = rng.normal(size=(steps + 1, M))
    ends = episodes & (rng.random((2, steps)) < 0.02)
    return phi[:-1], phi[:-1, 0] + rng.normal(size=steps), phi[1:], *ends


def direct(samples, gamma, lam, epsilon=1.0, forgetting=1.0):
    m = samples[0].shape[1]
    size = m + (gamma is None)
    a, b, z, discount = epsilon * np.eye(size), np.zeros(size), np.zeros(m), gamma or 1.0
    for t, (phi, reward, next_phi, terminated, truncated) in enumerate(zip(*samples, strict=True)):
        z = discount * lam * z + phi
        d = phi - discount * (not terminated) * next_phi
        z_full, d_full = (np.append(x, 1)[:size] for x in (z, d))
        a, b = forgetting * a + np.outer(z_full, d_full), forgetting * b + reward * z_full
        a[t % size, t % size] += (1 - forgetting) * size * epsilon
        z = z * (not (terminated or truncated))
    return np.linalg.solve(a, b)


def updated(lstd, samples):
    for sample in zip(*samples, strict=True):
        lstd.update(*sample)
    return lstd


@pytest.mark.parametrize("gamma", [0.9, None])
def test_the_recursion_equals_the_direct_solve_after_100000_steps(gamma):
    samples = stream(100_000, episodes=gamma is not None)
    lstd, expected = updated(torchpg.LSTD(M, gamma, lam=0.6), samples), direct(samples, gamma, 0.6)
    np.testing.assert_allclose(lstd.weights, expected[:M], atol=1e-8, rtol=0)
    if gamma is None:
        assert lstd.average_reward == pytest.approx(expected[M], abs=1e-8)


@pytest.mark.parametrize("gamma", [0.9, None])
@pytest.mark.parametrize("forgetting", [1.0, 0.99])
def test_updates_and_batches_can_be_mixed(gamma, forgetting):
    samples = stream(300, episodes=gamma is not None)
    lstd = torchpg.LSTD(M, gamma, 0.6, epsilon=2.0, forgetting=forgetting, compile=False)
    updated(lstd, [x[:100] for x in samples]).fit(*(x[100:200] for x in samples))
    lstd = updated(copy.deepcopy(lstd), [x[200:] for x in samples])
    np.testing.assert_allclose(
        lstd.weights, direct(samples, gamma, 0.6, 2.0, forgetting)[:M], atol=1e-9
    )


def test_forgetting_stays_finite_with_features_that_are_never_active():
    lstd, active = torchpg.LSTD(M, 0.5, forgetting=0.99), np.eye(M)[0]
    for _ in range(1_000_000):
        lstd.update(active, 1.0, active)
    # A's entry tends to 0.5/0.01 + ε, with ε rippling as it is restored, and b's to 1/0.01.
    np.testing.assert_allclose(lstd.weights, 100 / 51 * active, atol=3e-3)


@pytest.mark.parametrize("repeats", [1, 2, 5])
def test_a_zero_denominator_loses_no_sample(compiled, repeats):
    phi = np.array([1.0] * repeats + [1, 2, 0.5])[:, None]
    next_phi = np.array([2.0] * repeats + [0, 1, 0])[:, None]
    samples = phi, np.arange(1.0, len(phi) + 1), next_phi, *np.zeros((2, len(phi)), bool)
    lstd = updated(torchpg.LSTD(1, 0.75, epsilon=0.5, compile=compiled), samples)
    np.testing.assert_allclose(lstd.weights, direct(samples, 0.75, 0, 0.5), atol=1e-10)


def test_the_agents_critic_solves_the_same_system_past_a_zero_denominator(compiled):
    critic = torchpg.LSTDCritic(torchpg.Linear(bias=False), epsilon=0.5, forgetting=1.0)
    agent = textbook(compiled, critic=critic, objective=torchpg.Discounted(0.75), lam=0.4)
    xs = np.vstack([[1, 0, 0, 0], [2, 0, 0, 0], np.random.default_rng(0).normal(size=(99, 4))])
    ends = np.arange(100) % 17 == 16
    samples = xs[:-1], xs[:-1, 0] + 1, xs[1:], ends, np.roll(ends, 5)
    for x, reward, x_next, terminated, truncated in zip(*samples, strict=True):
        agent.act(x)
        agent.update(reward, x_next, terminated, truncated)
    np.testing.assert_allclose(weight(agent.critic)[0], direct(samples, 0.75, 0.4, 0.5), atol=1e-9)


def test_the_average_reward_critic_finds_the_gain_and_the_differential_values():
    env = gym.make("torchpg/AccessControl-v0")
    agent = torchpg.Agent(
        env.observation_space,
        env.action_space,
        model=torchpg.Linear(),
        algo=torchpg.Prediction(0.0),
        critic=torchpg.LSTDCritic(forgetting=1.0),
        objective=torchpg.Average(),
    )
    observation, _ = env.reset(seed=0)
    for _ in range(60_000):
        observation, reward, *_ = env.step(agent.act(observation))
        agent.update(reward, observation)
    mdp = exact.FiniteMDP.from_env(env)
    table = torch.tensor(np.array([agent.probabilities(x) for x in mdp.observations]))
    values = torch.tensor([agent.value(x) for x in mdp.observations], dtype=torch.float64)
    assert agent.average_reward == pytest.approx(1.698242, abs=0.04)
    assert exact.value_error(mdp, table, values, None) < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_features": 10**6}, "limit is 4,096"),
        ({"num_features": 2000, "forgetting": 0.99}, "Raise it to 0.995"),
        ({"num_features": 2, "epsilon": 0}, "above 0"),
        ({"num_features": 2, "gamma": 1.2}, "between 0 and 1"),
    ],
)
def test_impossible_settings_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        torchpg.LSTD(**options)


@pytest.mark.parametrize(
    "bad", [([1.0], 0, [0, 0]), ([1, 0], np.nan, [0, 0]), ([1, 0], 1, [np.inf, 0])]
)
def test_a_bad_sample_is_refused_and_changes_nothing(bad):
    lstd = torchpg.LSTD(2, 0.5, compile=False)
    with pytest.raises(ValueError, match="must be"):
        lstd.update(*bad)
    lstd.update([1, 0], 3.0, [0, 0])
    assert lstd.weights.tolist() == [1.5, 0]
