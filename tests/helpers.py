"""Small agents and streams that several test files share. Equal shapes share one build."""

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import nn

import torchpg

VECTOR = Box(-np.inf, np.inf, (4,), np.float64)


def linear(inputs, outputs, values=0.0, bias=False):
    layer = nn.Linear(inputs, outputs, bias=bias, dtype=torch.float64)
    with torch.no_grad():
        layer.weight.copy_(torch.as_tensor(values, dtype=torch.float64))
    return layer


def ready(agent, compiled):
    agent.warmup()
    assert agent.compiled == compiled
    return agent


def textbook(compiled, actions=None, lam=0.8, actor_lr=0.1, critic_lr=0.1, **options):
    """The rule as printed, linear in four float64 features."""
    actions = actions or Discrete(3)
    outputs = 2 * actions.shape[0] if isinstance(actions, Box) else int(actions.n)
    defaults = {
        "policy": linear(4, outputs),
        "critic": linear(4, 1),
        "algo": torchpg.ActorCritic(lam=lam, entropy=0.0),
        "objective": torchpg.Discounted(0.9),
        "optimizer": torchpg.SGD(actor_lr, critic_lr),
        "normalize": False,
    }
    return ready(torchpg.Agent(VECTOR, actions, compile=compiled, **defaults | options), compiled)


def weight(module):
    return module.weight.detach().numpy().copy()


def feed(agent, steps, seed=0, episodes=True):
    """Train on random transitions that depend on `seed` alone, and return the actions."""
    rng, space = np.random.default_rng(seed), agent.observation_space
    space.seed(seed)
    observation, actions = space.sample(), []
    for _ in range(steps):
        actions.append(agent.act(observation))
        observation = space.sample()
        terminated, truncated = episodes & (rng.random(2) < 0.04)
        agent.update(rng.standard_normal(), observation, terminated, truncated)
        if terminated or truncated:
            observation = space.sample()
    return actions


def tensors(agent):
    return agent.state_dict()["tensors"]


def learned(agent):
    return {k: x for k, x in tensors(agent).items() if k.startswith("state/store/")}


def assert_identical(a, b):
    torch.testing.assert_close(a, b, rtol=0, atol=0)
