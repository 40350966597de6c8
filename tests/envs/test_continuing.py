import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit

from torchpg.envs import Continuing, EndOnTilt


class Counter(gym.Env):
    """Counts its steps, pays 1 for each, and terminates on the third."""

    observation_space = gym.spaces.Discrete(4)
    action_space = gym.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return 0, {"action_mask": "of the reset"}

    def step(self, action):
        self.count += 1
        return self.count, 1, self.count == 3, False, {"action_mask": "of the step", "kept": True}


def run(env, steps, action=0):
    env.reset(seed=0)
    return list(zip(*(env.step(action) for _ in range(steps)), strict=True))


def test_a_termination_is_a_step_to_the_reset_state_with_its_reward_added():
    observations, rewards, terminated, truncated, _ = run(Continuing(Counter(), -10), 6)
    assert observations == (1, 2, 0, 1, 2, 0)
    assert rewards == (1, 1, -9, 1, 1, -9)
    assert not any(terminated + truncated)


def test_a_truncation_from_inside_is_a_step_to_the_reset_state_with_nothing_added():
    observations, rewards, _, truncated, _ = run(Continuing(TimeLimit(Counter(), 2), -10), 4)
    assert observations == (1, 0, 1, 0)
    assert rewards == (1, 1, 1, 1)
    assert not any(truncated)


def test_the_info_after_a_termination_describes_the_reset_state():
    *_, infos = run(Continuing(Counter(), 0), 3)
    assert infos[-1] == {"action_mask": "of the reset", "kept": True}


def test_a_termination_without_a_reward_is_an_error_that_names_the_key():
    with pytest.raises(ValueError, match=r"Counter terminated at step 3.*Set termination_reward"):
        run(Continuing(Counter()), 3)


def test_a_termination_reward_must_be_finite():
    with pytest.raises(ValueError, match="termination_reward is nan"):
        Continuing(Counter(), float("nan"))


@pytest.mark.parametrize("between", [lambda env: env, RecordEpisodeStatistics])
def test_the_registered_time_limit_goes(between):
    inner = between(gym.make("Pendulum-v1"))
    assert inner.spec.max_episode_steps == 200
    env, torque = Continuing(inner), np.ones(1, dtype=np.float32)
    endless = gym.make("Pendulum-v1", max_episode_steps=-1)
    assert np.array_equal(run(env, 210, torque)[0], run(endless, 210, torque)[0])
    assert env.spec.max_episode_steps is None


def test_only_the_wrapper_is_marked_continuing():
    env = Continuing(gym.make("CartPole-v1"), -10)
    assert env.metadata["continuing"]
    assert "continuing" not in env.unwrapped.metadata


def test_the_spec_makes_the_same_environment_again():
    env = Continuing(gym.make("CartPole-v1"), -10)
    rewards = run(gym.make(env.spec), 30)[1]
    assert rewards == run(env, 30)[1]
    assert set(rewards) == {1, -9}


def test_a_tilt_beyond_the_limit_is_a_fall_and_costs_the_termination_reward():
    env = Continuing(EndOnTilt(gym.make("Pendulum-v1"), index=2, limit=1.0), -100)
    env.reset(seed=0)
    rewards = []
    for speed in (0.9, -0.9, 1.1, -1.1):
        env.unwrapped.state = np.array([0.0, speed])  # Upright, so the speed stays as it is.
        rewards.append(env.step(np.zeros(1, np.float32))[1])
    assert rewards == pytest.approx([-0.081, -0.081, -100.121, -100.121])
