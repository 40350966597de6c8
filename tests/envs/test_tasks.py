import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from gymnasium.utils.env_checker import check_env

from torchpg.envs import FiniteTask, Outcome
from torchpg.exact import FiniteMDP

FINITE = {
    "AccessControl": (Discrete(44), Discrete(2), True),
    "ShortCorridor": (Discrete(1), Discrete(2), False),
    "RiverSwim": (Discrete(6), Discrete(2), True),
    "TwoLoops": (Discrete(9), Discrete(2), True),
    "BoyanChain": (Box(0, 1, (4,)), Discrete(1), False),
    "RandomWalk": (Discrete(19), Discrete(1), False),
}
SWING, SPIN = np.float32([math.pi, 78.54]), np.float32([1, 1, 8])
TASKS = FINITE | {
    "SwingUp": (Box(-SWING, SWING), Box(-2, 2, (1,)), True),
    "Pendulum": (Box(-SPIN, SPIN), Box(-2, 2, (1,)), True),
}


def make(name, **options):
    return gym.make(f"torchpg/{name}-v0", **options)


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", TASKS)
def test_tasks_pass_the_checker_with_their_spaces_and_no_time_limit(name):
    env = make(name)
    check_env(env.unwrapped, skip_render_check=True)
    assert (env.observation_space, env.action_space, env.metadata["continuing"]) == TASKS[name]
    assert env.spec.max_episode_steps is None


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", FINITE)
def test_evenly_spread_noise_gives_each_outcome_its_share_of_the_table(name):
    env, draws = make(name), 2000
    task, mdp = env.unwrapped.task, FiniteMDP.from_env(env)
    noise = (torch.arange(draws).double()[:, None] + 0.5) / draws
    step = torch.vmap(task.step, in_dims=(None, None, 0))

    def shares(states):
        return states.bincount(minlength=mdp.num_states) / draws

    assert (shares(torch.vmap(task.reset)(noise)) - mdp.initial).abs().max() <= 1 / draws
    for state, action in np.ndindex(mdp.num_states, mdp.num_actions):
        after, rewards, terminated = step(torch.tensor(state), torch.tensor(action), noise)
        assert (shares(after[~terminated]) - mdp.transitions[state, action]).abs().max() < 1 / draws
        assert rewards.mean().item() == pytest.approx(mdp.rewards[state, action].item())


def test_access_control_earns_its_gain_in_simulation():
    env = make("AccessControl")
    env.reset(seed=0)
    rewards = [env.step(1)[1] for _ in range(20_000)]
    assert np.mean(rewards) == pytest.approx(2.181413, abs=0.08)


@pytest.mark.parametrize("uniform", [0.0, np.nextafter(1.0, 0.0)])
def test_extreme_noise_never_draws_an_impossible_outcome(uniform):
    never = Outcome(0.0, 0, 9.0)
    task = FiniteTask([[[never, *[Outcome(0.1, 1, 0.0)] * 10, never]]] * 3, [0, 1, 0])
    noise = torch.tensor([uniform], dtype=torch.float64)
    assert task.reset(noise) == 1
    assert task.step(torch.tensor(2), torch.tensor(0), noise)[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[[(0.5, 0, 0.0)]]], [1]), r"outcomes\[0\]\[0\] has probabilities \[0.5\]"),
        (([[[(1.0, 1, 0.0)]]], [1]), "a state from 0 to 0"),
        (([[[(1.0, 0, 0.0)]], []], [1, 0]), "State 1 has 0 actions"),
        (([[[(1.0, 0, 0.0)]]], [0.5, 0.5]), "initial is"),
        (([[[(1.0, 0, 0.0)]]], [1], [0, 1]), "observations has shape"),
    ],
)
def test_a_bad_table_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        FiniteTask(*arguments)


def test_boyan_chain_starts_on_its_first_feature_and_ends_on_its_last():
    env = make("BoyanChain")
    assert env.reset(seed=0)[0].tolist() == [1, 0, 0, 0]
    observation, _, terminated, _, _ = env.step(0)
    assert observation.tolist() in ([0.75, 0.25, 0, 0], [0.5, 0.5, 0, 0])
    while not terminated:
        observation, _, terminated, _, _ = env.step(0)
    assert observation.tolist() == [0, 0, 0, 1]


def test_swing_up_starts_level_and_at_rest():
    assert make("SwingUp").reset(seed=0)[0].tolist() == pytest.approx([math.pi / 2, 0])


@pytest.mark.parametrize(
    ("angle", "speed", "torque"), [(math.pi / 2, 0.0, 0.5), (1.0, 78.0, 5.0), (-1.0, -78.0, -5.0)]
)
def test_swing_up_follows_its_equations_through_both_clips_and_the_wrap(angle, speed, torque):
    env = make("SwingUp")
    env.reset(seed=0)
    env.unwrapped.state = torch.tensor([angle, speed], dtype=torch.float64)
    for _ in range(50):
        speed = 0.99 * speed + 9.8 * math.sin(angle) + min(max(torque, -2), 2)
        speed = min(max(speed, -78.54), 78.54)
        angle = (angle + 0.01 * speed + math.pi) % (2 * math.pi) - math.pi
        observation, reward, terminated, _, _ = env.step(np.float32([torque]))
        assert env.unwrapped.state.tolist() == pytest.approx([angle, speed], abs=1e-10)
        assert reward == pytest.approx(math.cos(angle), abs=1e-10)
        assert observation in env.observation_space
        assert not terminated


def test_the_pendulum_is_gymnasiums_and_renders():
    ours, theirs = make("Pendulum", render_mode="rgb_array"), gym.make("Pendulum-v1")
    assert np.array_equal(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
    assert ours.step(np.float32([1]))[1] == theirs.step(np.float32([1]))[1]
    assert ours.render().shape == (500, 500, 3)
    assert "continuing" not in theirs.metadata


def test_a_task_without_a_picture_refuses_to_render():
    with pytest.raises(ValueError, match="no picture"):
        make("RiverSwim", render_mode="rgb_array")
