"""The defaults on every current environment of Gymnasium and MinAtar. CI runs a sample."""

import gymnasium as gym
import pytest
from gymnasium.envs.registration import find_highest_version

import torchpg
from tests.fixtures.runs import summary
from torchpg.training.environment import find_spec

FAMILIES = ("classic_control", "toy_text", "box2d", "mujoco", "minatar")
SAMPLE = ("Blackjack-v1", "HalfCheetah-v5", "MinAtar/Breakout-v1")

find_spec("MinAtar/Breakout-v1")  # Registers all of MinAtar.
CURRENT = [
    name
    for name, spec in gym.registry.items()
    if any(family in str(spec.entry_point) for family in FAMILIES)
    and spec.namespace != "torchpg"
    and spec.version == find_highest_version(spec.namespace, spec.name)
]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[] if n in SAMPLE else pytest.mark.slow) for n in CURRENT]
)
def test_5000_steps_end_compiled_with_finite_parameters(name, cli, home):
    cli(f"train env={name} steps=5000 out=run")
    assert summary(home / "run")["compiled"]
    agent = torchpg.load(home / "run/seed_0/checkpoint.pt")
    assert agent.steps == 5000
    assert all(x.isfinite().all() for x in (*agent.policy.parameters(), *agent.critic.parameters()))
