import numpy as np
import pytest

import torchpg
from torchpg.training import train


def test_the_uniform_policy_on_access_control_has_its_known_gain(pair):
    env, agent = pair("torchpg/AccessControl-v0", algo=torchpg.Prediction())
    windows = train(env, agent, steps=20, log_every=10).windows
    assert windows["true_objective"] == pytest.approx([1.698242] * 2, abs=1e-6)
    assert windows["optimality_gap"] == pytest.approx([2.747642 - 1.698242] * 2, abs=1e-6)


def test_the_critics_error_on_the_random_walk_is_against_the_true_values(pair):
    options = {"algo": torchpg.Prediction(), "objective": torchpg.Discounted(gamma=1.0)}
    env, agent = pair("torchpg/RandomWalk-v0", **options)
    error = train(env, agent, episodes=2).summary["value_error"]
    states = np.arange(1, 20)
    observations = np.arange(19) + env.observation_space.start
    errors = np.array([agent.value(o) for o in observations]) - (states - 10) / 10
    visits = np.minimum(states, 20 - states)  # In proportion, for a walk from the middle.
    assert error == pytest.approx(np.sqrt(np.average(errors**2, weights=visits)), rel=1e-5)


def test_a_task_without_a_table_has_no_such_columns(pair):
    assert "true_objective" not in train(*pair(), steps=5).windows
