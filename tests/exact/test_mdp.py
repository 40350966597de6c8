import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from torch import nn

from torchpg import exact
from torchpg.envs import Continuing

ARRAYS = {"transitions": [[[0, 1]], [[1, 0]]], "rewards": [[0], [1]], "initial": [1, 0]}


def best_value(env, gamma):
    mdp = exact.FiniteMDP.from_env(env)
    return exact.objective(mdp, exact.optimal_policy(mdp, gamma), gamma).item()


@pytest.mark.parametrize(
    ("name", "gamma", "expected"),
    [
        ("CliffWalking-v1", 1.0, -13),
        ("CliffWalking-v1", 0.9, -(1 - 0.9**13) / 0.1),
        ("FrozenLake-v1", 1.0, 14 / 17),
        ("Taxi-v4", 1.0, 7.93),
        ("torchpg/BoyanChain-v0", 1.0, -24),
        ("torchpg/RandomWalk-v0", 1.0, 0),
    ],
)
def test_optimal_returns_are_the_known_ones(name, gamma, expected):
    assert best_value(gym.make(name), gamma) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "reward", "expected"),
    [("CliffWalking-v1", 20, (20 - 13) / 13), ("Taxi-v4", 0, 7.93 / (21 - 7.93))],
)
def test_continuing_earns_the_return_and_termination_reward_per_episode_length(
    name, reward, expected
):
    env = wrappers.TimeLimit(Continuing(gym.make(name), termination_reward=reward), 50)
    assert best_value(env, None) == pytest.approx(expected)


def test_repeated_entries_are_summed_and_terminations_leave_the_table():
    mdp = exact.FiniteMDP.from_env(gym.make("FrozenLake-v1"))
    left, right = 0, 2
    assert mdp.transitions[0, left, 0].item() == pytest.approx(2 / 3)
    assert mdp.endings[14, right].item() == pytest.approx(1 / 3)
    assert mdp.rewards[14, right].item() == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("CartPole-v1"), "CartPole-v1 has no table"),
        (lambda: gym.make("torchpg/SwingUp-v0"), "has no table"),
        (lambda: gym.make("Taxi-v4", fickle_passenger=True), "fickle_passenger=False"),
        (lambda: wrappers.ClipReward(gym.make("FrozenLake-v1"), 0, 0.5), "ClipReward"),
        (lambda: wrappers.FlattenObservation(gym.make("FrozenLake-v1")), "FlattenObservation"),
        (lambda: wrappers.StickyAction(gym.make("FrozenLake-v1"), 0.2), "StickyAction"),
        (lambda: Continuing(gym.make("FrozenLake-v1")), "Set termination_reward"),
        (lambda: Continuing(gym.make("FrozenLake-v1", max_episode_steps=7), 0), "TimeLimit"),
    ],
)
def test_an_environment_that_its_table_does_not_describe_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        exact.FiniteMDP.from_env(make())


def test_a_wrapper_that_only_watches_is_accepted():
    env = wrappers.RecordEpisodeStatistics(gym.make("torchpg/RiverSwim-v0"))
    assert exact.FiniteMDP.from_env(env).num_states == 6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": [[0, 1], [1, 0]]}, r"transitions has shape \[2, 2\]"),
        ({"transitions": [[[0, 1]], [[1, 0.5]]]}, r"transitions\[1, 0\] sums to 1.5"),
        ({"transitions": [[[-1, 1]], [[1, 0]]]}, r"transitions\[0, 0, 0\] is negative"),
        ({"rewards": [[0], [np.nan]]}, r"rewards\[1, 0\] is not finite"),
        ({"rewards": [[0], [1, 2]]}, "rewards is not an array"),
        ({"initial": [0.5, 0]}, "initial sums to 0.5"),
        ({"observations": [0]}, "observations has shape"),
        ({"observation_space": gym.spaces.Discrete(1)}, "State 1 shows 1"),
    ],
)
def test_bad_arrays_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        exact.FiniteMDP(**ARRAYS | change)


@pytest.mark.parametrize(
    ("policy", "message"),
    [([[1]], "policy has shape"), ([[1], [0.5]], r"policy\[1\] sums"), (nn.Linear(2, 5), "5 out")],
)
def test_bad_policies_are_named(policy, message):
    with pytest.raises(ValueError, match=message):
        exact.objective(exact.FiniteMDP(**ARRAYS), policy, None)


def test_float32_rounding_is_not_taken_for_termination():
    mdp = exact.random_mdp()
    rounded = exact.FiniteMDP(mdp.transitions.float(), mdp.rewards.float(), mdp.initial.float())
    assert not rounded.episodic
    assert (rounded.transitions.sum(-1) - 1).abs().max() < 1e-15


@pytest.mark.parametrize(
    ("observations", "inputs"),
    [
        (None, [[1, 0], [0, 1]]),
        ([2, 2], [[0, 0, 1], [0, 0, 1]]),
        ([0, -1], [[0, 1], [1, 0]]),
        ([[0.5, 1], [2, 3]], [[0.5, 1], [2, 3]]),
    ],
)
def test_inputs_are_one_hot_integers_or_the_vectors_themselves(observations, inputs):
    assert exact.FiniteMDP(**ARRAYS, observations=observations).inputs.tolist() == inputs


def test_random_mdps_depend_only_on_their_seed():
    first, again, other = (exact.random_mdp(seed=seed).transitions for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
