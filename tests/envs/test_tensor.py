import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from torch.fx.experimental.proxy_tensor import make_fx

from torchpg.envs import TensorEnv, TensorTask
from torchpg.envs.registry import TASKS


class Echo(TensorTask):
    """Shows the noise that it was given, and pays its action."""

    observation_space = Box(0, 1, (2,), np.float64)
    action_space = Discrete(3, start=-1)
    noise_size = 2

    def reset(self, noise):
        return noise

    def step(self, state, action, noise):
        return noise, action.double(), action > 0


def test_a_step_draws_one_row_for_itself_and_one_for_the_next_reset():
    env, rows = TensorEnv(Echo()), np.random.default_rng(7).random((6, 2))
    seen = [env.reset(seed=7)[0], env.step(0)[0], env.step(0)[0], env.reset()[0], env.reset()[0]]
    assert np.array_equal(seen, rows[[0, 1, 3, 4, 5]])


def test_a_seeded_reset_drops_the_spare_noise():
    env = TensorEnv(Echo())
    first = env.reset(seed=7)[0]
    env.step(0)
    assert np.array_equal(env.reset(seed=7)[0], first)
    assert env.spare is None


def test_a_discrete_action_reaches_the_task_as_its_own_value():
    env = TensorEnv(Echo())
    assert env.step(np.int64(-1))[1:3] == (-1.0, False)
    assert env.step(1)[1:3] == (1.0, True)


@pytest.mark.parametrize(
    ("name", "action"),
    [("RiverSwim", 2), ("RiverSwim", -1), ("RiverSwim", 0.5), ("SwingUp", [0, 0])],
)
def test_an_action_that_does_not_fit_the_space_is_refused(name, action):
    with pytest.raises(ValueError, match="does not fit"):
        TensorEnv(TASKS[name]()).step(action)


@pytest.mark.parametrize(
    ("key", "value"), [("noise_size", 0), ("action_space", gym.spaces.MultiBinary(2))]
)
def test_a_task_outside_the_protocol_is_refused_by_attribute(key, value):
    task = Echo()
    setattr(task, key, value)
    with pytest.raises(ValueError, match=f"Echo.{key}"):
        TensorEnv(task)


@pytest.mark.parametrize("name", TASKS)
def test_a_pickled_environment_goes_on_alike(name):
    env = gym.make(f"torchpg/{name}-v0")
    env.reset(seed=0)
    action = env.action_space.sample()
    env.step(action)
    twin = pickle.loads(pickle.dumps(env))
    for _ in range(20):
        np.testing.assert_equal(twin.step(action), env.step(action))


@pytest.mark.parametrize("name", TASKS)
def test_a_traced_loop_with_masked_resets_follows_the_gymnasium_form(name):
    task = TASKS[name]()

    def advance(state, action, noise):
        state, reward, terminated = task.step(state, action, noise[0])
        observation = task.observe(state)
        return torch.where(terminated, task.reset(noise[1]), state), observation, reward, terminated

    env, generator = TensorEnv(task), np.random.default_rng(0)
    env.reset(seed=0)
    env.action_space.seed(0)
    state = task.reset(torch.tensor(generator.random(task.noise_size)))
    noises = torch.tensor(generator.random((150, 2, task.noise_size)))
    traced = make_fx(advance)(state, torch.tensor(env.action_space.sample()), noises[-1])
    for noise in noises:
        action = env.action_space.sample()
        state, *results = traced(state, torch.tensor(action), noise)
        assert [result.dtype for result in results[1:]] == [torch.float64, torch.bool]
        np.testing.assert_equal(env.step(action)[:3], [result.numpy() for result in results])
        if results[-1]:
            env.reset()
