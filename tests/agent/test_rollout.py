"""Tensor tasks inside the kernel learn what the step-by-step loop learns."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

import torchpg
from tests.helpers import assert_identical, learned, tensors
from torchpg.envs import TensorEnv, TensorTask
from torchpg.rollout import Rollout
from torchpg.training import TrainingError

CASES = {
    "tiles": (
        "torchpg/SwingUp-v0",
        70,
        {
            "model": torchpg.Tiles(wrap=[0]),
            "algo": torchpg.ActorCritic(0.5),
            "objective": torchpg.Average(),
        },
    ),
    "lstd": (
        "torchpg/AccessControl-v0",
        None,
        {"model": torchpg.Linear(), "critic": "lstd", "objective": torchpg.Average()},
    ),
    "episodes": (
        "torchpg/ShortCorridor-v0",
        15,
        {"model": torchpg.Linear(), "algo": torchpg.Reinforce()},
    ),
}


def start(case):
    name, limit, options = CASES[case]
    env = gym.make(name, max_episode_steps=limit)
    return (
        torchpg.Agent(env.observation_space, env.action_space, **options),
        env,
        env.reset(seed=3)[0],
    )


def step_by_step(agent, env, observation, steps):
    log = []
    for _ in range(steps):
        observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
        agent.update(reward, observation, terminated, truncated)
        log.append((reward, terminated or truncated))
        if terminated or truncated:
            observation, _ = env.reset()
    return np.array(log)


@pytest.mark.parametrize("case", CASES)
def test_the_kernel_follows_the_loop_and_can_hand_back_to_it(case):
    reference, env, observation = start(case)
    expected = step_by_step(reference, env, observation, 2400)
    agent, env, _ = start(case)
    rollout = Rollout.create(agent, env)
    inside = np.transpose(rollout.run(2203))
    after = step_by_step(agent, env, rollout.observation, 197)
    np.testing.assert_allclose(np.vstack([inside, after]), expected, atol=1e-4)
    torch.testing.assert_close(learned(agent), learned(reference), rtol=1e-3, atol=1e-4)
    assert agent.steps == 2400


@pytest.mark.parametrize("case", CASES)
def test_how_a_run_is_cut_into_calls_changes_no_bit(case):
    agents = []
    for cuts in ([3000], [1, 2, 1022, 7, 1968]):
        agent, env, _ = start(case)
        rollout = Rollout.create(agent, env)
        assert (rollout._kernels[1] is not None) == (case != "lstd")
        for steps in cuts:
            rollout.run(steps)
        agents.append(agent)
    assert_identical(*map(tensors, agents))


def test_a_budget_of_episodes_stops_on_the_last_ones_end():
    agent, env, _ = start("episodes")
    _, ended = Rollout.create(agent, env).run(10_000, episodes=9)
    assert ended.sum() == 9 and ended[-1]


def test_a_wrapper_that_changes_the_task_is_never_skipped():
    agent, env, _ = start("episodes")
    assert Rollout.create(agent, gym.wrappers.TransformReward(env, abs)) is None


def test_a_parameter_that_is_given_other_memory_goes_on_learning():
    agents = []
    for moved in (False, True):
        agent, env, _ = start("episodes")
        rollout = Rollout.create(agent, env)
        rollout.run(100)
        for parameter in agent.policy.parameters() if moved else ():
            parameter.data = parameter.data.clone()
        rollout.run(100)
        agents.append(agent)
    assert_identical(*map(tensors, agents))


class Faulty(TensorTask):
    """Counts its steps, and from the tenth gives a bad reward or an observation out of range."""

    action_space, noise_size = Discrete(2), 1

    def __init__(self, states, late_reward):
        self.observation_space = Discrete(states)
        self.late_reward = torch.tensor(late_reward, dtype=torch.float64)

    def reset(self, noise):
        return torch.zeros((), dtype=torch.int64)

    def step(self, state, action, noise):
        return state + 1, torch.where(state >= 9, self.late_reward, 0.0), state < 0


@pytest.mark.parametrize("task", [Faulty(50, np.nan), Faulty(10, 0.0)], ids=["reward", "state"])
def test_a_tasks_bad_output_is_blamed_on_it_at_its_own_step(task):
    spaces = task.observation_space, task.action_space
    agent = torchpg.Agent(*spaces, model=torchpg.Linear(), algo=torchpg.Prediction())
    with pytest.raises(TrainingError, match=r"step 10: the environment's output.*The task's"):
        torchpg.train(TensorEnv(task), agent, steps=40)


def test_a_diverged_agents_action_is_not_blamed_on_the_task():
    env = gym.make("torchpg/SwingUp-v0")
    agent = torchpg.Agent(env.observation_space, env.action_space, objective=torchpg.Average())
    env.reset(seed=0)
    rollout = Rollout.create(agent, env)
    next(agent.policy.parameters()).data.fill_(np.nan)
    with pytest.raises(torchpg.DivergenceError):
        rollout.run(10)


def test_the_default_network_swings_up_and_balances():
    """Swinging past the top earns about 0.3 a step, and balancing earns 1."""
    env = gym.make("torchpg/SwingUp-v0")
    agent = torchpg.Agent(env.observation_space, env.action_space, objective=torchpg.Average())
    history = torchpg.train(env, agent, steps=350_000)
    assert history.windows["reward_per_step"].max() > 0.99
