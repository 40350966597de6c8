import copy
import io
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence

from torchpg.training import continuity
from torchpg.training.continuity import recoverable, restore_environment, save_environment
from torchpg.training.environment import make_environment
from torchpg.training.snapshot import OpaqueError, capture, restore

STATEFUL_WRAPPERS = [
    gym.wrappers.NormalizeObservation,
    gym.wrappers.NormalizeReward,
    partial(gym.wrappers.FrameStackObservation, stack_size=3),
]
TASKS = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"wrappers": STATEFUL_WRAPPERS}),
    ("Blackjack-v1", {}),
    ("Taxi-v4", {"max_episode_steps": 50}),
    ("torchpg/Pendulum-v0", {}),
    ("torchpg/AccessControl-v0", {}),
    ("torchpg/RandomWalk-v0", {}),
    ("HalfCheetah-v5", {"max_episode_steps": 100}),
    ("Ant-v5", {}),
    ("Hopper-v5", {"continuing": True, "termination_reward": -10}),
    ("MinAtar/Breakout-v1", {}),
    ("LunarLander-v3", {}),
]


def through_a_file(value):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, weights_only=True)


def start(env):
    env.reset(seed=0)
    env = recoverable(env)
    env.reset(seed=0)
    return env


def play(env, steps, seed):
    space = copy.deepcopy(env.action_space)
    space.seed(seed)
    seen = []
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(space.sample())
        if terminated or truncated:
            observation, _ = env.reset()
        seen.append((copy.deepcopy(observation), float(reward), terminated, truncated))
    return seen


@pytest.mark.parametrize(("name", "options"), TASKS)
def test_a_new_environment_goes_on_exactly_where_the_saved_one_was(name, options):
    env = start(make_environment(name, **options))
    observation = play(env, 135, seed=1)[-1][0]
    state = through_a_file(save_environment(env))
    twin = start(make_environment(name, **options))
    restore_environment(twin, state, observation)
    assert data_equivalence(play(twin, 150, seed=2), play(env, 150, seed=2), exact=True)


class Locked(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.lock = threading.Lock()


def test_an_episode_too_long_to_replay_is_not_kept(monkeypatch):
    monkeypatch.setattr(continuity, "LONGEST_REPLAY", 10)
    env = start(Locked(make_environment("torchpg/Pendulum-v0")))
    observation = play(env, 11, seed=0)[-1][0]
    assert env.actions is None
    with pytest.raises(OpaqueError, match="too long to replay"):
        restore_environment(env, save_environment(env), observation)


def test_a_replay_that_goes_differently_is_noticed():
    env = start(Locked(make_environment("Pendulum-v1")))
    observation = play(env, 5, seed=0)[-1][0]
    other = start(Locked(make_environment("Pendulum-v1", kwargs={"g": 3.0})))
    with pytest.raises(OpaqueError, match="went differently"):
        restore_environment(other, save_environment(env), observation)


def test_a_snapshot_keeps_types_and_sharing():
    shared = np.arange(3, dtype=np.uint8)
    value = {"a": shared, (1, 2): [shared, np.float32(0.1)], "empty": np.zeros((0, 2))}
    again = restore(through_a_file(capture(value)))
    assert data_equivalence(again, value, exact=True)
    assert again["a"] is again[1, 2][0]
