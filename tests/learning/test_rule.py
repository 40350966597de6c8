"""The rule against hand calculations and an independent transcription in NumPy."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import torchpg
from tests.helpers import VECTOR, linear, textbook, weight

E = np.eye(4)
WIDE = Box(-np.inf, np.inf, (1,), np.float64)
UNIT = Box(-1, 1, (1,), np.float64)


def softmax_score(theta, x, action):
    p = np.exp(theta @ x) / np.exp(theta @ x).sum()
    return np.outer(np.eye(len(p))[action] - p, x)


def gaussian_score(theta, x, action):
    mean, std = theta[0] @ x, np.exp(theta[1] @ x)
    return np.outer([(action[0] - mean) / std**2, (action[0] - mean) ** 2 / std**2 - 1], x)


@pytest.mark.parametrize("actions", [Discrete(3), WIDE], ids=["softmax", "gaussian"])
@pytest.mark.parametrize("average", [False, True], ids=["discounted", "average"])
def test_a_thousand_steps_match_a_numpy_transcription(compiled, actions, average):
    gamma, lam, rate, critic_lr, actor_lr = 1.0 if average else 0.9, 0.7, 0.02, 0.03, 0.004
    objective = torchpg.Average(rate) if average else torchpg.Discounted(gamma)
    agent = textbook(compiled, actions, lam, actor_lr, critic_lr, objective=objective)
    score = softmax_score if isinstance(actions, Discrete) else gaussian_score
    theta, w, mean_reward = weight(agent.policy), np.zeros(4), 0.0
    z_theta, z_w = np.zeros_like(theta), np.zeros(4)
    rng = np.random.default_rng(0)
    x = rng.normal(size=4) / 2
    for _ in range(1000):
        action = agent.act(x)
        reward, x_next = x[0] * np.tanh(np.sum(action)) + rng.normal(), rng.normal(size=4) / 2
        terminated, truncated = not average and rng.random() < 0.03, rng.random() < 0.03
        agent.update(reward, x_next, terminated, truncated)

        delta = reward - mean_reward + gamma * (not terminated) * (w @ x_next) - w @ x
        mean_reward += average * rate * delta
        z_w = gamma * lam * z_w + x
        z_theta = gamma * lam * z_theta + score(theta, x, action)
        w, theta = w + critic_lr * delta * z_w, theta + actor_lr * delta * z_theta
        x = x_next
        if terminated or truncated:
            z_w, z_theta, x = 0 * z_w, 0 * z_theta, rng.normal(size=4) / 2

    assert abs(theta).max() > 0.05
    np.testing.assert_allclose(weight(agent.policy), theta, atol=1e-10)
    np.testing.assert_allclose(weight(agent.critic)[0], w, atol=1e-10)
    np.testing.assert_allclose(agent.traces["policy.weight"], z_theta, atol=1e-10)
    np.testing.assert_allclose(agent.traces["critic.weight"][0], z_w, atol=1e-10)
    assert agent.average_reward == pytest.approx(mean_reward, abs=1e-10)


@pytest.mark.parametrize(
    ("terminated", "truncated", "delta"), [(False, True, 10), (True, False, 1), (True, True, 1)]
)
def test_only_a_truncation_bootstraps_from_the_final_observation(
    compiled, terminated, truncated, delta
):
    agent = textbook(compiled, critic=linear(4, 1, [0, 10, 0, 0]), critic_lr=1.0)
    agent.act(E[0])
    agent.update(1.0, E[1], terminated, truncated)
    assert weight(agent.critic)[0, 0] == pytest.approx(delta)


def test_traces_clear_after_the_last_update_and_not_before(compiled):
    agent = textbook(compiled)
    agent.act(E[0])
    agent.update(0.0, E[1])
    agent.act(E[1])
    agent.update(1.0, E[2], terminated=True)
    np.testing.assert_allclose(weight(agent.critic)[0], [0.072, 0.1, 0, 0])
    assert not any(trace.any() for trace in agent.traces.values())


@pytest.mark.parametrize("gap", ["terminated", "truncated", "interrupt", "second act"])
def test_no_credit_crosses_a_gap_in_the_stream(compiled, gap):
    agent = textbook(compiled)
    agent.act(E[0])
    agent.update(0.0, E[1], gap == "terminated", gap == "truncated")
    if gap == "interrupt":
        agent.interrupt()
    if gap == "second act":
        agent.act(E[1])
    agent.act(E[2])
    agent.update(1.0, E[3])
    np.testing.assert_allclose(weight(agent.critic)[0], [0, 0, 0.1, 0])
    assert weight(agent.policy).any(axis=0).tolist() == [False, False, True, False]


def test_the_environment_gets_the_clipped_action_and_the_score_the_sampled_one(compiled):
    policy = [[5, 0, 0, 0], [np.log(0.5), 0, 0, 0]]
    free, bounded = (textbook(compiled, s, policy=linear(4, 2, policy)) for s in (WIDE, UNIT))
    sample = free.act(E[0])[0]
    assert bounded.act(E[0]) == 1 < sample
    bounded.update(0.0, E[1])
    expected = [(sample - 5) / 0.25, (sample - 5) ** 2 / 0.25 - 1]
    np.testing.assert_allclose(bounded.traces["policy.weight"][:, 0], expected)


def test_a_takeover_gives_the_actor_no_credit_and_cuts_its_trace(compiled):
    agent = textbook(compiled)
    agent.act(E[0])
    agent.update(0.0, E[1])
    agent.act(E[1])
    agent.update(1.0, E[2], overridden=True)
    assert not weight(agent.policy).any()
    assert not agent.traces["policy.weight"].any()
    np.testing.assert_allclose(weight(agent.critic)[0], [0.072, 0.1, 0, 0])


def test_masked_actions_have_no_probability_and_no_gradient(compiled):
    agent = textbook(
        compiled, policy=linear(4, 3, [[0] * 4, [9] * 4, [0] * 4]), lam=0.0, actor_lr=0
    )
    for _ in range(30):
        action = agent.act(E[0], mask=[1, 0, 1])
        agent.update(0.0, E[0])
        expected = {0: [0.5, 0, -0.5], 2: [-0.5, 0, 0.5]}[action]
        np.testing.assert_allclose(agent.traces["policy.weight"][:, 0], expected)
    assert agent.act(E[0], greedy=True) == 1
    with pytest.raises(ValueError, match="allows no action"):
        agent.act(E[0], mask=[0, 0, 0])


def test_the_entropy_bonus_follows_the_sign_of_the_td_error(compiled):
    logits = np.array([1.0, 0.0, -1.0])
    p = np.exp(logits) / np.exp(logits).sum()
    entropy_gradient = -p * (np.log(p) - p @ np.log(p))
    for reward in (2.0, -2.0):
        policy, algo = linear(4, 3, np.outer(logits, E[0])), torchpg.ActorCritic(entropy=0.3)
        agent = textbook(compiled, policy=policy, algo=algo)
        action = agent.act(E[0])
        agent.update(reward, E[1])
        step = 0.1 * (reward * (np.eye(3)[action] - p) + 0.3 * abs(reward) * entropy_gradient)
        np.testing.assert_allclose(weight(policy)[:, 0], logits + step)


@pytest.mark.parametrize(("std", "pace"), [(2.0, 1.0), (0.345, 0.5), (1e-3, 0.1)])
def test_a_paced_actor_slows_in_proportion_to_its_deviation(compiled, std, pace):
    policy = linear(4, 2, np.outer([0, np.log(std)], E[0]))
    algo = torchpg.ActorCritic(entropy=0.0, paced=True)
    agent = textbook(compiled, Box(-np.inf, np.inf, (1,), np.float64), policy=policy, algo=algo)
    action = agent.act(E[0])[0]
    agent.update(1.0, E[1])
    assert weight(policy)[0, 0] == pytest.approx(0.1 * pace * action / std**2)


def test_variance_scaling_multiplies_the_score_by_the_variance():
    policy = linear(4, 2, np.outer([1, np.log(2)], E[0]))
    algo = torchpg.ActorCritic(entropy=0.0, variance_scaled=True)
    agent = textbook(False, Box(-np.inf, np.inf, (1,), np.float64), policy=policy, algo=algo)
    error = agent.act(E[0])[0] - 1
    agent.update(1.0, E[1])
    assert agent.traces["policy.weight"][:, 0].tolist() == pytest.approx([error, error**2 - 4])


def test_huge_logits_stay_finite(compiled):
    agent = textbook(
        compiled,
        policy=linear(4, 3, np.outer([1e4, -1e4, 0], E[0])),
        algo=torchpg.ActorCritic(entropy=0.2),
    )
    for _ in range(20):
        assert agent.act(E[0]) == 0
        agent.update(1.0, E[0])
    assert np.isfinite(weight(agent.policy)).all()


@pytest.mark.parametrize("actions", [Discrete(3), UNIT], ids=["softmax", "gaussian"])
def test_a_million_steps_that_favour_one_action_stay_finite(actions):
    agent = textbook(True, actions, lam=0.0, actor_lr=0.05)
    x = E[0]
    for _ in range(1_000_000):
        action = agent.act(x)
        agent.update(
            -abs(action - 0.2) if isinstance(action, int) else -abs(action[0] - 0.2), x, True
        )
    assert np.isfinite(weight(agent.policy)).all()
    assert np.isfinite(list(agent.pop_metrics().values())).all()


def test_a_shared_trunk_gets_both_gradients_from_before_the_update(compiled):
    torch.manual_seed(0)
    trunk, frozen = nn.Linear(4, 5), nn.Linear(5, 5).requires_grad_(False)
    policy = nn.Sequential(trunk, nn.Tanh(), frozen, nn.Linear(5, 3)).double()
    critic = nn.Sequential(trunk, nn.Tanh(), nn.Linear(5, 1)).double()
    policy.unused = nn.Parameter(torch.ones(2, dtype=torch.float64))
    agent = textbook(compiled, policy=policy, critic=critic, actor_lr=0.3, critic_lr=0.2)
    x, y = torch.randn(2, 4, dtype=torch.float64)
    action = agent.act(x.numpy())

    delta = (1 + 0.9 * critic(y) - critic(x)).item()
    (delta * (0.3 * policy(x).log_softmax(0)[action] + 0.2 * critic(x)[0])).backward()
    parameters = list(nn.ModuleList([policy, critic]).parameters())
    expected = [p.detach() + (0 if p.grad is None else p.grad) for p in parameters]
    agent.update(1.0, y.numpy())
    torch.testing.assert_close([p.detach() for p in parameters], expected, rtol=0, atol=1e-12)


def test_centering_subtracts_a_learned_average_while_discounting():
    agent = textbook(False, objective=torchpg.Discounted(0.9, centering=True, rate=0.5), lam=0.0)
    for state in range(2):
        agent.act(E[state])
        agent.update(4.0, E[state + 1])
    np.testing.assert_allclose(weight(agent.critic)[0], [0.4, 0.2, 0, 0])
    assert agent.average_reward == pytest.approx(3.0)
    agent.act(E[0])
    with pytest.raises(ValueError, match="Continuing"):
        agent.update(0.0, E[1], terminated=True)


def test_summed_backward_updates_equal_the_forward_view(compiled):
    rng, lam, gamma, window = np.random.default_rng(0), 0.6, 0.9, 7
    algo = torchpg.ForwardView(lam=lam, window=window, discount_updates=True)
    theta, w = rng.normal(size=(3, 4)), rng.normal(size=4)
    agent = textbook(compiled, algo=algo, policy=linear(4, 3, theta), critic=linear(4, 1, w))
    x, rewards = rng.normal(size=(13, 4)), rng.normal(size=12)
    discounts = np.array([gamma] * 11 + [0])
    for steps in (range(window), range(window, 12)):  # A full window, then one cut by the end.
        scores = []
        for t in steps:
            np.testing.assert_allclose(weight(agent.policy), theta, atol=1e-10)
            scores.append(softmax_score(theta, x[t], agent.act(x[t])))
            agent.update(rewards[t], x[t + 1], terminated=t == 11)
        values = x @ w
        inputs = (torch.tensor(a[steps]) for a in (rewards, values[1:], discounts))
        errors = torchpg.lambda_returns(*inputs, lam).numpy() - values[steps]
        theta = theta + 0.1 * np.tensordot(gamma ** np.array(steps) * errors, scores, 1)
        w = w + 0.1 * errors @ x[steps]
        np.testing.assert_allclose(weight(agent.policy), theta, atol=1e-10)
        np.testing.assert_allclose(weight(agent.critic)[0], w, atol=1e-10)


def test_the_lambda_return_mixes_the_n_step_returns():
    one_step, two_step = 1 + 0.9 * 5, 1 + 0.9 * 2 + 0.81 * 7
    inputs = torch.tensor([[1, 2], [5, 7], [0.9, 0.9]], dtype=torch.float64)
    expected = [0.75 * one_step + 0.25 * two_step, 2 + 0.9 * 7]
    assert torchpg.lambda_returns(*inputs, 0.25).tolist() == pytest.approx(expected)


def test_all_actions_learns_by_expected_sarsa_over_the_allowed_next_actions():
    q = np.outer([1.0, 2.0, 6.0], E[0]) + np.outer([10.0, 20.0, 90.0], E[1])
    agent = textbook(False, algo=torchpg.AllActions(), critic=linear(4, 3, q))
    action = agent.act(E[0])
    agent.update(1.0, E[1], next_mask=[1, 1, 0])
    np.testing.assert_allclose(weight(agent.policy)[:, 0], 0.1 * (q[:, 0] - 3) / 3)
    q[action, 0] += 0.1 * (1 + 0.9 * 15 - q[action, 0])
    np.testing.assert_allclose(weight(agent.critic), q)


def test_prediction_keeps_a_uniform_policy_and_learns_its_values():
    agent = torchpg.Agent(VECTOR, Discrete(3), algo=torchpg.Prediction(), compile=False)
    before = agent.value(E[0])
    for i in range(8):
        agent.act(E[i % 4])
        agent.update(1.0, E[(i + 1) % 4])
    np.testing.assert_allclose(agent.probabilities(E[0]), 1 / 3)
    assert agent.value(E[0]) > before
