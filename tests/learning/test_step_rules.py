"""Each step rule against its equations in NumPy, and the contract that all rules keep."""

from itertools import pairwise

import numpy as np
import pytest
import torch

import torchpg
from tests.helpers import textbook, weight
from torchpg.tree import clone, leaves

RULES = [torchpg.SGD, torchpg.Bounded, torchpg.Intentional, torchpg.ObGD]
Q = 0.9 * 0.8


def bounded(role):
    peak = 0

    def step(alpha, delta, z, g, t):
        nonlocal peak
        peak = np.maximum(0.99995 * peak, abs(delta * z))
        return alpha * delta * z / (peak + 1e-8)

    return step


def obgd(role):
    kappa = {"actor": 3, "critic": 2}[role]
    return lambda a, delta, z, g, t: (
        a * delta * z / max(1, a * kappa * max(abs(delta), 1) * abs(z).sum())
    )


def intentional(role):
    nu, s, c, size, b = 0, 0, 1, 0, 0.9998

    def step(eta, delta, z, g, t):
        nonlocal nu, s, c, size
        nu = 0.999 * nu + 0.001 * g**2
        rho = 1 / (np.sqrt(nu / (1 - 0.999**t)) + 1e-8)
        s = Q * s + (1 - Q) * (rho * g**2).sum()
        alpha = eta / max(np.sqrt(s / (1 - Q**t) * (rho * z**2).sum()), 1e-8)
        c = b * c + (1 - b) * delta**2
        d = np.clip(delta, -20 * np.sqrt(c / (1 - b**t)), 20 * np.sqrt(c / (1 - b**t)))
        if role == "actor":
            size = b * size + (1 - b) * abs(d)
            d /= max(size / (1 - b**t), 1e-12)
        return alpha * d * rho * z

    return step


@pytest.mark.parametrize(
    ("rule", "reference"),
    [(torchpg.Bounded, bounded), (torchpg.ObGD, obgd), (torchpg.Intentional, intentional)],
)
def test_a_rule_follows_its_equations(compiled, rule, reference):
    agent = textbook(compiled, optimizer=rule(actor_lr=0.05, critic_lr=0.2))
    actor, critic, rng = reference("actor"), reference("critic"), np.random.default_rng(0)
    theta, w, z_theta, z_w = np.zeros((3, 4)), np.zeros(4), 0, 0
    xs = rng.normal(size=(101, 4))
    for t, (x, x_next) in enumerate(pairwise(xs), 1):
        p = np.exp(theta @ x) / np.exp(theta @ x).sum()
        score, reward = np.outer(np.eye(3)[agent.act(x)] - p, x), 3 * rng.normal()
        agent.update(reward, x_next)
        delta = reward + 0.9 * w @ x_next - w @ x
        z_theta, z_w = Q * z_theta + score, Q * z_w + x
        theta, w = theta + actor(0.05, delta, z_theta, score, t), w + critic(0.2, delta, z_w, x, t)
    np.testing.assert_allclose(weight(agent.policy), theta, atol=1e-9)
    np.testing.assert_allclose(weight(agent.critic)[0], w, atol=1e-9)


def test_the_intentional_rule_moves_a_linear_value_by_its_share_of_the_error():
    agent = textbook(False, lam=0.0, optimizer=torchpg.Intentional(critic_lr=0.5))
    x = np.array([1.0, -2.0, 0.5, 3.0])
    agent.act(x)
    agent.update(2.0, x, terminated=True)
    assert agent.value(x) == pytest.approx(1.0)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("delta", [0.0, 1.5, -1e6])
@pytest.mark.parametrize("decay", [0.0, 1.0])
def test_every_rule_is_pure_finite_and_climbs(rule, delta, decay):
    z = {"a": torch.tensor([[1.0, 0.0], [-2.0, 1e-3]]), "b": torch.zeros(3)}
    alpha, error, q = torch.tensor([0.1, delta, decay], dtype=torch.float64)
    signal = torchpg.Signal("actor", alpha, {k: error * x for k, x in z.items()}, error, z, z, q)
    state = rule().init(z)
    before = clone(state)
    increment, new_state = rule().step(state, signal)
    torch.testing.assert_close(leaves(state), leaves(before))
    assert leaves(new_state).keys() == leaves(state).keys()
    for name, update in signal.update.items():
        assert increment[name].isfinite().all()
        assert torch.equal(increment[name].sign(), update.sign())
