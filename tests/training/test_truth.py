import numpy as np
import pytest

import torchpg
from torchpg.reports.groups import group_runs
from torchpg.reports.runs import read_runs
from torchpg.reports.states import draw_states
from torchpg.training import train, truth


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


def test_the_final_table_has_each_states_optimal_action_and_the_learned_one(pair):
    env, agent = pair("torchpg/RiverSwim-v0", algo=torchpg.Prediction())
    states = train(env, agent, steps=10).states
    assert states["optimal_action_1"].tolist() == [1] * 6
    assert states["action_1"].tolist() == [0.5] * 6
    # Under the uniform policy it is a birth-death chain: up 0.3 or 0.175, down 0.525 or 0.7.
    visits = np.cumprod([1, 0.3 / 0.525, *[0.175 / 0.525] * 3, 0.175 / 0.7])
    assert states["visits"] == pytest.approx(visits / visits.sum())


def test_an_actor_that_stands_still_misses_the_gradient_by_all_of_it(pair):
    # With λ = 0 and a critic that stays at 0, all-actions has nothing to climb.
    options = {"algo": torchpg.AllActions(), "optimizer": torchpg.SGD(0.1, 0.0), "normalize": False}
    env, agent = pair("torchpg/RiverSwim-v0", **options)
    history = train(env, agent, steps=20, log_every=10, log_gradient=True)
    assert history.windows["gradient_error"].tolist() == [1, 1]


def test_the_gradient_error_of_an_unbiased_estimator_vanishes(pair):
    env, agent = pair(
        "torchpg/ShortCorridor-v0",
        algo=torchpg.Reinforce(),
        critic="none",
        objective=torchpg.Discounted(1.0),
        optimizer=torchpg.SGD(1e-12),
        normalize=False,
        compile=True,
    )
    history = train(env, agent, steps=2e6, log_every=2e6, log_gradient=True)
    assert history.windows["gradient_error"][0] < 0.01


def test_the_gradient_is_not_read_off_a_rule_that_rescales_it(pair):
    with pytest.raises(ValueError, match="normalize=false"):
        train(*pair("torchpg/RiverSwim-v0"), steps=5, log_gradient=True)
    with pytest.raises(ValueError, match="finite MDP"):
        train(*pair(), steps=5, log_gradient=True)
    discounted = {"objective": torchpg.Discounted(), "normalize": False}
    with pytest.raises(ValueError, match="objective=average"):
        train(*pair("torchpg/RiverSwim-v0", **discounted), steps=5, log_gradient=True)


def test_a_task_over_the_limit_is_not_solved(pair, monkeypatch):
    monkeypatch.setattr(truth, "LARGEST", 5)
    assert "true_objective" not in train(*pair("torchpg/RiverSwim-v0"), steps=5).windows


def test_a_policy_with_no_table_of_probabilities_still_trains(pair, monkeypatch):
    monkeypatch.delattr(torchpg.SoftmaxPolicy, "probabilities")
    assert "true_objective" not in train(*pair("FrozenLake-v1"), steps=5).windows


def test_the_figure_of_states_has_the_learned_and_the_optimal_policy(pair, tmp_path):
    train(*pair("torchpg/RiverSwim-v0", algo=torchpg.Prediction()), steps=5, out=tmp_path)
    (task,) = group_runs([(None, run) for run in read_runs(tmp_path)])
    policy = draw_states(task).axes[0]
    assert policy.lines[0].get_ydata().tolist() == [0.5] * 6
    assert [segment[0, 1] for segment in policy.collections[0].get_segments()] == [1] * 6


def test_a_centred_critic_is_judged_with_the_average_reward_put_back(pair):
    """v is 0 throughout and R̄ is 0.3, so it claims 0.3/(1 − γ) = 30 for every state."""
    objective = torchpg.Discounted(0.99, centering=True, rate=0.0)
    options = {"objective": objective, "optimizer": torchpg.SGD(0.0, 0.0), "normalize": False}
    env, agent = pair("torchpg/TwoLoops-v0", **options)
    agent.average_reward = 0.3
    history = train(env, agent, steps=5)
    assert history.states["value"] == pytest.approx(30)
    assert history.summary["value_error"] < 1
